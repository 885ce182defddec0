"""Serves HTTP for a simulated engine, on a port that was forwarded through SSH."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import cast

import paramiko

from tasks.demo.engines import answers
from tasks.demo.state.containers import Container
from tasks.demo.state.lab import UnitState


def listens(unit: UnitState, origin: str) -> bool:
    with unit.lab.lock:
        return bool(answers.proxy_at(unit, origin) or answers.server_at(unit, origin))


def serve(unit: UnitState, channel: paramiko.Channel, origin: str) -> None:
    """Answer one request on the channel, and close it."""
    with suppress(OSError, EOFError, paramiko.SSHException), channel:
        _Handler(unit, channel, origin)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, unit: UnitState, channel: paramiko.Channel, origin: str) -> None:
        self._unit = unit
        self._channel = channel
        self._origin = origin
        super().__init__(cast(socket.socket, channel), ("", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        self._answer(None)

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        self._answer(self.rfile.read(length).decode(errors="replace"))

    def _answer(self, body: str | None) -> None:
        url = self._origin + self.path
        headers = {name.title(): value for name, value in self.headers.items()}
        with self._unit.lab.lock:
            status, text = answers.answer(self._unit, url, body, headers)
            server = answers.server_at(self._unit, url)
        self.close_connection = True
        if not status:
            return
        streams = answers.is_stream(text)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        if streams and server:
            with self._running(server.container):
                self._stream(text, server.container)
        else:
            self._write(text)
        self._write("")

    def _stream(self, text: str, container: Container) -> None:
        for event in answers.events_in(text):
            time.sleep(answers.CHUNK_SECONDS * self._unit.lab.pace)
            if not container.runs or container is not self._unit.containers.get(container.name):
                raise EOFError
            self._write(event)

    def _write(self, text: str) -> None:
        data = text.encode()
        self._channel.sendall(b"%x\r\n%s\r\n" % (len(data), data))

    @contextmanager
    def _running(self, container: Container) -> Iterator[None]:
        unit = self._unit
        with unit.lab.lock:
            unit.running_requests[container.name] += 1
        try:
            yield
        finally:
            with unit.lab.lock:
                unit.running_requests[container.name] -= 1
