"""The simulated switch's REST API, over real HTTPS on loopback."""

import base64
import datetime
import json
import socket
import ssl
import tempfile
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import unquote

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tasks.demo.network.listener import LOOPBACK, Listener
from tasks.demo.routeros import status
from tasks.demo.state.lab import LabState
from tasks.demo.state.switch import SwitchState
from tasks.demo.state.switch_menus import ETHERNET, Refusal, Row

IDLE_SECONDS = 30
MAX_BODY = 2**20


def new_certificate(name: str) -> str:
    """Return a self-signed certificate, followed by its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.datetime.now(datetime.UTC)
    pem = serialization.Encoding.PEM
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    draft = x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
    made = (
        draft.not_valid_before(now)
        .not_valid_after(now + datetime.timedelta(days=3650))
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return (made.public_bytes(pem) + private).decode()


class Server(Listener):
    def __init__(self, lab: LabState, device: SwitchState, port: int) -> None:
        self.lab, self.device = lab, device
        self.load_certificate()
        super().__init__(f"demo-rest-{device.name}", port)

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def load_certificate(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # ssl reads keys only from files.
        with tempfile.NamedTemporaryFile("w", dir=self.lab.folder) as file:
            file.write(self.device.pem)
            file.flush()
            context.load_cert_chain(file.name)
        certificate = x509.load_pem_x509_certificate(self.device.pem.encode())
        self.fingerprint = certificate.fingerprint(hashes.SHA256()).hex()
        self._context = context

    def take(self, connection: socket.socket) -> None:
        threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        connection.settimeout(IDLE_SECONDS)
        with suppress(OSError), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.is_reachable():
                with self._context.wrap_socket(connection, server_side=True) as secured:
                    _Handler(secured, secured.getpeername(), self)  # type: ignore[arg-type]

    def is_reachable(self) -> bool:
        with self.lab.lock:
            return not self.lab.closed and self.lab.network.is_managed(self.device)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server  # type: ignore[assignment]

    def log_message(self, *_: Any) -> None:
        pass

    def _answer(self) -> None:
        lab, device = self.server.lab, self.server.device
        length = self.headers.get("Content-Length", "")
        sent = self.rfile.read(min(int(length), MAX_BODY)) if length.isdecimal() else b""
        login = base64.b64encode(f"{device.make.user}:{device.make.password}".encode()).decode()
        with lab.lock:
            device.requests = [*device.requests[-999:], f"{self.command} {self.path}"]
            try:
                if (
                    self.headers.get("Authorization") != f"Basic {login}"
                    or not self.server.is_reachable()
                ):
                    raise Refusal("", 401)
                code, answer = _execute(lab, device, self.command, unquote(self.path), _body(sent))
            except Refusal as refusal:
                code = refusal.status
                answer = {"error": code, "message": HTTPStatus(code).phrase, "detail": str(refusal)}
        if not self.server.is_reachable():  # a change that cuts the way here loses its own answer
            self.close_connection = True
            return
        data = b"" if answer is None else json.dumps(answer).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_PATCH = do_POST = do_DELETE = _answer


def _body(sent: bytes) -> Row:
    with suppress(ValueError):
        values = json.loads(sent or b"{}")
        if isinstance(values, dict) and all(isinstance(value, str) for value in values.values()):
            return values
    raise Refusal("Failed to parse json")


def _execute(
    lab: LabState, device: SwitchState, method: str, url: str, body: Row
) -> tuple[int, object]:
    if not url.startswith("/rest/"):
        raise Refusal("", 404)
    path = url.removeprefix("/rest/")
    if method == "GET":
        return 200, status.read(lab, device, path)
    if method == "PUT":
        return 201, status.shown(lab, device, path, device.add(path, body))
    if (method, path) == ("POST", "system/backup/save"):
        device.back_up(body.get("name", device.name))
        return 200, []
    if (method, path) == ("POST", f"{ETHERNET}/monitor") and "once" in body:
        return 200, [
            status.monitor(lab, device, _row(device, ETHERNET, key))
            for key in body.get("numbers", "").split(",")
        ]
    if method == "POST":
        raise Refusal("no such command")
    menu, _, key = path.rpartition("/")
    row = _row(device, menu, key)
    if method == "DELETE":
        device.remove(menu, row)
        return 204, None
    device.set(menu, row, body)
    return 200, status.shown(lab, device, menu, row)


def _row(device: SwitchState, menu: str, key: str) -> Row:
    for row in device.rows(menu):
        if key in (row[".id"], row.get("name")):
            return row
    raise Refusal("no such item", 404)
