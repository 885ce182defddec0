"""A stored validation as a bundle."""

from contextlib import suppress
from dataclasses import replace
from importlib import metadata

from django.http import HttpResponse

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.validation import StoredEvidence
from cluster.results import Problem
from cluster.validation.reports import privacy
from cluster.validation.reports.bundle import files
from cluster.validation.reports.bundle.contents import Json
from web.core import downloads
from web.validation import exports


def download(cluster: Cluster, number: int | None, identify: bool) -> HttpResponse:
    """Of the last validation, unless a job's number is given."""
    job = exports.validation(cluster, number)
    stored_evidence = StoredEvidence.objects.filter(job=job).first()
    if not stored_evidence:
        cause = "was pruned for its age" if job.pruned else "ended before it had judged any node"
        fix = "Run `patchbay validate` again, and bundle that."
        raise Problem("bundle.job", f"Job {job.pk} {cause}, so it has no facts to bundle.", fix)
    bundle = privacy.bundle_without_secrets(files.read(bytes(stored_evidence.packed)))
    if not identify:
        bundle = privacy.anonymise_bundle(bundle, _known(cluster))
    text = files.write(replace(bundle, about=_about(job, identify)))
    return downloads.whole(f"patchbay-bundle-{job.pk}.json", "application/json", text)


def _known(cluster: Cluster) -> dict[str, list[str]]:
    known = exports.known_words(cluster)
    for address, user in cluster.switches.values_list("address", "user"):
        known["host"].append(address)
        known["user"].append(user)
    known["cluster"].append(cluster.name)
    return known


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
