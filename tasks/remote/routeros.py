"""A client for the REST API of a MikroTik switch.

Nothing is sent, least of all the password, until the switch shows the pinned certificate.
"""

import base64
import hashlib
import http.client
import json
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote

from cluster.network.switches import crs812, facts
from cluster.network.switches.edits import Edit
from cluster.network.switches.facts import Row, SwitchFacts
from cluster.results import Problem

CONNECT_SECONDS = 4
ANSWER_SECONDS = 15  # a new l2mtu resets the switch's chip first
MAX_ANSWER_BYTES = 8 * 2**20
MAX_VALUE_LENGTH = 200
ALLOW_SCHEDULER = (
    "On the switch, run `/system device-mode update scheduler=yes`. Within 5 minutes, briefly press"
    " its reset or mode button, or unplug its power. The switch then reboots, so stop any model"
    " first. Or download the commands."
)


@dataclass(frozen=True)
class Login:
    name: str
    address: str
    port: int
    user: str
    certificate: str  # its SHA-256, in hex; empty if none has been accepted
    password: str = field(repr=False)


class Unreachable(Problem):
    pass


class Refused(Problem):
    """The switch understood the request, and refused it."""


class UnknownCertificate(Problem):
    def __init__(self, login: Login, offered: str) -> None:
        what = (
            "another certificate than the accepted one"
            if login.certificate
            else "a certificate not yet accepted"
        )
        summary = f"{login.name} shows {what} (SHA-256 {offered}), so it was sent no password."
        fix = (
            "Compare that with `/certificate print detail` on the switch. An admin can accept it"
            " on the Switches page."
        )
        super().__init__("switch.certificate", summary, fix)
        self.offered = offered


class _Pinned(http.client.HTTPSConnection):
    """Checks the certificate on every connect and reconnect. It uses no proxy or redirect."""

    def __init__(self, login: Login) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # The certificate is self-signed, so only the pin decides.
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        super().__init__(login.address, login.port, timeout=CONNECT_SECONDS, context=context)
        self.login = login

    def connect(self) -> None:
        super().connect()
        assert isinstance(self.sock, ssl.SSLSocket)
        offered = hashlib.sha256(self.sock.getpeercert(binary_form=True) or b"").hexdigest()
        if offered != self.login.certificate:
            self.close()
            raise UnknownCertificate(self.login, offered)
        self.sock.settimeout(ANSWER_SECONDS)


class RouterOS:
    def __init__(self, login: Login) -> None:
        self.login, self.name = login, login.name
        self._connection = _Pinned(login)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def call(self, method: str, path: str, body: dict[str, Any] | None = None) -> list[Row]:
        status, data = self._exchange(method, path, body)
        if status == 401:
            summary = f"{self.name} refused the login of {self.login.user}."
            fix = "Correct it on the Switches page. Its group needs the policy rest-api."
            raise Problem("switch.login", summary, fix)
        try:
            answer = json.loads(data.decode(errors="replace") or "[]")
        except (ValueError, RecursionError):
            answer = None
        if status >= 400 and isinstance(answer, dict) and "error" in answer:
            reason = _text(answer.get("detail") or answer.get("message"))
            summary = f"{self.name} refused {method} /{path}: {reason}."
            raise Refused("switch.refused", summary, _advice(reason))
        rows = answer if isinstance(answer, list) else [answer]
        if (
            status >= 300
            or len(data) > MAX_ANSWER_BYTES
            or not all(isinstance(row, dict) for row in rows)
        ):
            summary = (
                f"{self.name} does not answer like RouterOS's REST API"
                f" (HTTP {status} for /rest/{path})."
            )
            raise Problem(
                "switch.answer", summary, "Check its address, and that it runs RouterOS 7."
            )
        return [{_text(key): _text(value) for key, value in row.items()} for row in rows]

    def _exchange(self, method: str, path: str, body: dict[str, Any] | None) -> tuple[int, bytes]:
        secret = base64.b64encode(f"{self.login.user}:{self.login.password}".encode()).decode()
        headers = {"Authorization": f"Basic {secret}", "Content-Type": "application/json"}
        payload = None if body is None else json.dumps(body).encode()
        try:
            self._connection.request(method, f"/rest/{quote(path, safe='/*')}", payload, headers)
            response = self._connection.getresponse()
            data = response.read(MAX_ANSWER_BYTES + 1)
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            reason = (
                getattr(error, "reason", None)
                or getattr(error, "strerror", None)
                or type(error).__name__
            )
            summary = (
                f"{self.name} does not answer HTTPS at {self.login.address}, port {self.login.port}"
                f" ({reason})."
            )
            fix = "Check its address, and that its service www-ssl is on and has a certificate."
            raise Unreachable("switch.reachable", summary, fix) from None
        return response.status, data

    def read(self) -> SwitchFacts:
        menus = {menu: self.call("GET", menu) for menu in facts.NEEDED}
        switch = SwitchFacts(self.name, menus)
        fast_ports = [
            row.get(".id", "")
            for row in menus[facts.ETHERNET]
            if row.get("default-name") in crs812.PORTS
        ]
        if not fast_ports:
            board = switch.board or "device"
            summary = f"{self.name} is a {board} without the ports of a {crs812.TITLE}."
            raise Problem(
                "switch.model", summary, "Store it as another switch, and follow the checklist."
            )
        menus[facts.MONITOR] = self.call(
            "POST", facts.MONITOR, {"numbers": ",".join(fast_ports), "once": ""}
        )
        for menu in facts.OPTIONAL:
            with suppress(Refused):
                menus[menu] = self.call("GET", menu)
        # The owner's scripts may hold secrets, and only the entries' names are needed.
        menus[facts.SCHEDULER] = [
            {"name": row.get("name", "")} for row in menus.get(facts.SCHEDULER, [])
        ]
        return switch

    def find(self, menu: str, where: Row) -> Row:
        return SwitchFacts(self.name, {menu: self.call("GET", menu)}).row(menu, where)

    def make(self, edit: Edit) -> None:
        if edit.action == "add":
            self.call("PUT", edit.menu, {**edit.where, **edit.values})
            return
        row = self.find(edit.menu, edit.where)
        if not row:
            summary = f"{self.name} no longer has the row for: {edit.command}"
            raise Refused("switch.refused", summary, "Preview again.")
        if edit.action == "set":
            self.call("PATCH", f"{edit.menu}/{row['.id']}", edit.values)
        else:
            self.call("DELETE", f"{edit.menu}/{row['.id']}")


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text[:MAX_VALUE_LENGTH].replace("\0", "").encode(errors="replace").decode()


def _advice(reason: str) -> str:
    if "device-mode" in reason:
        return ALLOW_SCHEDULER
    if "permission" in reason or "policy" in reason:
        return "Use a login of the group full. Or download the commands."
    return "Look at the switch's log. The commands can also be downloaded."
