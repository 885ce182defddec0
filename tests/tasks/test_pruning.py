from datetime import timedelta

import pytest
from django.utils import timezone

from cluster.models import Cluster, Event
from cluster.models.history import Baseline, Record
from cluster.results import Problem
from tasks import pruning


def ended(cluster, kind, days_ago, lines=3):
    at = timezone.now() - timedelta(days=days_ago)
    job = cluster.jobs.create(kind=kind, state="passed", verdict="pass", results=[{"check": "x"}], ended_at=at)
    Event.objects.bulk_create(Event(job=job, number=n, kind="line", text="said") for n in range(1, lines + 1))
    job.observations.create(node="a", raw={})
    return job


def test_old_logs_and_samples_go_but_never_a_baseline_or_a_result(db):
    cluster = Cluster.objects.create(name="lab")
    baseline, old = ended(cluster, "validate", 900), ended(cluster, "validate", 800, pruning.BATCH_EVENTS * 2 + 1)
    last, serving = ended(cluster, "validate", 700), ended(cluster, "launch", 600)
    stopped, recent = ended(cluster, "launch", 91), ended(cluster, "apply", 89)
    Baseline.objects.create(cluster=cluster, job=baseline, at=baseline.ended_at, snapshot={})
    Record.objects.create(job=old, snapshot={}, speeds=[1])
    cluster.deployments.create(job=serving, state="ready")
    cluster.deployments.create(job=stopped, state="stopped")

    assert [pruning.prune(days) for days in (0, 90, 90)] == [0, 2, 0]
    for job in (baseline, last, serving, recent):
        assert (job.events.count(), job.observations.count()) == (3, 1)
    for job in (old, stopped):
        job.refresh_from_db()
        assert list(job.events.values_list("number", "kind")) == [(1, "line"), (2, "end")]
        assert job.results == [{"check": "x"}] and not job.observations.exists()
    assert Record.objects.get().speeds == [1] and Baseline.objects.get().job == baseline


@pytest.mark.parametrize("text", ["-1", "90d", "1e3", "99999"])
def test_a_mistyped_age_is_refused_rather_than_guessed(monkeypatch, text):
    monkeypatch.setenv("PATCHBAY_KEEP_DAYS", text)
    with pytest.raises(Problem, match="PATCHBAY_KEEP_DAYS"):
        pruning.keep_days()
