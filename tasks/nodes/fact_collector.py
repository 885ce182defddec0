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
from tasks.background import in_background
from tasks.jobs.run import Run, raise_any
from tasks.nodes import silence
from tasks.remote import login
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable

T = TypeVar("T")

# How long a logged-in node may ignore a ping after another has finished. A busy node still answers.
SILENT_SECONDS = 4
PING_EVERY_SECONDS = 0.25
POLL_SECONDS = 0.05
LEFT_OUT_AFTER_SECONDS = 0.1  # of the first round, if the node has sent nothing in it
FIRST_TRY_SECONDS = 0.05  # in which a node that is only busy takes a connection
SUSPECTED_AFTER_SECONDS = 0.5  # of quiet, at any other time
MISSED_FOR = timedelta(minutes=1)  # how long a node that the watcher missed counts as down
GONE = "it stopped answering, and takes no new connection"


class FactCollector:
    """Holds the facts of the nodes that still answer, and why the others do not.

    With `fail_fast`, it gives up on a silent node sooner.
    """

    def __init__(self, run: Run, fail_fast: bool = False) -> None:
        self.run, self._fail_fast = run, fail_fast
        self.facts: Facts = {}
        self.away: dict[str, Problem] = {}
        self._may_leave_out = False
        self._is_gone: dict[str, Future[bool]] = {}  # for each node that was left out
        missed = run.cluster.nodes.filter(
            vitals__trouble__gt="", vitals__at__gt=timezone.now() - MISSED_FOR
        )
        self._missed = set(missed.values_list("name", flat=True))

    def collect(self, all_rounds: Callable[[], T]) -> T:
        """Return what `all_rounds` makes of the answers to its calls of `ask`.

        With `fail_fast`, nobody waits for a node that is silent from the start. Whether it is gone
        is found out meanwhile. If it is not, all rounds are repeated with it.
        """
        self._may_leave_out = self._fail_fast
        try:
            value = all_rounds()
            if not self._left_out_alive():
                return value
        except Problem:
            if not self._left_out_alive():
                raise
        for name in self._left_out_alive():
            self.run.log("was slow to answer, so all nodes are read again", name)
        self.facts, self.away, self._is_gone = {}, {}, {}
        return all_rounds()

    def _left_out_alive(self) -> list[str]:
        return [name for name, is_gone in self._is_gone.items() if not is_gone.result()]

    def ask(
        self, step: str, work: Callable[[Remote], T], nodes: Iterable[str] | None = None
    ) -> dict[str, T]:
        """Return the answers of the named nodes, or of all that are left. Raise if none is left."""
        finished = threading.Event()
        names = list(self.facts if nodes is None else nodes)

        def ask_node(remote: Remote) -> T:
            if remote.name in self._missed and not remote.session.is_connected:
                _require_answer(remote, finished)
            return _unless_silent(remote, work, finished, self._early_check(remote))

        answers, failed = self.run.attempt(step, ask_node, names)
        self._may_leave_out = False
        self.away |= failed
        self.facts = {name: node for name, node in self.facts.items() if name not in failed}
        if not (answers or self.facts):
            raise_any(self.away.values())
        return answers

    def _early_check(self, remote: Remote) -> Callable[[], None]:
        """Return a check for one round, which raises as soon as the node may be given up."""
        node, session = self.run.nodes[remote.name], remote.session
        asked_at = time.monotonic()
        # A quiet spell is tested once, since sshd punishes idle connections.
        may_leave_out, tested_at = self._may_leave_out, None

        def check() -> None:
            nonlocal may_leave_out, tested_at
            if not (self._fail_fast and session.is_connected):
                return
            quiet_since = max(asked_at, session.heard_at)
            quiet = time.monotonic() - quiet_since
            if may_leave_out and quiet_since == asked_at and quiet > LEFT_OUT_AFTER_SECONDS:
                may_leave_out = False
                if silence.is_gone(session, FIRST_TRY_SECONDS):
                    seconds = silence.patience_for(node, session)
                    self._is_gone[node.name] = in_background(
                        lambda: silence.is_gone(session, seconds)
                    )
                    raise Unreachable(session.target, GONE)
            if quiet > SUSPECTED_AFTER_SECONDS and tested_at != quiet_since:
                tested_at = quiet_since
                if silence.is_gone(session, silence.OTHER_SECONDS):
                    raise Unreachable(session.target, GONE)

        return check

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


def _require_answer(remote: Remote, finished: threading.Event) -> None:
    """Raise unless the node's SSH port answers before another node has finished.

    This keeps a job from waiting for a node that the watcher has already found down.
    """
    port_test = in_background(lambda: login.open_socket(remote.session.target).close())
    while not wait([port_test], POLL_SECONDS).done:
        remote.check()
        if finished.is_set():
            raise Unreachable(remote.session.target, "it is still not answering")
    port_test.result()


def _unless_silent(
    remote: Remote,
    work: Callable[[Remote], T],
    finished: threading.Event,
    early_check: Callable[[], None],
) -> T:
    """Return the work's result. Raise if the node falls silent after another has finished."""
    logged_in = threading.Event()

    def log_in_and_work() -> T:
        # A login has time limits of its own, and a ping would only repeat it.
        remote.session.agent(root=False)
        logged_in.set()
        return work(remote)

    answer = in_background(log_in_and_work)
    ping, pinged_at = None, float("-inf")
    alone_until = time.monotonic()  # the last time at which no other node had finished
    while not wait([answer], POLL_SECONDS).done:
        remote.check()
        now = time.monotonic()
        is_due = ping is None or (ping.done() and now - pinged_at > PING_EVERY_SECONDS)
        if is_due and logged_in.is_set():
            ping, pinged_at = in_background(lambda: remote.call("ping")), now
        if not finished.is_set():
            alone_until = now
            continue
        early_check()
        if ping and now - max(pinged_at, alone_until) > SILENT_SECONDS:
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
