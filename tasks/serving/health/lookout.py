"""Stores the engines that the watcher saw, and adopts a model again that has come back."""

import time
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from django.db import IntegrityError

from cluster.models.jobs import under_way
from cluster.models.nodes import Node
from cluster.models.serving import Deployment, DeploymentHealth
from cluster.results import Problem
from cluster.serving.adoption.found import Found
from cluster.serving.adoption.members import Member
from tasks import intervals
from tasks.jobs import dispatch
from tasks.serving.adoption import sightings
from tasks.serving.kinds.adopt import Adopt

Glance = tuple[datetime, list[Member]]  # when it began, and what it saw
LONGEST_PAUSE_SECONDS = 3600


class Try(NamedTuple):
    """A job that was to adopt these processes. The model may still have been loading."""

    processes: object
    at: float
    pause: float  # before the next


class Lookout:
    def __init__(self) -> None:
        self._stored: dict[int, Glance] = {}  # by node
        self._tried: dict[int, Try] = {}  # by deployment

    def store(self, node: Node, glance: Glance | None) -> None:
        if glance and glance is not self._stored.get(node.pk):
            with suppress(IntegrityError):  # the node was removed just now
                sightings.store(node, glance[1], glance[0])
            self._stored[node.pk] = glance

    def adopt_returned(self, cluster_ids: Collection[int]) -> None:
        """Adopt each model that died and that its owner, Docker or systemd has started again."""
        dead = Deployment.objects.filter(
            cluster__in=cluster_ids,
            adoption__isnull=False,
            health__down=DeploymentHealth.Down.DIED,
            health__settled=True,
        )
        for deployment in dead.select_related("cluster"):
            cluster, own = deployment.cluster, sightings.found_of(deployment)
            for found in sightings.strangers(cluster):
                due = _is_back(own, found) and self._next_try(deployment, found)
                if due and not under_way([cluster]).filter(exclusive=True).exists():
                    with suppress(Problem):  # the next round asks again
                        dispatch.enqueue(cluster, Adopt(again=deployment.pk))
                        self._tried[deployment.pk] = due

    def _next_try(self, deployment: Deployment, found: Found) -> Try | None:
        """Return the try that is due now, if one is."""
        processes = [member.identity for member in found.members]
        now = time.monotonic()
        last = self._tried.get(deployment.pk)
        if last is None or last.processes != processes:
            return Try(processes, now, intervals.ENGINES)
        if now < last.at + last.pause:
            return None
        return Try(processes, now, min(2 * last.pause, LONGEST_PAUSE_SECONDS))


def _is_back(own: Found, found: Found) -> bool:
    """Return whether it may answer again. Its nodes are seen one by one, so all are awaited."""
    may_answer = found.head.serves or found.state == "unread"
    return found.is_same_as(own) and may_answer and len(found.members) >= len(own.members)
