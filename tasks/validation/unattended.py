"""Validations that nobody asked for just now. They start only when nothing else runs, and give way to people."""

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


def at_work(cluster: Cluster) -> bool:
    """Following a log is no work."""
    return any(
        not registry.kinds()[kind].follows
        for kind in under_way([cluster]).values_list("kind", flat=True)
    )


def runs_of(cluster: Cluster) -> QuerySet[Job]:
    return cluster.jobs.filter(UNATTENDED)


def start(cluster: Cluster, because: str, full: bool = False) -> Job | None:
    """None if it must wait."""
    with suppress(Busy, Claimed, PanelFault), transaction.atomic():
        if not at_work(cluster):
            old = (
                runs_of(cluster)
                .filter(params__full=False)
                .values_list("pk", flat=True)[KEPT_QUICK_RUNS:]
            )
            Job.objects.filter(pk__in=list(old)).exclude(
                pk__in=Baseline.objects.exclude(job=None).values("job")
            ).delete()
            params = Unattended.model_validate(
                {"because": because, "full": full, "unattended": True}
            )
            return dispatch.enqueue(cluster, params)
    return None
