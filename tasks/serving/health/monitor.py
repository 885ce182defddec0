"""Polls one model's ranks and metrics. `/health` stays good after a rank has died, so it is never asked."""

import logging
import threading
import time
from collections.abc import Mapping
from datetime import datetime

from cluster.models.serving import Deployment
from cluster.results import Problem, Result
from cluster.serving.health import metrics
from cluster.serving.health.failure_detector import FailureDetector
from tasks import pace
from tasks.jobs.run import Cancelled
from tasks.remote.session import Session
from tasks.serving.health.node_monitor import NodeMonitor
from tasks.serving.runtime.inference_probe import ask, headers_for

logger = logging.getLogger(__name__)

LOOKS_BETWEEN_PROBES = 12
LOOKS_OF_QUIET = 3  # older work than this no longer shows that it serves
PROBE_SECONDS = 180
LOOKS_OF_PATIENCE = 72


class DeploymentMonitor:
    """Reports whether a model serves, cannot be reached or has died. It uses no database."""

    def __init__(self, deployment: Deployment, sessions: Mapping[str, Session]) -> None:
        self.name = f"{deployment} on {deployment.cluster}"
        self.gauges: dict[str, float | None] = {}
        self.pulse = FailureDetector(LOOKS_OF_PATIENCE * pace.LOOK, time.monotonic())
        self._generates = deployment.generates_text
        self._ranks, self._url, self._key = (
            deployment.ranks,
            deployment.local_url,
            deployment.api_key,
        )
        self._answers = (
            deployment.condition == "ready"
        )  # else it must answer a request before it counts as ready
        self._asked_at: float | None = None  # of a probe that is under way
        self._stopped = threading.Event()
        self._reading: tuple[dict[str, float], float] = {}, 0.0
        self.nodes = {
            rank["node"]: NodeMonitor(sessions[rank["node"]], rank["container"])
            for rank in self._ranks
        }
        self._head = self.nodes[self._ranks[0]["node"]]
        threading.Thread(target=self._watch, daemon=True, name=f"monitor-{deployment.pk}").start()

    @property
    def lost_rank(self) -> str:
        """Name the first rank that is known not to run."""
        lost = (rank for rank in self._ranks if self.nodes[rank["node"]].lost)
        return next(
            (f"Rank {rank['rank']} on {rank['node']} is no longer running." for rank in lost), ""
        )

    @property
    def doubt(self) -> Result | None:
        """Say why it may not be serving, though its nodes answer."""
        trouble = next((node.trouble for node in self.nodes.values() if node.trouble), None)
        if trouble:
            return trouble
        if self.pulse.in_doubt:
            return Result(
                "deployment.ready", "unknown", (), self.pulse.complaint, "Read its ranks' logs."
            )
        asked_at = self._asked_at
        if asked_at and time.monotonic() - asked_at > pace.FRESH:
            return Result(
                "deployment.ready",
                "unknown",
                (),
                "It has yet to answer a request.",
                "Read its ranks' logs.",
            )
        return None

    @property
    def seen_at(self) -> datetime | None:
        """Return when it was last known to serve, or None if that is in question."""
        times = [at for node in self.nodes.values() if (at := node.seen_at)]
        return min(times) if self._answers and len(times) == len(self.nodes) else None

    def stop(self) -> None:
        self._stopped.set()
        for node in self.nodes.values():
            node.stop()

    def _watch(self) -> None:
        looks, pause = 0, 0.0
        while not self.lost_rank and not self._stopped.wait(pause):
            if any(node.away for node in self.nodes.values()):
                self._answers = False
            if not self._head.seen_at:
                self.gauges, pause = {}, pace.LOOK / 10
                continue
            looks, pause = looks + 1, pace.LOOK
            try:
                self._look(looks)
            except Problem:  # the node's own monitor says why
                self.gauges, self._answers = {}, False
            except Cancelled:
                return
            except Exception:
                logger.exception("could not look at a model")
                self._answers, pause = False, pace.REBOOT
            self._asked_at = None

    def _look(self, looks: int) -> None:
        had_metrics = bool(self._reading[0])
        self._read_gauges()
        if (
            looks == 1 and self.gauges["running"]
        ):  # the next reading shows its work sooner than a queued probe would
            return
        fell_silent = had_metrics and not self._reading[0]
        quiet = self.pulse.quiet_for(time.monotonic()) > LOOKS_OF_QUIET * pace.LOOK
        if fell_silent or quiet:
            self.pulse.worked = False
        stalled = quiet and self.gauges["running"]
        if (
            fell_silent
            or stalled
            or not self._answers
            or self.pulse.in_doubt
            or looks % LOOKS_BETWEEN_PROBES == 0
        ):
            self._probe()
            self._answers = not self.pulse.in_doubt

    def _read_gauges(self) -> None:
        url = self._url + metrics.PATHS.get(self._ranks[0].get("engine", ""), "/metrics")
        status, text = self._head.remote.call(
            "http", url=url, body=None, headers=headers_for(self._key), timeout=10
        )
        (earlier, then), now = self._reading, time.monotonic()
        reading = metrics.read_metrics(text) if status == 200 else {}
        self.gauges, self._reading = metrics.gauges_of(reading, earlier, now - then), (reading, now)
        self.pulse.read(reading, now)

    def _probe(self) -> None:
        """Put a request to it, unless it has just worked: then one might only wait in its queue."""
        if not self.pulse.worked:
            asked_at = self._asked_at = time.monotonic()
            answer = ask(self._head.remote, self._url, self._key, self._generates, PROBE_SECONDS)
            self._read_gauges()
            if answer.state == "ready":
                self.pulse.answered(time.monotonic())
            elif not self.pulse.worked:
                self.pulse.failed(
                    answer.detail, answer.state == "broken", asked_at, time.monotonic()
                )
        self.pulse.worked = False
