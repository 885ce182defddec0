"""Stores each validation's snapshot, compares it with the baseline, and updates the baseline."""

from dataclasses import asdict
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from cluster import access, audit
from cluster.models.jobs import UNATTENDED, Job
from cluster.models.monitoring import WatcherState
from cluster.models.nodes import Cluster
from cluster.models.validation import Baseline, ValidationSnapshot
from cluster.results import Problem, verdict_of
from cluster.validation.checks.evidence import Evidence
from cluster.validation.history import snapshot
from cluster.validation.history.compare import sentences
from cluster.validation.history.snapshot import Snapshot
from cluster.validation.history.watched_facts import AWAY, WatchedFacts, parse_watched_facts
from tasks.jobs.run import Run
from tasks.validation.output import ValidateOutput


def store_snapshot(run: Run[ValidateOutput], evidence: Evidence) -> None:
    """Store the snapshot and its changes since the baseline. Call it after reporting results."""
    taken = snapshot.take(evidence.facts, evidence.wiring, evidence.seen, run.output.bandwidth)
    current = Snapshot.from_json(run.recorder.clean(taken.to_json()))
    with transaction.atomic():
        ValidationSnapshot.objects.update_or_create(
            job=run.job, defaults={"snapshot": current.to_json(), "speeds": current.speeds or None}
        )
        baseline = baseline_of(run.cluster)
        run.output.changes = sentences(baseline.as_snapshot(), current) if baseline else []
        run.output.baseline = describe(baseline) if baseline else None
        # What changed while nobody was looking must still show at the owner's next validation.
        unseen = run.output.changes and Job.objects.filter(UNATTENDED, pk=run.job.pk).exists()
        if verdict_of(run.results) == "pass" and not unseen:
            _set_baseline(run.job, current)
        _reset_watched_facts(run, evidence)


def _reset_watched_facts(run: Run, evidence: Evidence) -> None:
    """Make the watcher compare the nodes with what this validation saw, even after a restart."""
    state, _ = WatcherState.objects.select_for_update().get_or_create(cluster=run.cluster)
    signs = {}
    for name in run.nodes:
        node = evidence.facts.get(name)
        seen = parse_watched_facts(node.raw, node.identity.driver) if node else AWAY
        signs[name] = asdict(seen.after(WatchedFacts(**state.signs.get(name, {}))))
    WatcherState.objects.filter(pk=state.pk).update(
        signs=signs, signs_at=timezone.now(), reasons=[], stale_at=None
    )


def _set_baseline(job: Job, current: Snapshot, chosen_by: User | None = None) -> None:
    old = baseline_of(job.cluster)
    kept = current.succeeding(old.as_snapshot()) if old else current
    fields = {
        "job": job,
        "at": job.ended_at or timezone.now(),
        "snapshot": kept.to_json(),
        "chosen_by": chosen_by,
    }
    Baseline.objects.update_or_create(cluster=job.cluster, defaults=fields)


def baseline_of(cluster: Cluster) -> Baseline | None:
    return Baseline.objects.filter(cluster=cluster).first()


def describe(baseline: Baseline) -> dict[str, Any]:
    return {"job": baseline.job_id, "at": baseline.at.isoformat()}


def snapshot_of(cluster: Cluster, run: str) -> Snapshot:
    """Return the snapshot of `run`, which is a job's number or `baseline`."""
    run = run.strip().lower()
    if run == "baseline":
        baseline = baseline_of(cluster)
        if baseline:
            return baseline.as_snapshot()
        fix = "The first validation that passes becomes the baseline."
        raise Problem("history.baseline", f"{cluster} has no baseline yet.", fix)
    records = ValidationSnapshot.objects.filter(job__cluster=cluster)
    record = records.filter(job=int(run)).first() if run.isdecimal() and len(run) < 10 else None
    if not record:
        fix = "Give the job number of a validation that read its nodes, or “baseline”."
        raise Problem("history.run", f"{cluster} has no validation “{run[:40]}”.", fix)
    if ValidateOutput.model_validate(record.job.output).thinned:
        summary = f"What job {run} read from the nodes was removed for its age."
        raise Problem("history.run", summary, "Choose the last validation of that day.")
    return record.as_snapshot()


def choose_baseline(user: access.Person, job: Job) -> None:
    """Make a validation the baseline: for a cluster that always warns, or to go back in time."""
    access.require(user, "operator", job.cluster)
    assert isinstance(user, User)
    current = snapshot_of(job.cluster, str(job.pk))
    if job.verdict not in ("pass", "warn"):
        fix = "Choose a validation that passed, with or without warnings."
        raise Problem(
            "history.baseline", f"Job {job.pk} did not pass, so it cannot be the baseline.", fix
        )
    with transaction.atomic():
        old = baseline_of(job.cluster)
        _set_baseline(job, current, user)
        before = old and {"run": old.job_id}
        after = {"run": job.pk}
        audit.record(
            user, "baseline.choose", f"job {job.pk}", job.cluster, before=before, after=after
        )
