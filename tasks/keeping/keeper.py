"""Watches one model from a thread of its own. `/health` stays good after a rank has died, so it is never asked."""

import logging
import threading
import time

from cluster.models import Deployment
from cluster.results import Problem
from cluster.serving import metrics
from cluster.serving.pulse import Pulse
from tasks import pace
from tasks.flows.parts.asking import ask, headers_for
from tasks.flows.parts.ranks import Ranks
from tasks.remote.login import REFUSALS
from tasks.remote.node import Remote
from tasks.remote.session import Session
from tasks.run import Cancelled

logger = logging.getLogger(__name__)

LOOKS_BETWEEN_RANKS = 2  # asking Docker costs a node more than the gauges do
LOOKS_BETWEEN_PROBES = 12
PROBE_SECONDS = 180
LOOKS_OF_PATIENCE = 72


class Keeper:
    """It uses no database. A silent node proves nothing."""

    def __init__(self, deployment: Deployment, sessions: dict[str, Session]) -> None:
        self.sessions = sessions
        self.gauges: dict[str, float | None] = {}
        self.trouble = self._lost_rank = ""
        self.pulse = Pulse(LOOKS_OF_PATIENCE * pace.LOOK, time.monotonic())
        self._generates = deployment.generates_text
        self._ranks, self._url, self._key = deployment.ranks, deployment.local_url, deployment.api_key
        self._stopped = threading.Event()
        self._reading: tuple[dict[str, float], float] = {}, 0.0
        threading.Thread(target=self._watch, daemon=True, name=f"keeper-{deployment.pk}").start()

    @property
    def death(self) -> str:
        """Why it is taken for dead. One that recovers before it can be cleared away is spared."""
        return self._lost_rank or self.pulse.death

    def stop(self) -> None:
        self._stopped.set()

    def _check(self) -> None:
        if self._stopped.is_set():
            raise Cancelled

    def _remote(self, node: str) -> Remote:
        return Remote(self.sessions[node], self._check, lambda text: None)

    def _watch(self) -> None:
        looks, pause = 0, 0.0
        while not self._lost_rank and not self._stopped.wait(pause):
            looks, pause = looks + 1, pace.LOOK
            try:
                self._look(looks)
            except Problem as problem:
                self.gauges, self.trouble = {}, str(problem)
                if problem.result.check in REFUSALS:
                    pause = 10 * pace.REBOOT
            except Cancelled:
                return
            except Exception:
                logger.exception("could not look at a model")
                pause = pace.REBOOT

    def _look(self, looks: int) -> None:
        if looks % LOOKS_BETWEEN_RANKS == 0:
            self._count_ranks()
        if not self._lost_rank:
            self._read_gauges()
        if not self._lost_rank and (self.pulse.in_doubt or looks % LOOKS_BETWEEN_PROBES == 0):
            self._probe()

    def _count_ranks(self) -> None:
        troubles = []
        for rank in self._ranks:
            try:
                if not Ranks.on(self._remote(rank["node"])).runs(rank["container"]):
                    self._lost_rank = f"Rank {rank['rank']} on {rank['node']} is no longer running."
            except Problem as problem:
                if problem.result.check in REFUSALS:
                    raise
                troubles.append(str(problem))
        self.trouble = " ".join(troubles)

    def _read_gauges(self) -> None:
        head = self._ranks[0]
        url = self._url + metrics.PATHS.get(head.get("engine", ""), "/metrics")
        status, text = self._remote(head["node"]).call(
            "http", url=url, body=None, headers=headers_for(self._key), timeout=10
        )
        (earlier, then), now = self._reading, time.monotonic()
        reading = metrics.read_metrics(text) if status == 200 else {}
        self.gauges, self._reading = metrics.gauges_of(reading, earlier, now - then), (reading, now)
        self.pulse.read(reading, now)

    def _probe(self) -> None:
        """A model that has worked since the last probe is alive, and a probe might only wait in its queue."""
        if not self.pulse.worked:
            head, asked_at = self._remote(self._ranks[0]["node"]), time.monotonic()
            answer = ask(head, self._url, self._key, self._generates, PROBE_SECONDS)
            self._read_gauges()
            if answer.state == "ready":
                self.pulse.answered(time.monotonic())
            elif not self.pulse.worked:
                self.pulse.failed(answer.detail, answer.state == "broken", asked_at, time.monotonic())
        self.pulse.worked = False
