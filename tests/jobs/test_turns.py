"""What holds while a launch stands aside, and whose weights may not be deleted."""

import pytest
from django.utils import timezone

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.serving import DeploymentHealth
from tasks.jobs import liveness, turns
from tasks.jobs.output import JobOutput
from tasks.jobs.run import Cancelled, Overdue, Run
from tasks.serving import storage

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def cluster():
    return Cluster.objects.create(name="lab")


@pytest.fixture
def overdue(cluster):
    """A launch that has the cluster's turn, and no time left."""
    run = Run(
        cluster.jobs.create(kind="launch", params={"recipe": "r"}, exclusive=True, state="running"),
        minutes=-1,
        output=JobOutput(),
    )
    run.recorder.close()
    return run


def has_turn(run):
    return Job.objects.get(pk=run.job.pk).exclusive


def test_a_launch_that_stands_aside_has_neither_the_turn_nor_a_deadline(overdue):
    with turns.give_up_turn(overdue, ["a"]):
        overdue.check()
        assert not has_turn(overdue)
    assert has_turn(overdue) and overdue.output.to_json() == {}
    with pytest.raises(Overdue):
        overdue.check()


def test_a_launch_waits_for_the_job_that_took_its_turn(overdue, cluster, monkeypatch):
    def end_the_other(seconds):
        assert not has_turn(overdue)
        assert cluster.jobs.filter(kind="apply", state="running").update(state="passed")

    monkeypatch.setattr(overdue, "sleep", end_the_other)
    with turns.give_up_turn(overdue, ["a"]):
        cluster.jobs.create(kind="apply", exclusive=True, state="running")
    assert has_turn(overdue) and cluster.jobs.get(kind="apply").state == "passed"


def test_a_launch_that_was_cancelled_does_not_take_its_turn_again(overdue, cluster):
    with pytest.raises(Cancelled), turns.give_up_turn(overdue, ["a"]):
        cluster.jobs.update(cancel_requested=True)
    assert not has_turn(overdue)


def test_a_launch_within_an_update_leaves_the_turn_with_the_update(cluster):
    cluster.jobs.create(kind="update", exclusive=True, state="running")
    nested = Run(cluster.jobs.create(kind="launch", state="running"), minutes=1, output=JobOutput())
    nested.recorder.close()
    with turns.give_up_turn(nested, ["a"]):
        assert storage.fetching(cluster) == []
    assert cluster.jobs.get(exclusive=True).kind == "update"


def test_an_interrupted_download_leaves_the_one_recovery_to_a_change(cluster):
    change = cluster.jobs.create(kind="apply", exclusive=True, state="running")
    cluster.jobs.create(kind="launch", state="running", output={"aside": ["a"]})
    liveness.interrupt_orphans(None)
    assert [job.params["job"] for job in cluster.jobs.filter(kind="recover")] == [change.pk]


@pytest.mark.parametrize(
    ("settled", "restarts", "kept"),
    [(False, False, True), (True, True, True), (True, False, False)],
)
def test_weights_are_kept_for_a_model_that_may_be_restarted(cluster, settled, restarts, kept):
    ranks = [{"node": "a", "argv": [], "commits": {"acme/draft": "1"}}]
    dead = cluster.deployments.create(recipe="r", model="acme/tiny", state="failed", ranks=ranks)
    DeploymentHealth.objects.create(
        deployment=dead, settled=settled, restart_at=timezone.now() if restarts else None
    )
    users = [
        storage.users_of(model, ["a"], storage.holders(cluster))
        for model in ("acme/tiny", "acme/draft")
    ]
    assert users == [[dead] * kept] * 2
