"""Child processes that are started again when they die, and never outlive the panel."""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress

logger = logging.getLogger(__name__)

# Only the panel holds the other end of stdin, so reading ends when the panel does, even by SIGKILL. The reader then
# kills its own process group, which is the child's. Linux's parent-death signal would do this too, but not on macOS.
TETHER = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-'
STEADY_SECONDS = 10
MAX_PAUSE_SECONDS = 10


class Child:
    def __init__(
        self, name: str, argv: list[str], lock: int, on_start: Callable[[int], None] | None = None
    ) -> None:
        self._name, self._argv, self._lock, self._on_start = name, argv, lock, on_start
        self._stopping = False
        self._process = self._spawn()
        threading.Thread(target=self._keep_running, daemon=True, name=name).start()

    def stop(self) -> None:
        """Neither child has anything to save: the database is the record of every job."""
        self._stopping = True
        self._cut_tether()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)

    def _spawn(self) -> "subprocess.Popen[bytes]":
        argv = ["/bin/sh", "-c", TETHER, self._name, *self._argv]
        process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=2, pass_fds=[self._lock], start_new_session=True
        )
        if self._on_start:
            with suppress(
                OSError
            ):  # on a full disk, the child must still be the one that is watched
                self._on_start(process.pid)
        return process

    def _cut_tether(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def _keep_running(self) -> None:
        pause = 0.1
        while True:
            began = time.monotonic()
            status = self._process.wait()
            if self._stopping:
                return
            self._cut_tether()
            pause = (
                0.1
                if time.monotonic() - began > STEADY_SECONDS
                else min(2 * pause, MAX_PAUSE_SECONDS)
            )
            logger.warning("%s ended with status %s; starting it again", self._name, status)
            time.sleep(pause)
            try:
                self._process = self._spawn()
            except OSError as error:
                logger.error("cannot start %s: %s", self._name, error)
