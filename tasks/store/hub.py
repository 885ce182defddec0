"""Asks a Hugging Face hub what a model consists of, and downloads it."""

import json
import re
import time
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from .landing import PIECE, Failure, Item, land_model

MAX_LISTING, MAX_CONFIG = 1 << 25, 1 << 20
ATTEMPTS, MAX_PAGES = 4, 50


class _Redirects(HTTPRedirectHandler):
    """Large files lie on other hosts, which must not see the token."""

    def redirect_request(self, req: Request, *rest: Any) -> Request | None:
        new = super().redirect_request(req, *rest)
        if new and urlsplit(new.full_url)[:2] != urlsplit(req.full_url)[:2]:
            new.remove_header("Authorization")
        return new


def _open(url: str, token: str, offset: int = 0, timeout: float = 30) -> Any:
    headers = {"User-Agent": "patchbay"} | ({"Authorization": f"Bearer {token}"} if token else {})
    headers |= {"Range": f"bytes={offset}-"} if offset else {}
    try:
        return build_opener(_Redirects).open(Request(url, headers=headers), timeout=timeout)
    except HTTPError as error:
        kind = "refused" if error.code in (401, 403, 404) else "unreachable"
        raise Failure(kind, f"the hub answered {error.code} {error.reason}") from None
    except (OSError, HTTPException) as error:
        raise Failure("unreachable", str(getattr(error, "reason", error))) from None
    except ValueError:  # its text would quote the token
        raise Failure("refused", "the hub's address or the token is malformed") from None


def _tree(url: str, token: str) -> Iterator[Item]:
    query = "recursive=true"
    for _ in range(MAX_PAGES):
        with _open(f"{url}?{query}", token, timeout=10) as answer:
            for one in json.loads(answer.read(MAX_LISTING)):
                if one["type"] == "file":
                    yield Item(one["path"], int(one["size"]), (one.get("lfs") or one)["oid"])
            if not (following := re.search(r'<([^>]*)>; *rel="next"', answer.headers.get("Link", ""))):
                return
        query = urlsplit(following[1]).query  # the token goes to no address that an answer names
    raise Failure("refused", f"its list of files has more than {MAX_PAGES} pages")


def describe(hub: str, token: str, model: str, revision: str) -> dict[str, Any]:
    """A gated model lists its files to anyone, so it is asking for config.json that shows a refusal."""
    about, config = f"{hub}/api/models/{quote(model)}", ""
    try:
        with _open(f"{about}/revision/{quote(revision, safe='')}", token, timeout=10) as answer:
            commit = json.loads(answer.read(MAX_LISTING))["sha"]
        files = list(_tree(f"{about}/tree/{quote(commit)}", token))
        if any(file.name == "config.json" for file in files):
            with _open(f"{hub}/{quote(model)}/resolve/{quote(commit)}/config.json", token, timeout=10) as answer:
                config = answer.read(MAX_CONFIG).decode(errors="replace")
    except (ValueError, LookupError, TypeError, OSError, HTTPException):
        raise Failure("unreachable", "its answer is not a list of a model's files") from None
    return {"commit": commit, "files": files, "config": config}


def download(hub: str, token: str, model: str, folder: str, commit: str, ref: str, files: list[Any]) -> dict[str, int]:
    def source(item: Item, offset: int) -> Iterator[bytes]:
        url, failures, why = f"{hub}/{quote(model)}/resolve/{commit}/{quote(item.name)}", 0, "it ended early"
        while failures < ATTEMPTS:
            time.sleep(failures)
            began = offset
            try:
                with _open(url, token, offset) as answer:
                    skip = 0 if answer.status == 206 else offset  # not every mirror honours a range
                    while skip and (piece := answer.read(min(skip, PIECE))):
                        skip -= len(piece)
                    while piece := answer.read1(min(PIECE, item.size - offset)):
                        offset += len(piece)
                        yield piece
            except (Failure, OSError, HTTPException) as error:
                if isinstance(error, Failure) and error.kind == "refused":
                    raise
                why = str(error)
            if offset == item.size:
                return
            failures = 0 if offset > began else failures + 1
        raise Failure("broken", f"{item.name} broke off: {why}")

    return land_model(Path(folder), commit, ref, [Item(*one) for one in files], source)
