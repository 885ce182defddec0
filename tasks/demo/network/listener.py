"""A real TCP listener on loopback, for a unit's SSH server and a switch's REST API."""

import socket
import threading
from abc import ABC, abstractmethod
from contextlib import suppress

LOOPBACK = "127.0.0.1"


class Listener(ABC):
    """Accepts connections on the given port or, if that is taken, on any free one."""

    def __init__(self, name: str, port: int) -> None:
        self._closed = False
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError:
            self._socket = socket.create_server((LOOPBACK, 0))
        self.port: int = self._socket.getsockname()[1]
        self._thread = threading.Thread(target=self._accept, daemon=True, name=name)
        self._thread.start()

    @abstractmethod
    def take(self, connection: socket.socket) -> None:
        """Start to serve a new connection, without blocking."""

    def _accept(self) -> None:
        with self._socket:
            while not self._closed:
                with suppress(OSError):
                    self.take(self._socket.accept()[0])

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):  # the one way to wake accept() that works on Linux and macOS alike
            socket.create_connection((LOOPBACK, self.port), 1).close()
        self._thread.join(5)
