"""Starting, following and cancelling jobs."""

from typing import Any

from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseBadRequest,
    JsonResponse,
    StreamingHttpResponse,
)
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_safe
from django_htmx.http import trigger_client_event
from pydantic import ValidationError

from cluster import access
from cluster.models.jobs import Job, in_any_of
from tasks.jobs import dispatch
from tasks.network import applied_plans
from tasks.network.kinds.apply import Preview
from tasks.validation.history import protected_runs
from web.core import downloads, forms
from web.core.views import (
    action,
    based_on,
    cluster_named,
    cluster_page,
    go,
    page,
    paged,
    person,
    start_job,
    stay,
)
from web.jobs import joblog
from web.monitoring.cluster_status import ClusterStatus
from web.serving.views.deployments import launched_by

PREVIEW_PAGES = {
    "repair": "repair",
    "lossless": "lossless",
    "switch_apply": "switch-change",
}  # by kind of job


def _job(request: HttpRequest, pk: int) -> Job:
    job = get_object_or_404(Job.objects.select_related("cluster", "started_by"), pk=pk)
    access.require(person(request), "viewer", job.cluster)
    return job


@page
def index(request: HttpRequest, name: str = "") -> HttpResponse:
    jobs = Job.objects.select_related("cluster", "started_by").defer("results", "output")
    if name:
        cluster = cluster_named(request, name)
        rows = paged(request, jobs.filter(cluster=cluster))
        return cluster_page(request, "jobs/of_cluster.html", ClusterStatus(cluster), jobs=rows)
    rows = paged(request, jobs.filter(in_any_of(access.clusters_of(person(request)))))
    return render(request, "jobs/index.html", {"jobs": rows})


@page
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    job = _job(request, pk)
    cluster_status = ClusterStatus(job.cluster)
    context = _preview_behind(cluster_status, job) | launched_by(request, cluster_status, job)
    return cluster_page(request, "jobs/detail.html", cluster_status, job=job, **context)


def _preview_behind(cluster_status: ClusterStatus, job: Job) -> dict[str, Any]:
    """Return what the page of a change that did not go through needs to offer its preview again."""
    if job.is_active or job.state == Job.State.PASSED or not (pk := job.params.get("preview")):
        return {}
    route = PREVIEW_PAGES.get(job.kind)
    if route:
        return {"preview_page": reverse(route, args=[job.cluster.name, pk])} if pk > 0 else {}
    preview = job.cluster.jobs.filter(kind=Preview.kind, pk=pk).first()
    return {"outdated": preview} if preview and cluster_status.was_overtaken(preview) else {}


@require_safe
def log(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    return downloads.job_log(_job(request, pk))


@page
def earlier(request: HttpRequest, pk: int) -> HttpResponse:
    """For the log's script, which is sent only the end of a long log."""
    job = _job(request, pk)
    try:
        return JsonResponse(
            joblog.earlier(job.pk, joblog.Search.model_validate(request.GET.dict()))
        )
    except ValidationError as error:
        fault = error.errors()[0]
        return HttpResponseBadRequest(
            f"{fault['loc'][0]}: {fault['msg']}.", content_type="text/plain"
        )


@action
def start(request: HttpRequest, name: str, kind: str) -> HttpResponse:
    """Every button that touches a node. With `show`, the page that shows the job opens."""
    cluster, params = cluster_named(request, name), forms.job_params(kind, request.POST)
    if isinstance(params, Preview) and params.source == "edited":
        applied_plans.require_plan_unchanged(cluster, based_on(request))
    job = start_job(request, cluster, params)
    if "show" in request.POST:
        return (
            go(request, "step", name, "network")
            if kind == Preview.kind
            else go(request, "job", job.pk)
        )
    return trigger_client_event(stay(request, "job", job.pk), "started", {"job": job.pk})


@action
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    dispatch.cancel(person(request), _job(request, pk))
    return stay(request, "job", pk)


@action
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    job = _job(request, pk)
    protected_runs.delete_job(person(request), job)
    return go(request, "cluster-jobs", job.cluster.name, say=f"Job {pk} is deleted.")
