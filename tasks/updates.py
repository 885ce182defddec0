"""What is known of the updates that wait for a cluster."""

from cluster.models import Cluster, Job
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


def still_to_update(nodes: list[str]) -> Result:
    return Result("update.left", "info", tuple(nodes), f"Still to update: {listed(nodes)}.", "Update again to go on.")
