"""What is known of the updates that wait for a cluster."""

from collections.abc import Collection

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE
from cluster.results import Result
from cluster.text import listed

ENDED = (Job.State.PASSED, Job.State.FAILED, Job.State.ERRORED)


def last_look(cluster: Cluster) -> Job | None:
    """None once an update has finished any node since."""
    job = cluster.jobs.filter(kind="offers", state__in=ENDED, output__has_key="offers").first()
    if job is None:
        return None
    later = cluster.jobs.filter(kind__in=("update", "recover"), pk__gt=job.pk).order_by()
    return None if any(later.values_list("output__updated", flat=True)) else job


def last_update(cluster: Cluster) -> Job | None:
    """Or the job that finished it, if the panel went down meanwhile."""
    job = cluster.jobs.filter(kind="update").first()
    while job and (successor := cluster.jobs.filter(pk=job.output.get("finished_by", 0)).first()):
        job = successor
    return job


def effect_on_models(
    cluster: Cluster, nodes: Collection[str], act: str = "the update"
) -> list[Result]:
    """Return what `act` on these nodes will do to each model that runs there."""
    results = []
    for one in cluster.deployments.filter(state__in=LIVE).select_related("source").order_by("pk"):
        if set(one.nodes) & set(nodes):
            at, stops = tuple(one.nodes), f"{one} will be stopped for {act}"
            if hasattr(one, "source"):
                summary = (
                    f"{stops}, then brought back on {listed(at)} with the same address and key."
                )
                results.append(Result("update.models", "info", at, summary))
            else:
                summary = (
                    f"{stops} and cannot be brought back: the recipe that it ran from is no longer"
                    " stored."
                )
                results.append(
                    Result("update.models", "warn", at, summary, "Launch a recipe anew afterwards.")
                )
    return results


def still_to_update(nodes: list[str]) -> Result:
    return Result(
        "update.left",
        "info",
        tuple(nodes),
        f"Still to update: {listed(nodes)}.",
        "Update again to go on.",
    )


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
