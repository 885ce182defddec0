"""Turns a stored validation into a report, or into a bundle of its raw facts."""

from contextlib import suppress
from dataclasses import replace
from importlib import metadata

from django.contrib.auth.models import User

from cluster.models.jobs import Job, last_validation
from cluster.models.nodes import Cluster, Node
from cluster.models.validation import StoredEvidence, ValidationSnapshot
from cluster.network.wiring import Wiring
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import Raw
from cluster.results import Problem
from cluster.validation.history.alert_messages import is_unread
from cluster.validation.reports import privacy
from cluster.validation.reports.bundle import files
from cluster.validation.reports.report import Report, describe
from tasks.jobs.output import Json
from tasks.validation.kinds.validate import Validate

ENDED = (Job.State.PASSED, Job.State.FAILED, Job.State.ERRORED)


def report_of(job: Job, identify: bool) -> Report:
    """Return a validation's report, without secrets. It is anonymous unless `identify` is set."""
    observations = job.observations.all()
    facts = {row.node: NodeFacts(row.node, Raw.from_json(row.raw)) for row in observations}
    report = _report(job, facts).rewritten(privacy.without_secrets)
    if identify:
        return report
    return privacy.anonymise_report(report, facts, _known_words(job.cluster))


def bundle_of(job: Job, identify: bool) -> str:
    """Return a validation's raw facts as a file. It is anonymous unless `identify` is set."""
    evidence = StoredEvidence.objects.filter(job=job).first()
    if not evidence:
        cause = "was pruned for its age" if job.pruned else "ended before it had judged any node"
        fix = "Validate the cluster again, and bundle that validation."
        raise Problem("bundle.job", f"Job {job.pk} {cause}, so it has no facts to bundle.", fix)
    bundle = privacy.bundle_without_secrets(files.read(bytes(evidence.packed)))
    if not identify:
        known = _known_words(job.cluster)
        for address, user in job.cluster.switches.values_list("address", "user"):
            known["host"].append(address)
            known["user"].append(user)
        known["cluster"].append(job.cluster.name)
        bundle = privacy.anonymise_bundle(bundle, known)
    return files.write(replace(bundle, about=_about(job, identify)))


def _about(job: Job, identify: bool) -> Json:
    about = {
        "job": job.pk,
        "at": (job.ended_at or job.created_at).isoformat(timespec="seconds"),
        "simulated": job.cluster.simulated,
        "anonymous": not identify,
    }
    with suppress(metadata.PackageNotFoundError):
        about["patchbay"] = metadata.version("gb10-patchbay")
    return about


def validation(cluster: Cluster, number: int | None) -> Job:
    """Return the finished validation with this job number, or the last one."""
    job = last_validation(cluster) if number is None else cluster.jobs.filter(pk=number).first()
    if job is None:
        cause = "has not been validated yet" if number is None else f"has no job {number}"
        summary = f"{cluster} {cause}."
        raise Problem("report.job", summary, "Validate the cluster, and report on that validation.")
    if job.kind != "validate" or job.state not in ENDED:
        summary = f"Job {job.pk} is not a validation that has run to its end."
        raise Problem("report.job", summary, "Name none, to get the last validation.")
    return job


def _report(job: Job, facts: Facts) -> Report:
    wiring = _wiring_of(job, facts)
    output = Validate.output_of(job)
    return Report(
        cluster=job.cluster.name,
        simulated=job.cluster.simulated,
        job=job.pk,
        full=bool(job.params.get("full")),
        at=job.ended_at or job.created_at,
        verdict=job.verdict,
        wiring=wiring,
        nodes={name: describe(facts[name]) if name in facts else {} for name in wiring.nodes},
        bandwidth=list(output.bandwidth),
        changes=output.changes if output.changes or output.baseline else None,
        results=job.as_results(),
    )


def _wiring_of(job: Job, facts: Facts) -> Wiring:
    """Return the cables that the job found, and known ones that it missed or could not see."""
    known = job.cluster.known_wiring()
    results = job.as_results()
    record = ValidationSnapshot.objects.filter(job=job).first()
    found = record.as_snapshot().wiring if record else known
    names = tuple(dict.fromkeys([*found.nodes, *facts]))
    cables = known.among(names).cables
    unread = [cable for cable in cables if any(is_unread(end.node, results) for end in cable.ends)]
    # With its neighbour silent, a port seems to lead nowhere.
    unsure = {end for cable in unread for end in cable.ends}
    sure = Wiring(names, tuple(c for c in found.cables if c.b or c.a not in unsure))
    faulty = {end for result in results if result.is_problem for end in result.ends}
    missed = [cable for cable in cables if cable in unread or cable.a.key in faulty]
    return Wiring(
        names, (*sure.cables, *(c for c in missed if not any(map(sure.cable_at, c.ends))))
    )


def _known_words(cluster: Cluster) -> dict[str, list[str]]:
    nodes = list(Node.objects.all())
    return {
        "host": [word for node in nodes for word in (node.name, node.address)],
        "user": [*(node.user for node in nodes), *User.objects.values_list("username", flat=True)],
        "reason": list(cluster.acceptances.values_list("reason", flat=True)),
        "cluster": list(Cluster.objects.exclude(pk=cluster.pk).values_list("name", flat=True)),
    }
