"""`Process`: one run of a simulated tool, and what it may ask of its host."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from tasks.agent.host import TIMED_OUT, Host
from tasks.demo.state.disk import ROOT
from tasks.demo.state.kernel import Interface, Kernel
from tasks.demo.state.lab import UnitState

KILLED = -9


class Exit(Exception):
    """Ends a tool with a message on its standard error."""

    def __init__(self, message: str = "", code: int = 1) -> None:
        self.message, self.code = message, code


class Unsupported(Exception):
    """Ends a tool that was given a command line which the demo does not simulate."""


class Killed(Exception):
    """Ends a killed process. A thread cannot be killed, so all that it tries next fails."""


class UnitHost(Host):
    """One process's view of a unit, until it is killed or the unit goes down.

    `SimulatedHost` completes it. The tools need only this part.
    """

    def __init__(self, unit: UnitState, user: str) -> None:
        self.unit, self.kernel, self.user = unit, unit.kernel, user
        self.killed = threading.Event()

    def as_root(self) -> Self:
        return type(self)(self.unit, ROOT)

    def check_alive(self) -> None:
        if self.kernel.halted or self.killed.is_set():
            raise Killed


@dataclass
class Process:
    """A running tool. It holds the lab's lock, so nothing else changes except while it waits."""

    host: UnitHost
    stdin: str
    deadline: float
    stop: threading.Event
    on_line: Callable[[str], None] | None
    lines: list[str] = field(default_factory=list)

    @property
    def unit(self) -> UnitState:
        return self.host.unit

    @property
    def kernel(self) -> Kernel:
        return self.host.kernel

    def interface(self, name: str) -> Interface:
        if name not in self.kernel.interfaces:
            raise Exit(f'Cannot find device "{name}"')
        return self.kernel.interfaces[name]

    def need_root(self, refusal: str, code: int = 1) -> None:
        if self.host.user != ROOT:
            raise Exit(refusal, code)

    def print(self, *lines: str) -> None:
        self.lines += lines

    def flush(self) -> None:
        """Pass on the printed lines. Call it without the lock, so a slow reader delays nobody."""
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
