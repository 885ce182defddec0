"""Looks at one node again and again, from a thread of its own, so that a silent one delays no other."""

import logging
import threading
import time
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from cluster.monitoring import vitals
from cluster.nodes.facts.raw import Raw, Request
from cluster.nodes.facts.system import gpu
from cluster.results import Problem
from cluster.validation.history import watched_facts
from tasks import pace
from tasks.remote.agent_client import AgentClient
from tasks.remote.login import OTHER_MACHINE_CHECKS, REFUSALS
from tasks.remote.session import Session
from tasks.remote.target import Unproven

logger = logging.getLogger(__name__)

COMMAND_SECONDS = 5


@dataclass(frozen=True)
class Look:
    at: datetime  # when it began
    signs: watched_facts.WatchedFacts | None  # None after a single miss, which may be a hiccup
    vitals: dict[str, Any] = field(default_factory=dict)
    problem: Problem | None = None

    @property
    def refused(self) -> bool:
        return bool(self.problem and self.problem.result.check in REFUSALS)


class NodePoller:
    """It uses no database. After a refused login it ends, and `latest` says why."""

    def __init__(self, session: Session) -> None:
        self.session, self.target = session, session.target
        self._script: AgentClient | None = None
        self.latest: Look | None = None
        self._stopped = threading.Event()
        self._earlier: tuple[Raw, float] | None = None
        self._gpu: gpu.Gpu | None = None
        self._gpu_due = 0.0
        threading.Thread(
            target=self._watch, daemon=True, name=f"lookout-{self.target.name}"
        ).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        pause, was_away = 0.0, False
        while not self._stopped.wait(pause):
            pause, began = pace.LOOK, timezone.now()
            try:
                self.latest, was_away = self._look(began), False
            except Problem as problem:
                self._earlier, self._gpu_due = None, 0
                check = problem.result.check
                if (
                    check == "node.login" and was_away
                ):  # a booting node turns everyone away: one more try
                    pause, was_away = pace.REBOOT / 2, False
                    continue
                certain = was_away or check in REFUSALS
                self.latest, was_away = (
                    Look(began, watched_facts.AWAY if certain else None, problem=problem),
                    True,
                )
                if check in OTHER_MACHINE_CHECKS:  # the node may yet turn up, there or elsewhere
                    pause = pace.SETTLE
                elif isinstance(
                    problem, Unproven
                ):  # the same, but each try is a failed login in somebody's log
                    pause = pace.REBOOT
                elif check in REFUSALS:
                    return
            except Exception:
                logger.exception("could not look at %s", self.target.name)
                pause = pace.REBOOT

    def _look(self, began: datetime) -> Look:
        raw, now = self._gather(vitals.REQUEST), time.monotonic()
        driver = ""  # an older answer might contradict a validation made since
        if now >= self._gpu_due:
            self._gpu = gpu.state(self._gather(gpu.REQUEST))
            driver, self._gpu_due = self._gpu.driver if self._gpu else "", now + pace.GPU
        earlier, then = self._earlier or (None, now)
        self._earlier = raw, now
        return Look(
            began,
            watched_facts.signs_of(raw, driver),
            vitals.vitals_of(raw, self._gpu, earlier, now - then),
        )

    def _gather(self, request: Request) -> Raw:
        """Holds on to the script. Asking the session anew would drop a slow connection that a job is waiting on."""
        if not (self._script and self._script.alive and self._script.transport.is_active()):
            self._script = self.session.script(root=False)
        return Raw.from_json(
            self._script.call("gather", asdict(request) | {"timeout": COMMAND_SECONDS})
        )
