"""The pages that list, start, follow and cancel jobs."""

from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseBadRequest,
    JsonResponse,
    StreamingHttpResponse,
)
from django.shortcuts import get_object_or_404, render
from django_htmx.http import trigger_client_event
from pydantic import ValidationError

from cluster import field_errors
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from tasks.jobs import dispatch
from tasks.jobs.log import reader
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.team import current_work
from tasks.validation.history import job_deletion
from web.core.views import (
    Context,
    action,
    cluster_action,
    cluster_page,
    go,
    page,
    paged,
    render_cluster,
    stay,
)
from web.jobs.downloads import log_file
from web.jobs.forms import job_params, start_job
from web.jobs.kind_pages import pages_of


def _job(request: HttpRequest, pk: int) -> Job:
    return get_object_or_404(current_work.visible_jobs(request.user), pk=pk)


@page
def index(request: HttpRequest) -> HttpResponse:
    jobs = current_work.listed_jobs(request.user)
    return render(request, "jobs/index.html", {"jobs": paged(request, jobs)})


@cluster_page("jobs/of_cluster.html")
def of_cluster(request: HttpRequest, status: ClusterStatus) -> Context:
    return {"jobs": paged(request, current_work.listed_jobs(request.user, status.cluster))}


@page
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    job = _job(request, pk)
    status = ClusterStatus(job.cluster)
    context = {"job": job} | pages_of(job.kind).job_context(status, job)
    return render_cluster(request, "jobs/detail.html", status, context)


@page
def log(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    return log_file(_job(request, pk))


@page
def earlier(request: HttpRequest, pk: int) -> HttpResponse:
    """Answer the log's script, which was sent only the end of a long log."""
    job = _job(request, pk)
    try:
        search = reader.Search.model_validate(request.GET.dict())
    except ValidationError as error:
        summary = field_errors.describe(error.errors())
        return HttpResponseBadRequest(summary, content_type="text/plain; charset=utf-8")
    return JsonResponse(reader.earlier(job.pk, search))


@cluster_action
def start(request: HttpRequest, cluster: Cluster, kind: str) -> HttpResponse:
    """Start a job of any kind. If the form has the field `show`, open the page that shows it."""
    params = job_params(kind, request.POST)
    pages = pages_of(kind)
    pages.check_start(request, cluster, params)
    job = start_job(request, cluster, params)
    if "show" in request.POST:
        return pages.show_started(request, job)
    return trigger_client_event(stay(request, "job", job.pk), "started", {"job": job.pk})


@action
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    dispatch.cancel(request.user, _job(request, pk))
    return stay(request, "job", pk)


@action
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    job = _job(request, pk)
    job_deletion.delete_job(request.user, job)
    return go(request, "cluster-jobs", job.cluster, say=f"Job {pk} is deleted.")
