"""Polls one node of a model in its own thread, so that a silent node delays no other."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime

from django.utils import timezone

from cluster.results import Problem, Result
from tasks import intervals
from tasks.jobs.run import Cancelled
from tasks.nodes.boots import boot_of
from tasks.remote.agent_client import SILENT_SECONDS
from tasks.remote.login import REFUSALS
from tasks.remote.node import Remote
from tasks.remote.session import Session
from tasks.remote.target import Target, Unreachable

logger = logging.getLogger(__name__)

LOOKS_BETWEEN_RANKS = 2  # asking Docker costs a node more than reading a file does
MISSES = 2  # one may be a hiccup


class NodeMonitor:
    """Reports whether the node answers and, if given a way to ask, whether a rank runs.

    It uses no database.
    """

    def __init__(self, session: Session, runs: Callable[[Remote], bool] | None = None) -> None:
        self.session, self._runs = session, runs
        # When its rank was last seen running; None since any failure.
        self.seen_at: datetime | None = None
        self.boot = ""  # in which its rank was seen running
        self.lost = False  # the node answers, and its rank does not run
        self.problem: Result | None = None  # the node answers, but could not be asked
        self._misses = 0
        self._refused_by_sudo: Target | None = None
        self._waiting_since: float | None = None
        self._stopped = threading.Event()
        threading.Thread(
            target=self._watch, daemon=True, name=f"monitor-{session.target.name}"
        ).start()

    @property
    def away(self) -> bool:
        """Return whether it has missed two polls, or been silent for long.

        Timeouts add up, so the clock counts too.
        """
        since = self._waiting_since
        if since and time.monotonic() - max(since, self.session.heard_at) > SILENT_SECONDS:
            return True
        return self._misses >= MISSES

    @property
    def has_answered(self) -> bool:
        return bool(self.seen_at or self.lost or self.problem) and not self.away

    @property
    def remote(self) -> Remote:
        return Remote(self.session, self._check, lambda text: None)

    def stop(self) -> None:
        self._stopped.set()

    def _check(self) -> None:
        if self._stopped.is_set():
            raise Cancelled

    def _watch(self) -> None:
        looks, pause, refused_until = 0, 0.0, 0.0
        while not self.lost and not self._stopped.wait(pause):
            looks += 1
            pause = intervals.LOOK
            session = self.session
            # Another login might lock the account.
            if time.monotonic() < refused_until and not session.is_connected:
                continue
            if self.seen_at:  # a first login may be slow, and has time limits of its own
                self._waiting_since = time.monotonic()
            try:
                self._look(looks)
            except Unreachable:
                self._misses += 1
                self.seen_at = None
                self.problem = None
                continue
            except Problem as problem:
                self.seen_at, self.problem = None, problem.result
                # A booting node turns everyone away, so it gets one more try.
                if problem.result.check in REFUSALS:
                    wait = intervals.REBOOT / 2 if self._misses else 10 * intervals.REBOOT
                    refused_until = time.monotonic() + wait
            except Cancelled:
                return
            except Exception:
                logger.exception("could not look at %s", session.target.name)
                self.seen_at, pause = None, intervals.REBOOT
            self._misses, self._waiting_since = 0, None

    def _look(self, looks: int) -> None:
        began = timezone.now()
        boot = boot_of(self.remote)
        if self.seen_at and boot == self.boot and looks % LOOKS_BETWEEN_RANKS:
            return
        if self._runs and self._rank_is_gone(self._runs, boot):
            self.lost = True
        else:
            self.seen_at, self.boot, self.problem = began, boot, None

    def _rank_is_gone(self, runs: Callable[[Remote], bool], boot: str) -> bool:
        """Ask the node whether the rank has gone.

        Where Docker needs a sudo password that is not kept, only a reboot proves it gone. The
        model's own monitor then notices any other death, by its metrics and its requests.
        """
        login = self.session.target
        if login != self._refused_by_sudo:  # more wrong passwords might lock the account
            try:
                return not runs(self.remote)
            except Problem as problem:
                if problem.result.check != "node.sudo":
                    raise
                self._refused_by_sudo = login
        return self.boot not in ("", boot)
