"""Runs a Python script in a process that is forked from a server, which has already done its
imports.

The tests start hundreds of panels and commands, and those imports would take a quarter of their
time.
"""

import ctypes
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, "tests.support.preloaded"])
_lock = (
    threading.Lock()
)  # an exit status can be read only once, and starting a process reads those of the others


class Script(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    cwd: Path
    prefix: list[str]  # a command that leads into a network namespace, or nothing


class Forked:
    """A running script, with the methods of `subprocess.Popen` that the tests use.

    Its streams are files' paths.
    """

    def __init__(self, script: Script, stdin: Path, stdout: Path, stderr: Path) -> None:
        self._process = _context.Process(
            target=_run, args=(script, stdin, stdout, stderr), daemon=True
        )
        with _lock:
            self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self) -> int | None:
        with _lock:
            return self._process.exitcode

    def poll(self) -> int | None:
        return self.returncode

    def wait(self, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        while (code := self.returncode) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            wait([self._process.sentinel], 0.1)
        return code

    def send_signal(self, number: int) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


def run(script: Script, stdin: str, timeout: float) -> subprocess.CompletedProcess[str]:
    """Runs a script to its end, as `subprocess.run` would."""
    with TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(stdin)
        process = Forked(script, *streams)
        try:
            code = process.wait(timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(
            script.argv, code, streams[1].read_text(), streams[2].read_text()
        )


def _join_network(prefix: list[str]) -> None:
    argv = [*prefix, "sh", "-c", "echo; read -r _"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as inside:
        assert inside.stdout.readline(), f"{prefix} failed"
        with open(f"/proc/{inside.pid}/ns/net") as network:
            assert ctypes.CDLL(None).setns(network.fileno(), 0) == 0


def _run(script: Script, stdin: Path, stdout: Path, stderr: Path) -> None:
    if script.prefix:
        _join_network(script.prefix)
    os.environ.clear()
    os.environ.update(script.env)
    os.chdir(script.cwd)
    for number, path, mode in ((0, stdin, "r"), (1, stdout, "a"), (2, stderr, "a")):
        with path.open(mode) as file:
            os.dup2(file.fileno(), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115 (multiprocessing has replaced it with /dev/null)
    sys.argv = script.argv
    runpy.run_path(script.argv[0], run_name="__main__")
