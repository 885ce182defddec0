"""One run of a simulated tool."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tasks.agent.host import TIMED_OUT
from tasks.demo.disk import ROOT
from tasks.demo.kernel import Kernel

if TYPE_CHECKING:
    from tasks.demo.host import SimulatedHost
    from tasks.demo.unit import Unit

KILLED = -9


class Exit(Exception):
    """Ends a tool with a message on its standard error."""

    def __init__(self, message: str = "", code: int = 1) -> None:
        self.message, self.code = message, code


def unsupported(tool: str, args: list[str]) -> Exit:
    return Exit(f"{tool}: the demo does not simulate `{' '.join([tool, *args])}`", 2)


def option(args: list[str], *names: str, default: str = "") -> str:
    """The value of `NAME VALUE` or `NAME=VALUE`."""
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        name, equals, value = arg.partition("=")
        if name in names:
            return value if equals else following
    return default


@dataclass
class Process:
    """A tool holds the lab's lock, and so sees a still world, except while it waits."""

    host: "SimulatedHost"
    stdin: str
    deadline: float
    stop: threading.Event
    on_line: Callable[[str], None] | None
    lines: list[str] = field(default_factory=list)

    @property
    def unit(self) -> "Unit":
        return self.host.unit

    @property
    def kernel(self) -> Kernel:
        return self.host.kernel

    def need_root(self, refusal: str, code: int = 1) -> None:
        if self.host.user != ROOT:
            raise Exit(refusal, code)

    def print(self, *lines: str) -> None:
        self.lines += lines

    def flush(self) -> None:
        """Called without the lock, so that a slow reader holds up nobody else."""
        while self.on_line and self.lines:
            self.on_line(self.lines.pop(0))

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() >= end)

    def wait_until(self, done: Callable[[], object]) -> None:
        while not done():
            self.unit.lab.lock.release()
            try:
                self.flush()
                self.stop.wait(0.02)
            finally:
                self.unit.lab.lock.acquire()
            self.host.check_alive()
            if self.stop.is_set():
                raise Exit(code=KILLED)
            if time.monotonic() > self.deadline:
                raise Exit("it did not finish in time", TIMED_OUT)
