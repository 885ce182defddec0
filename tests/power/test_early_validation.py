"""A validation that finds a node dead before the watcher has recorded that."""

from datetime import timedelta

import pytest
from django.utils import timezone

from cluster.models.monitoring import Vitals
from cluster.models.readings import Incident

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.parametrize("nodes", ["ab", "b"])
@pytest.mark.parametrize(
    ("seconds_ago", "was_rebooted", "names_cause"),
    [(5, False, True), (5, True, False), (600, False, False)],
)
def test_it_names_the_cause_from_the_last_minutes(
    room, nodes, seconds_ago, was_rebooted, names_cause
):
    for name in nodes:
        room.add(name)
    node, at = room.cluster.nodes.get(name="b"), timezone.now() - timedelta(seconds=seconds_ago)
    Vitals.objects.create(node=node, at=at, answered_at=at, boot="1")
    node.readings.create(at=at.timestamp(), gpu_celsius=94)
    if was_rebooted:
        room.cluster.jobs.create(kind="reboot", state="failed", ended_at=timezone.now())
    room.lab["b"].power_off()

    problems = room.run("validate")
    assert "is unreachable" in problems
    assert ("Heat is the likely cause" in problems) is names_cause
    assert not Incident.objects.exists()
