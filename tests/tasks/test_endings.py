"""Every job ends, and whatever it had in hand is taken up, whichever part of the panel fails."""

import pytest
from django.db import OperationalError, connection

from cluster.models import Cluster
from tasks import liveness, runner
from tasks.kinds import Recover
from tasks.remedies import remedy_for


@pytest.fixture
def cluster(db):
    return Cluster.objects.create(name="c")


def orphan(cluster, kind, **fields):
    job = cluster.jobs.create(kind=kind, state="running", **fields)
    liveness.interrupt_orphans(None)
    job.refresh_from_db()
    assert job.state == "interrupted"
    return job


def test_a_recovery_that_is_itself_interrupted_is_taken_up_again(cluster):
    apply = cluster.jobs.create(kind="apply", state="interrupted")
    orphan(cluster, "recover", params={"job": apply.pk})
    assert cluster.jobs.get(state="queued").params == {"job": apply.pk}


def test_an_update_that_was_interrupted_between_nodes_offers_the_rest(cluster):
    job = orphan(cluster, "update", output={"updated": ["a"], "left": ["b"]})
    assert remedy_for(job).params.nodes == ["b"] and cluster.jobs.count() == 1


def test_a_job_ends_although_the_database_was_away_at_that_moment(transactional_db):
    job = Cluster.objects.create(name="c").jobs.create(kind="recover", state="running")
    faults = [OperationalError("the server closed the connection")]

    def fail_the_first_ending(execute, sql, *more):
        if faults and sql.startswith("UPDATE") and "ended_at" in sql:
            raise faults.pop()
        return execute(sql, *more)

    with connection.execute_wrapper(fail_the_first_ending):
        runner.run_claimed(job, Recover(job=0))
    job.refresh_from_db()
    assert (job.state, faults) == ("passed", [])
