"""Validations that nobody asked for just now. They start only when nothing else runs, and give way to people."""

import time
from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from cluster import access
from cluster.models import Cluster, Job
from cluster.models.history import UNATTENDED, Baseline
from cluster.models.jobs import ACTIVE, under_way
from cluster.panel_faults import PanelFault
from tasks import dispatch
from tasks.busy import Busy
from tasks.kinds import KINDS, Validate
from tasks.sharing.claims import Claimed

KEPT_QUICK_RUNS = 200
STAND_DOWN_SECONDS = 10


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
        not KINDS[kind].follows for kind in under_way([cluster]).values_list("kind", flat=True)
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


def stand_down(user: access.Person, cluster: Cluster) -> None:
    """Cancels those under way, and waits until they have ended."""
    running = runs_of(cluster).filter(state__in=ACTIVE)
    for job in running:
        dispatch.cancel(user, job)
    deadline = time.monotonic() + STAND_DOWN_SECONDS
    while running.all().exists() and time.monotonic() < deadline:
        time.sleep(0.05)
