"""Runs child processes that are restarted when they die, and never outlive the panel."""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress

logger = logging.getLogger(__name__)

# Only the panel holds the other end of stdin, so `read` ends when the panel does, even by SIGKILL.
# The shell then kills its own process group, which is the child's.
# Linux's parent-death signal would do this too, but macOS has none.
KILL_WITH_PARENT = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-'
STEADY_SECONDS = 10
MAX_PAUSE_SECONDS = 10


class Child:
    def __init__(
        self, name: str, argv: list[str], lock: int, on_start: Callable[[int], None] | None = None
    ) -> None:
        self._name = name
        self._argv = argv
        self._lock = lock
        self._on_start = on_start
        self._stopping = False
        self._process = self._spawn()
        threading.Thread(target=self._keep_running, daemon=True, name=name).start()

    def stop(self) -> None:
        """Kill the child. It has nothing to save, since the database records every job."""
        self._stopping = True
        self._kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)

    def _spawn(self) -> "subprocess.Popen[bytes]":
        argv = ["/bin/sh", "-c", KILL_WITH_PARENT, self._name, *self._argv]
        process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=2, pass_fds=[self._lock], start_new_session=True
        )
        if self._on_start:
            # On a full disk this fails, but the child must still be watched.
            with suppress(OSError):
                self._on_start(process.pid)
        return process

    def _kill(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def _keep_running(self) -> None:
        pause = 0.1
        while True:
            began = time.monotonic()
            status = self._process.wait()
            if self._stopping:
                return
            self._kill()
            was_steady = time.monotonic() - began > STEADY_SECONDS
            pause = 0.1 if was_steady else min(2 * pause, MAX_PAUSE_SECONDS)
            logger.warning("%s ended with status %s; starting it again", self._name, status)
            time.sleep(pause)
            try:
                self._process = self._spawn()
            except OSError as error:
                logger.error("cannot start %s: %s", self._name, error)
