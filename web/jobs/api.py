"""Starting jobs, reading them and following their events."""

import time
from typing import Any

from django.db.models import Q
from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from cluster import access
from cluster.models.jobs import Event, Job, in_any_of
from tasks.health import monitor
from tasks.jobs import dispatch, registry
from tasks.network import applied_plans
from tasks.validation.history import protected_runs
from web.core import downloads
from web.core.api import answers, lookup, shapes
from web.core.api.paging import Page
from web.core.api.shapes import Body, Json
from web.jobs import joblog

router = Router(tags=["jobs"])

POLL_SECONDS = 0.025  # as often as a job stores a batch; unlike the bell, a look cannot be lost
QUIET_POLL_SECONDS = 0.25  # a job may be quiet for minutes


class NewJob(Body):
    cluster: str
    kind: str = Field(description="One of the kinds of job.", examples=["validate"])
    params: dict[str, Any] = Field({}, description="Those that its kind takes.")
    secrets: dict[str, str] = Field(
        {}, description="Kept encrypted until the job ends, and never shown."
    )
    override: str = Field(
        "", description="An admin's reason for going ahead on nodes that others hold."
    )
    based_on: str | None = Field(
        None, description="The `version` of the address plan that an edited one began from."
    )


class JobFilter(Page):
    cluster: str = ""
    kind: str = ""
    state: Job.State | None = None
    before: int | None = Field(None, description="Only jobs with a lower id.")


class Cursor(BaseModel):
    after: int = Field(0, ge=0, description="The number of the last event seen.")
    wait: float = Field(0, ge=0, le=30, description="Seconds to wait if there is nothing new.")


@router.post("/jobs", response={201: answers.Job})
def start_job(request: HttpRequest, body: NewJob) -> Status[Json]:
    """Whatever touches a node is a job. Read its events until `ended`, then get it for its verdict."""
    cluster, params = (
        lookup.cluster(request, body.cluster),
        registry.read_params(body.kind, body.params),
    )
    applied_plans.require_plan_unchanged(cluster, body.based_on)
    job = dispatch.start(request.user, cluster, params, body.secrets, body.override)
    return Status(201, shapes.job(job, request.user))


@router.get("/jobs", response=answers.list_of("jobs", answers.JobSummary))
def list_jobs(request: HttpRequest, only: Query[JobFilter]) -> Json:
    """Newest first."""
    where = (
        Q(cluster=lookup.cluster(request, only.cluster))
        if only.cluster
        else in_any_of(access.clusters_of(request.user))
    )
    wanted = {"kind": only.kind or None, "state": only.state, "pk__lt": only.before}
    rows = Job.objects.filter(
        where, **{name: value for name, value in wanted.items() if value is not None}
    )
    return only.of("jobs", shapes.summarised(rows), shapes.job_summary)


@router.get("/job-kinds", response=answers.list_of("kinds", answers.JobKind, paged=False))
def list_job_kinds(request: HttpRequest) -> Json:
    """Each with the parameters that it takes."""
    access.require(request.user, "viewer")
    return {
        "kinds": [
            {
                "kind": kind,
                "label": params.label,
                "role": params.role,
                "params": params.model_json_schema(),
            }
            for kind, params in registry.kinds().items()
        ]
    }


@router.get("/jobs/{job}", response=answers.Job)
def get_job(request: HttpRequest, job: int) -> Json:
    return shapes.job(lookup.job(request, job), request.user)


@router.delete("/jobs/{job}", response={204: None})
def delete_job(request: HttpRequest, job: int) -> None:
    protected_runs.delete_job(request.user, lookup.job(request, job))


@router.post("/jobs/{job}/cancel", response=answers.Job)
def cancel_job(request: HttpRequest, job: int) -> Json:
    dispatch.cancel(request.user, lookup.job(request, job))
    return get_job(request, job)


@router.get("/jobs/{job}/log")
def download_log(request: HttpRequest, job: int) -> StreamingHttpResponse:
    """All of its events so far, as plain text."""
    return downloads.job_log(lookup.job(request, job))


@router.get("/jobs/{job}/events", response=answers.Events)
def list_events(request: HttpRequest, job: int, cursor: Query[Cursor]) -> Json:
    """`ended` says that no event follows these."""
    row = lookup.job(request, job)
    began, patience = time.monotonic(), cursor.wait if row.is_active else 0
    while (
        not (events := joblog.after(row.pk, cursor.after))
        and (waited := time.monotonic() - began) < patience
    ):
        time.sleep(min(POLL_SECONDS + waited / 10, QUIET_POLL_SECONDS))
    if (
        not events and patience and (fault := monitor.failed_write())
    ):  # the job's end may never be stored
        raise fault
    return {
        "events": events,
        "cursor": events[-1]["number"] if events else cursor.after,
        "ended": events[-1]["kind"] == Event.Kind.END if events else not row.is_active,
    }


@router.get("/jobs/{job}/earlier", response=answers.EarlierEvents)
def list_earlier_events(request: HttpRequest, job: int, search: Query[joblog.Search]) -> Json:
    """Searches a log from its end. Steps and results are given whatever their text."""
    return joblog.earlier(lookup.job(request, job).pk, search)
