"""Sends the agent's messages in order, and batches lines of output.

A packet for each line of a busy log would swamp both ends of SSH.
"""

import json
import threading
from collections.abc import Callable
from contextlib import suppress

GATHER_SECONDS = 0.005
MAX_WAITING = 500


class Outbox:
    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send = send
        self._waiting: list[str] = []
        self._lock = threading.RLock()

    def put(self, message: dict[str, object]) -> None:
        """Queue a message. This blocks a caller that prints faster than SSH can carry."""
        text = json.dumps(message) + "\n"
        with self._lock:
            self._waiting.append(text)
            if "line" not in message or len(self._waiting) >= MAX_WAITING:
                self._flush()
            elif len(self._waiting) == 1:
                threading.Timer(GATHER_SECONDS, self._flush).start()

    def _flush(self) -> None:
        with self._lock, suppress(OSError):
            text = "".join(self._waiting)
            self._waiting = []
            if text:
                self._send(text.encode())
