"""Rounds of questions that go on without a node that has dropped out."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from django.utils import timezone

from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import Raw
from cluster.results import Problem, Result, results_of
from tasks.jobs.run import Run, raise_any
from tasks.remote import login
from tasks.remote.node import Remote
from tasks.remote.session import Session
from tasks.remote.target import Unreachable

T = TypeVar("T")

SILENT_SECONDS = (
    4  # once logged in, and after another node has finished; a busy node still answers a prod
)
KNOCK_AFTER, KNOCK_SECONDS = 0.5, 1.2  # the knock outlasts one lost SYN
MISSED_FOR = timedelta(minutes=1)  # how long the watcher's word counts


class FactCollector:
    def __init__(self, run: Run, hurried: bool = False) -> None:
        self.run, self._hurried = run, hurried
        self.facts: Facts = {}
        self.away: dict[str, Problem] = {}
        missed = run.cluster.nodes.filter(
            vitals__trouble__gt="", vitals__at__gt=timezone.now() - MISSED_FOR
        )
        self._missed = set(missed.values_list("name", flat=True))

    def ask(
        self, step: str, work: Callable[[Remote], T], nodes: Iterable[str] | None = None
    ) -> dict[str, T]:
        """What the named nodes answered, or all that are left. Raises only when no node at all is left."""
        finished = threading.Event()
        names = list(self.facts if nodes is None else nodes)

        def attend(remote: Remote) -> T:
            if remote.name in self._missed and not remote.session.is_connected:
                _require_return(remote, finished)
            return _unless_silent(remote, work, finished, self._hurried)

        answers, failed = self.run.attempt(step, attend, names)
        self.away |= failed
        self.facts = {name: node for name, node in self.facts.items() if name not in failed}
        if not (answers or self.facts):
            raise_any(self.away.values())
        return answers

    def learn(
        self, step: str, work: Callable[[Remote], Raw], nodes: Iterable[str] | None = None
    ) -> None:
        for name, raw in self.ask(step, work, nodes).items():
            self.facts[name] = NodeFacts(name, self.facts[name].raw | raw)

    def absences(self) -> list[Result]:
        """A node that answered something unreadable has no known fault."""
        results = (result for problem in self.away.values() for result in results_of(problem))
        return [
            replace(result, status="unknown") if result.check == "node.report" else result
            for result in results
        ]


def _aside(work: Callable[[], T]) -> Future[T]:
    """In a thread that nobody waits for."""
    future: Future[T] = Future()

    def do() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=do, daemon=True).start()
    return future


def _knock(session: Session) -> Future[None]:
    return _aside(lambda: login.open_socket(session.target).close())


class _Doubt:
    """Tells early that a node is gone: its connection is quiet, and a new one does not get through either."""

    def __init__(self, session: Session) -> None:
        self._session, self._since = session, time.monotonic()
        self._knocked: tuple[Future[None], float] | None = None

    def weigh(self) -> None:
        now = time.monotonic()
        if (
            not self._session.is_connected
            or now - max(self._since, self._session.heard_at) < KNOCK_AFTER
        ):
            self._knocked = None
            return
        door, knocked_at = self._knocked = self._knocked or (_knock(self._session), now)
        if not door.done() and now - knocked_at > KNOCK_SECONDS:
            raise Unreachable(
                self._session.target, "it stopped answering, and takes no new connection"
            )


def _require_return(remote: Remote, finished: threading.Event) -> None:
    """Nobody waits for a node that the watcher misses: its port must answer before another node has finished."""
    door = _knock(remote.session)
    while not wait([door], 0.1).done:
        remote.check()
        if finished.is_set():
            raise Unreachable(remote.session.target, "it is still not answering")
    door.result()


def _unless_silent(
    remote: Remote, work: Callable[[Remote], T], finished: threading.Event, hurried: bool
) -> T:
    logged_in = threading.Event()

    def log_in_and_work() -> T:
        remote.session.script(
            root=False
        )  # a login has time limits of its own, and a prod would only repeat it
        logged_in.set()
        return work(remote)

    answer = _aside(log_in_and_work)
    prod, prodded_at, doubt = None, 0.0, None
    while not wait([answer], 0.25).done:
        remote.check()
        if hurried and finished.is_set():
            doubt = doubt or _Doubt(remote.session)
            doubt.weigh()
        if finished.is_set() and logged_in.is_set() and (prod is None or prod.done()):
            prod, prodded_at = _aside(lambda: remote.call("ping")), time.monotonic()
        elif prod and time.monotonic() - prodded_at > SILENT_SECONDS:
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
