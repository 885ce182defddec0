"""How long the watcher waits after a change before it validates."""

from datetime import timedelta

import pytest
from django.utils import timezone

from cluster.models.monitoring import WatcherState
from cluster.models.nodes import Cluster
from cluster.validation.history.watched_facts import WatchedFacts
from tasks import intervals
from tasks.monitoring.node_poller import Poll
from tasks.monitoring.revalidation import Revalidation

SIGNS = WatchedFacts(boot="first", drops={"0": 1})
SECOND = timedelta(seconds=1)


@pytest.mark.parametrize(
    ("calm", "spark2", "validates"),
    [
        (intervals.SETTLE, "answered since", True),
        (intervals.SETTLE, "answered before", False),  # a look at a node that has lost power hangs
        (intervals.SETTLE, "never looked at", False),
        (intervals.REBOOT, "answered before", True),
        (intervals.REBOOT, "never looked at", True),
    ],
)
def test_a_node_not_heard_since_a_change_gets_time_to_reboot(db, calm, spark2, validates):
    cluster, now = Cluster.objects.create(name="lab"), timezone.now()
    for number in (1, 2):
        cluster.nodes.create(
            name=f"spark{number}", number=number, machine=str(number), address=f"10.0.0.{number}"
        )
    change = now - calm * SECOND
    watcher_state = WatcherState.objects.create(
        cluster=cluster,
        signs=dict.fromkeys(("spark1", "spark2"), vars(SIGNS)),
        signs_at=change - 60 * SECOND,
        reasons=[["link", "spark1:0", "spark1 Port 0 lost and regained its link"]],
        stale_at=change,
    )
    looks = {"spark1": Poll(now, SIGNS)}
    if spark2 != "never looked at":
        looks["spark2"] = Poll(now if spark2 == "answered since" else change - SECOND, SIGNS)
    Revalidation().update(watcher_state, looks, has_news=False)
    assert cluster.jobs.filter(kind="validate").exists() is validates
