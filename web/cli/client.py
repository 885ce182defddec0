"""Talks to the panel's API. http.client takes no proxy from the environment and follows no redirect, so the token
goes only to the panel."""

import http.client
import json
import os
import time
from contextlib import closing
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from cluster import home
from cluster.results import Problem, Problems, Result
from web.cli.connection import connect
from web.panel.up import state

TIMEOUT_SECONDS = 60
START_SECONDS = 10
PATIENCE_SECONDS = 30  # with a panel that says to slow down


class Refused(Problems):
    def __init__(self, status: int, results: list[dict[str, Any]]) -> None:
        super().__init__(map(Result.from_json, results))
        self.status = status


class Client:
    def __init__(self) -> None:
        url, token = (
            os.environ.get(name, "").strip() for name in ("PATCHBAY_URL", "PATCHBAY_TOKEN")
        )
        if url and not token:
            fix = "Make a token in that panel, under Account and tokens, and set it to that."
            raise Problem("cli.token", "PATCHBAY_URL is set, but PATCHBAY_TOKEN is not.", fix)
        self._fingerprint = os.environ.get("PATCHBAY_FINGERPRINT", "").strip()
        scheme = "https" if self._fingerprint else "http"
        if self._fingerprint and url.lower().startswith("http://"):
            summary = (
                "PATCHBAY_FINGERPRINT is set, but PATCHBAY_URL is plain HTTP. No token was sent."
            )
            raise Problem(
                "cli.url", summary, "Write https:// in PATCHBAY_URL, or unset PATCHBAY_FINGERPRINT."
            )
        if not url:
            url, local_token, self._fingerprint = _local_panel()
            token = token or local_token
        if not (token.isascii() and token.isprintable()):
            raise Problem(
                "cli.token", "PATCHBAY_TOKEN holds characters that no token has.", "Copy it again."
            )
        try:
            self._place = urlsplit(url if "://" in url else f"{scheme}://{url}")
            _ = self._place.port  # raises if it is no number
            if self._place.scheme not in ("http", "https") or not self._place.hostname:
                raise ValueError
        except ValueError:
            raise Problem(
                "cli.url", "PATCHBAY_URL is no web address.", "Write it like https://host:7420."
            ) from None
        self._token = token

    def page(self, *route: object) -> str:
        """Return the address of one of the panel's pages."""
        base = self._place.path.rstrip("/").removesuffix("/api/v1")
        segments = "/".join(quote(str(part), safe="") for part in route)
        return f"{self._place.scheme}://{self._place.netloc.rpartition('@')[2]}{base}/{segments}"

    def call(
        self, method: str, *route: object, body: object = None, **query: object
    ) -> dict[str, Any]:
        """Each part of the route is one segment, whatever it holds."""
        base = self._place.path.rstrip("/").removesuffix("/api/v1")
        segments = "/".join(quote(str(part), safe="", errors="replace") for part in route)
        path = f"{base}/api/v1/{segments}" + (
            f"?{urlencode(query, errors='replace')}" if query else ""
        )
        where = f"{self._place.scheme}://{self._place.netloc.rpartition('@')[2]}"
        try:
            status, raw = self._send(method, path, None if body is None else json.dumps(body))
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            summary = (
                f"The panel at {where} does not answer:"
                f" {getattr(error, 'strerror', None) or error}."
            )
            raise Problem("cli.panel", summary, "Check that `patchbay up` is running.") from None
        try:
            answer = {} if status == 204 else dict(json.loads(raw))
            if status >= 300:
                raise Refused(status, answer["results"])
        except (ValueError, TypeError, LookupError):
            summary = f"{where} answered with HTTP {status}, and not as Patchbay does."
            raise Problem("cli.panel", summary, "Check PATCHBAY_URL.") from None
        return answer

    def every(self, key: str, *route: object, **query: Any) -> list[dict[str, Any]]:
        """All pages of a list."""
        page = self.call("GET", *route, **query)
        rows = list(page[key])
        while page.get("next"):
            page = self.call("GET", *route, cursor=page["next"], **query)
            rows += page[key]
        return rows

    def _send(self, method: str, path: str, body: str | None) -> tuple[int, bytes]:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        patience = PATIENCE_SECONDS
        while True:
            with closing(connect(self._place, self._fingerprint, TIMEOUT_SECONDS)) as connection:
                connection.request(method, path, body, headers)
                response = connection.getresponse()
                raw = response.read()
            pause = response.getheader("Retry-After", "")
            if response.status != 429 or not pause.isdecimal() or not 0 < int(pause) <= patience:
                return response.status, raw
            patience -= int(pause)
            time.sleep(int(pause))


def _local_panel() -> tuple[str, str, str]:
    """Return the address, token and certificate's fingerprint of the panel that runs from the data folder.

    Only while the lock is held: after a crash, another program may have the recorded port.
    """
    token = home.folder() / home.TOKEN_FILE
    deadline = time.monotonic() + START_SECONDS
    while state.is_running() and time.monotonic() < deadline:
        found = state.read()
        if found and token.exists():
            return found["url"], token.read_text().strip(), found.get("fingerprint", "")
        time.sleep(0.05)  # it is starting for the first time
    fix = "Start it with `patchbay up`, or set PATCHBAY_URL and PATCHBAY_TOKEN."
    raise Problem("cli.panel", f"No panel is running from {home.folder()}.", fix)
