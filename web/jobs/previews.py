"""Shared view code for the pages that preview a change and apply it: repairs, PFC and switches.

Each such page's template extends `jobs/preview.html`.
"""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from tasks.jobs.previewed import ApplyKind
from tasks.monitoring.status.cluster_status import ClusterStatus
from web.core.views import Action, Context, cluster_action, go
from web.jobs.forms import job_params, start_job
from web.jobs.kind_pages import KindPages

Change = type[ApplyKind[Any, Any]]


class ChangePages(KindPages):
    """Links the page of a change that did not go through to its preview, which is at `route`."""

    def __init__(self, route: str) -> None:
        self.route = route

    def job_context(self, status: ClusterStatus, job: Job) -> Context:
        number = failed_preview_id(job)
        return (
            {"preview_page": reverse(self.route, args=[status.cluster, number])} if number else {}
        )


def failed_preview_id(job: Job) -> int:
    """Return the id of the preview that this job failed to apply, or 0."""
    if job.is_active or job.state == Job.State.PASSED:
        return 0
    return max(job.params.get("preview") or 0, 0)


def start_view(change: Change, route: str) -> Action:
    """Return the view that starts a preview of this change, and opens its page at `route`."""

    @cluster_action
    def start(request: HttpRequest, cluster: Cluster) -> HttpResponse:
        params = job_params(change.previewed_by.kind, request.POST)
        return go(request, route, cluster, start_job(request, cluster, params).pk)

    return start


def find(change: Change, cluster: Cluster, pk: int) -> Job:
    return get_object_or_404(cluster.jobs, pk=pk, kind=change.previewed_by.kind)


def context(change: Change, preview: Job, has_changes: object) -> Context:
    """Return the page's context. Its `stage` is `made`, `ready` or `again`."""
    made = change.last_try(preview)
    job = made or preview
    stage = "again"
    if job.state == Job.State.PASSED and made:
        stage = "made"
    elif job.state == Job.State.PASSED and has_changes:
        stage = "ready"
    return {"preview": preview, "made": made, "job": job, "stage": stage}
