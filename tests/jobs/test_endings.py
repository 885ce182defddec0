"""Every job ends, and whatever it had in hand is taken up, whichever part of the panel fails."""

import pytest
from django.db import OperationalError, connection

from cluster import panel_faults
from cluster.models.nodes import Cluster
from tasks.jobs import liveness, recovery, runner
from tasks.jobs.kinds.recover import Recover
from tasks.jobs.registry import remedy_for
from tasks.network.kinds.apply import Apply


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


def test_a_recovery_that_has_taken_over_a_reboot_hands_it_to_the_next(cluster):
    reboot = cluster.jobs.create(kind="reboot", state="interrupted")
    progress = {"kind": "reboot", "boots": {}, "links": {}, "marks": None}
    first = orphan(cluster, "recover", params={"job": reboot.pk}, output={"in_hand": progress})
    assert cluster.jobs.get(state="queued").params == {"job": first.pk}


def test_a_recovery_names_the_nodes_on_which_the_change_stands(transactional_db):
    cluster = Cluster.objects.create(name="c")
    cluster.nodes.create(name="a", number=1, address="127.0.0.1", port=9, machine="a")
    output = {"change": "x", "changed": ["a"], "plan": {"mtu": 9000, "addresses": []}}
    cluster.address_plans.create(plan=output["plan"], change="x", changed_nodes=["a"])
    apply = cluster.jobs.create(kind="apply", state="interrupted", output=output)
    job = cluster.jobs.create(kind="recover", state="running", params={"job": apply.pk})
    runner.run_claimed(job, Recover(job=apply.pk))
    job.refresh_from_db()
    assert (job.state, job.output["changed"]) == ("passed", ["a"])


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


def breaks(run, params):
    run.output.changed = ["a"]
    run.save_output()
    run.output.changed = []
    raise KeyError("oops")


def leaves_what_cannot_be_stored(run, params):
    run.output.changed = ["a"]
    run.save_output()
    run.output.odd = object()


@pytest.mark.parametrize("flow", [breaks, leaves_what_cannot_be_stored])
def test_a_change_that_breaks_gets_the_recovery_of_a_killed_one(
    transactional_db, monkeypatch, flow
):
    monkeypatch.setattr(Apply, "run", lambda self, run: flow(run, self))
    job = Cluster.objects.create(name="c").jobs.create(kind="apply", state="running")
    runner.run_claimed(job, Apply())
    job.refresh_from_db()
    assert (job.state, job.output["changed"]) == ("errored", ["a"]) and recovery.was_cut_short(job)
    assert job.cluster.jobs.get(state="queued").params == {"job": job.pk}


def test_a_job_ends_although_its_log_is_damaged(transactional_db):
    job = Cluster.objects.create(name="c").jobs.create(
        kind="recover", state="running", params={"job": 0}
    )

    def fail_on_events(execute, sql, *more):
        if "cluster_event" in sql:
            raise panel_faults.database_damaged("the file")
        return execute(sql, *more)

    with connection.execute_wrapper(fail_on_events):
        runner.run_claimed(job, Recover(job=0))
    job.refresh_from_db()
    assert (job.state, job.results[0]["check"]) == ("interrupted", "panel.damaged")


def test_a_job_that_cannot_even_begin_ends(transactional_db):
    job = Cluster.objects.create(name="c").jobs.create(
        kind="validate", params={"from_another_version": 1}
    )
    runner.claim_and_run(job.pk, None)
    job.refresh_from_db()
    assert (job.state, job.results[0]["check"]) == ("errored", "job.bug")


def test_a_recovery_that_always_breaks_is_given_up(transactional_db, monkeypatch):
    monkeypatch.setattr(Recover, "run", lambda self, run: breaks(run, self))
    jobs = Cluster.objects.create(name="c").jobs
    jobs.create(kind="recover", params={"job": 0})
    for _ in range(recovery.MAX_BROKEN_RECOVERIES):
        runner.claim_and_run(jobs.get(state="queued").pk, None)
    assert not jobs.filter(state="queued") and "not tried again" in jobs.first().results[1]["fix"]
