"""Collects facts in several rounds, and goes on without a node that stops answering."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from django.utils import timezone

from cluster.nodes.facts.node import Facts
from cluster.nodes.facts.raw import Raw
from cluster.results import Problem, Result
from tasks.jobs.run import Run, raise_any
from tasks.remote import login
from tasks.remote.node import Remote
from tasks.remote.session import Session
from tasks.remote.target import Unreachable

T = TypeVar("T")

# How long a logged-in node may ignore a ping after another has finished. A busy node still answers.
SILENT_SECONDS = 4
PORT_TEST_AFTER = 0.5
PORT_TEST_SECONDS = 1.2  # long enough for one lost SYN
MISSED_FOR = timedelta(minutes=1)  # how long a node that the watcher missed counts as down


class FactCollector:
    """Holds the facts of the nodes that still answer, and why the others do not.

    With `fail_fast`, it gives up on a silent node sooner.
    """

    def __init__(self, run: Run, fail_fast: bool = False) -> None:
        self.run, self._fail_fast = run, fail_fast
        self.facts: Facts = {}
        self.away: dict[str, Problem] = {}
        missed = run.cluster.nodes.filter(
            vitals__trouble__gt="", vitals__at__gt=timezone.now() - MISSED_FOR
        )
        self._missed = set(missed.values_list("name", flat=True))

    def ask(
        self, step: str, work: Callable[[Remote], T], nodes: Iterable[str] | None = None
    ) -> dict[str, T]:
        """Return the answers of the named nodes, or of all that are left. Raise if none is left."""
        finished = threading.Event()
        names = list(self.facts if nodes is None else nodes)

        def ask_node(remote: Remote) -> T:
            if remote.name in self._missed and not remote.session.is_connected:
                _require_answer(remote, finished)
            return _unless_silent(remote, work, finished, self._fail_fast)

        answers, failed = self.run.attempt(step, ask_node, names)
        self.away |= failed
        self.facts = {name: node for name, node in self.facts.items() if name not in failed}
        if not (answers or self.facts):
            raise_any(self.away.values())
        return answers

    def add_facts(
        self, step: str, work: Callable[[Remote], Raw], nodes: Iterable[str] | None = None
    ) -> None:
        """Ask the nodes, and add their answers to their facts."""
        for name, raw in self.ask(step, work, nodes).items():
            self.facts[name] = self.facts[name].plus(raw)

    def failures(self) -> list[Result]:
        """Return why nodes dropped out. An unreadable answer counts as unknown, not as a fault."""
        results = (result for problem in self.away.values() for result in problem.results)
        return [
            replace(result, status="unknown") if result.check == "node.report" else result
            for result in results
        ]


def _in_background(work: Callable[[], T]) -> Future[T]:
    """Start the work in a thread that nobody waits for."""
    future: Future[T] = Future()

    def do() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=do, daemon=True).start()
    return future


def _test_port(session: Session) -> Future[None]:
    return _in_background(lambda: login.open_socket(session.target).close())


class _SilenceDetector:
    """Tells early that a node is gone: its connection is quiet, and a new one fails too."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._since = time.monotonic()
        self._port_test: tuple[Future[None], float] | None = None

    def check(self) -> None:
        now = time.monotonic()
        if (
            not self._session.is_connected
            or now - max(self._since, self._session.heard_at) < PORT_TEST_AFTER
        ):
            self._port_test = None
            return
        self._port_test = self._port_test or (_test_port(self._session), now)
        port_test, started_at = self._port_test
        if not port_test.done() and now - started_at > PORT_TEST_SECONDS:
            raise Unreachable(
                self._session.target, "it stopped answering, and takes no new connection"
            )


def _require_answer(remote: Remote, finished: threading.Event) -> None:
    """Raise unless the node's SSH port answers before another node has finished.

    This keeps a job from waiting for a node that the watcher has already found down.
    """
    port_test = _test_port(remote.session)
    while not wait([port_test], 0.1).done:
        remote.check()
        if finished.is_set():
            raise Unreachable(remote.session.target, "it is still not answering")
    port_test.result()


def _unless_silent(
    remote: Remote, work: Callable[[Remote], T], finished: threading.Event, fail_fast: bool
) -> T:
    """Return the work's result. Raise if the node falls silent after another has finished."""
    logged_in = threading.Event()

    def log_in_and_work() -> T:
        # A login has time limits of its own, and a ping would only repeat it.
        remote.session.agent(root=False)
        logged_in.set()
        return work(remote)

    answer = _in_background(log_in_and_work)
    ping, pinged_at, detector = None, 0.0, None
    while not wait([answer], 0.25).done:
        remote.check()
        if fail_fast and finished.is_set():
            detector = detector or _SilenceDetector(remote.session)
            detector.check()
        if finished.is_set() and logged_in.is_set() and (ping is None or ping.done()):
            ping = _in_background(lambda: remote.call("ping"))
            pinged_at = time.monotonic()
        elif ping and time.monotonic() - pinged_at > SILENT_SECONDS:
            raise Unreachable(
                remote.session.target,
                f"it stayed silent for {SILENT_SECONDS} s after others answered",
            )
    try:
        value = answer.result()
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        summary = (
            f"What {remote.name} reported could not be read ({type(error).__name__}: {error})."
        )
        raise Problem("node.report", summary[:400], "Please report it.", [remote.name]) from error
    finished.set()
    return value
