from datetime import timedelta

import pytest
from django.utils import timezone

from cluster.models.jobs import Event
from cluster.models.nodes import Cluster
from cluster.models.validation import Baseline, ValidationSnapshot
from cluster.network.wiring import Wiring
from cluster.results import Problem
from tasks.panel import pruning
from tasks.validation.history import baselines


def ended(cluster, kind, days_ago, lines=3):
    at = timezone.now() - timedelta(days=days_ago)
    job = cluster.jobs.create(
        kind=kind, state="passed", verdict="pass", results=[{"check": "x"}], ended_at=at
    )
    Event.objects.bulk_create(
        Event(job=job, number=n, kind="line", text="said") for n in range(1, lines + 1)
    )
    job.observations.create(node="a", raw={})
    return job


def test_old_logs_and_samples_go_but_never_a_baseline_or_a_result(db):
    cluster = Cluster.objects.create(name="lab")
    baseline, old = (
        ended(cluster, "validate", 900),
        ended(cluster, "validate", 800, pruning.BATCH_EVENTS * 2 + 1),
    )
    last, serving = ended(cluster, "validate", 700), ended(cluster, "launch", 600)
    stopped, recent = ended(cluster, "launch", 91), ended(cluster, "apply", 89)
    Baseline.objects.create(cluster=cluster, job=baseline, at=baseline.ended_at, snapshot={})
    ValidationSnapshot.objects.create(job=old, snapshot={}, speeds=[1])
    cluster.deployments.create(job=serving, state="ready")
    cluster.deployments.create(job=stopped, state="stopped")

    assert [pruning.prune(days) for days in (0, 90, 90)] == [0, 2, 0]
    for job in (baseline, last, serving, recent):
        assert (job.events.count(), job.observations.count()) == (3, 1)
    for job in (old, stopped):
        job.refresh_from_db()
        assert list(job.events.values_list("number", "kind")) == [(1, "line"), (2, "end")]
        assert job.results == [{"check": "x"}] and not job.observations.exists()
    assert ValidationSnapshot.objects.get().speeds == [1] and Baseline.objects.get().job == baseline


def test_of_old_hourly_runs_one_a_day_stays_whole_and_the_others_keep_findings_and_speeds(db):
    cluster, midnight = (
        Cluster.objects.create(name="lab"),
        timezone.now().replace(hour=0) - timedelta(days=100),
    )
    found = [{"check": "a", "status": "pass"}, {"check": "b", "status": "warn"}]
    snapshot = {
        "wiring": Wiring((), ()).to_json(),
        "nodes": {"a": {}},
        "speeds": {"x": 196},
        "measured_with": {},
    }
    runs = []
    for hour in (0, 1, 2, 3, 24, 25, 24 * 99):
        times = dict.fromkeys(("created_at", "ended_at"), midnight + timedelta(hours=hour))
        output = {"bandwidth": [{"gbps": 196}], "ports": [{"port": 1}]}
        runs.append(
            cluster.jobs.create(
                kind="validate", state="passed", results=found, output=output, **times
            )
        )
        ValidationSnapshot.objects.create(
            job=runs[-1], snapshot=snapshot, speeds=snapshot["speeds"]
        )
    Baseline.objects.create(cluster=cluster, job=runs[1], at=midnight, snapshot=snapshot)

    for _ in range(2):
        pruning.prune(90)
    whole, thin = ["a", "b"], ["b", "job.pruned"]
    jobs = cluster.jobs.order_by("pk")
    assert [[one["check"] for one in job.results] for job in jobs] == [
        thin,
        whole,
        thin,
        whole,
        thin,
        whole,
        whole,
    ]
    assert all(
        job.validation_snapshot.speeds == {"x": 196} and job.output["bandwidth"][0]["gbps"] == 196
        for job in jobs
    )
    assert baselines.snapshot_of(cluster, str(runs[3].pk)).nodes == {"a": {}}
    with pytest.raises(Problem, match="removed for its age"):
        baselines.snapshot_of(cluster, str(runs[0].pk))


@pytest.mark.parametrize("text", ["-1", "90d", "1e3", "99999"])
def test_a_mistyped_age_is_refused_rather_than_guessed(monkeypatch, text):
    monkeypatch.setenv("PATCHBAY_KEEP_DAYS", text)
    with pytest.raises(Problem, match="PATCHBAY_KEEP_DAYS"):
        pruning.keep_days()
