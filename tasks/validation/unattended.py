"""Starts the watcher's and the schedules' validations, which wait for and yield to other jobs."""

from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from cluster.models.jobs import UNATTENDED, Job, under_way
from cluster.models.nodes import Cluster
from cluster.models.validation import Baseline
from cluster.panel_faults import PanelFault
from tasks.busy import Busy
from tasks.jobs import dispatch, registry
from tasks.jobs.claims import Claimed
from tasks.validation.kinds.validate import Validate

KEPT_QUICK_RUNS = 200


class Unattended(Validate):
    because: str = Field(exclude=True)

    @property
    def title(self) -> str:
        return self.because

    @property
    def exclusive(self) -> bool:
        return False


def has_running_job(cluster: Cluster) -> bool:
    """Return whether a job is under way, other than one that only follows a log or the cables."""
    return any(
        not registry.kinds()[kind].follows
        for kind in under_way([cluster]).values_list("kind", flat=True)
    )


def runs_of(cluster: Cluster) -> QuerySet[Job]:
    return cluster.jobs.filter(UNATTENDED)


def start(cluster: Cluster, because: str, full: bool = False) -> Job | None:
    """Start a validation, and delete the oldest quick ones. Return None if it must wait."""
    with suppress(Busy, Claimed, PanelFault), transaction.atomic():
        if not has_running_job(cluster):
            quick = runs_of(cluster).filter(params__full=False)
            old = list(quick.values_list("pk", flat=True)[KEPT_QUICK_RUNS:])
            baselines = Baseline.objects.exclude(job=None).values("job")
            Job.objects.filter(pk__in=old).exclude(pk__in=baselines).delete()
            return dispatch.enqueue(
                cluster, Unattended(because=because, full=full, unattended=True)
            )
    return None
