"""No worker runs here, so a job stays queued."""

from datetime import timedelta

import pytest
from django.utils import timezone

from cluster.models.nodes import Cluster
from tasks.monitoring import schedules


@pytest.fixture
def overdue(admin_user):
    cluster = Cluster.objects.create(name="lab")
    cluster.jobs.create(kind="validate", state="passed")
    schedules.add(admin_user, cluster, True, "day", "03:00", "", "UTC")
    cluster.schedules.update(due_at=timezone.now() - timedelta(days=9))
    return cluster


def started(cluster):
    schedules.start_due(cluster)
    return [job.params["full"] for job in cluster.jobs.filter(kind="validate", state="queued")]


def test_it_waits_for_a_change_to_end(overdue):
    change = overdue.jobs.create(kind="apply", state="running", exclusive=True)
    assert started(overdue) == []
    change.delete()
    assert started(overdue) == [True]
    assert overdue.schedules.get().due_at > timezone.now()


def test_a_serving_cluster_gets_only_the_quick_checks(overdue):
    overdue.deployments.create(recipe="chat", state="ready")
    assert started(overdue) == [False]


def test_a_cluster_that_was_never_validated_is_left_alone(overdue):
    overdue.jobs.all().delete()
    assert started(overdue) == []
