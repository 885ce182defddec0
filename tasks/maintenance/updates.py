"""Queries about waiting and finished updates, and the results that update jobs share."""

from collections.abc import Collection

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE
from cluster.results import Result
from cluster.text import listed
from tasks.jobs.output import JobOutput

ENDED = (Job.State.PASSED, Job.State.FAILED, Job.State.ERRORED)


def updated_since(job: Job) -> set[str]:
    """Return the nodes that later jobs have updated."""
    later = job.cluster.jobs.filter(kind__in=("update", "recover"), pk__gt=job.pk).order_by()
    return set().union(*filter(None, later.values_list("output__updated", flat=True)))


def last_offers_job(cluster: Cluster) -> Job | None:
    """Return the last search for updates, unless a node has been updated since."""
    job = cluster.jobs.filter(kind="offers", state__in=ENDED, output__has_key="offers").first()
    return job if job and not updated_since(job) else None


def last_update(cluster: Cluster) -> Job | None:
    """Return the last update, or the recovery that finished it."""
    job = cluster.jobs.filter(kind="update").first()
    while job:
        finished_by = JobOutput.model_validate(job.output).finished_by
        successor = cluster.jobs.filter(pk=finished_by or 0).first()
        if successor is None:
            break
        job = successor
    return job


def effect_on_models(
    cluster: Cluster, nodes: Collection[str], action: str = "the update"
) -> list[Result]:
    """Return what an action on these nodes will do to each model that runs there."""
    results = []
    for model in cluster.deployments.filter(state__in=LIVE).select_related("source").order_by("pk"):
        if not model.is_on_any(nodes):
            continue
        own = tuple(model.nodes)
        stops = f"{model} will be stopped for {action}"
        if not model.why_no_relaunch():
            summary = f"{stops}, then brought back on {listed(own)} with the same address and key."
            results.append(Result("update.models", "info", own, summary))
        else:
            summary = f"{stops} and cannot be brought back. {model.why_no_relaunch()}"
            fix = (
                "Start it again afterwards."
                if model.adopted or model.is_job
                else "Launch a recipe anew afterwards."
            )
            results.append(Result("update.models", "warn", own, summary, fix))
    return results


def still_to_update(nodes: list[str]) -> Result:
    summary = f"Still to update: {listed(nodes)}."
    return Result("update.left", "info", tuple(nodes), summary, "Update again to go on.")


def not_measured(nodes: list[str], on_purpose: bool) -> Result:
    """Return the result for updated nodes whose links were not measured."""
    summary = (
        f"The bandwidth of {listed(nodes)} was not measured after the update, which may have slowed"
        " a link."
    )
    fix = "Validate with bandwidth. That needs perftest, and no model running at either end."
    return Result(
        "update.bandwidth", "skip" if on_purpose else "unknown", tuple(nodes), summary, fix
    )
