"""The API for starting, reading and cancelling jobs, and for following their events."""

import time
from typing import Any

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from cluster import access
from cluster.models.jobs import Event, Job
from tasks.health import monitor
from tasks.jobs import dispatch, registry
from tasks.jobs.log import reader
from tasks.network import applied_plans
from tasks.team import current_work
from tasks.validation.history import job_deletion
from web.core.api import lookup
from web.core.api.paging import Page
from web.core.api.schemas import Body, Json, Override, list_of
from web.jobs import schemas
from web.jobs.downloads import log_file

router = Router(tags=["jobs"])

POLL_SECONDS = 0.01
QUIET_POLL_SECONDS = 0.25  # a job may be quiet for minutes


class NewJob(Body):
    cluster: str
    kind: str = Field(description="One of the kinds of job.", examples=["validate"])
    params: dict[str, Any] = Field({}, description="Those that its kind takes.")
    secrets: dict[str, str] = Field(
        {}, description="Kept encrypted until the job ends, and never shown."
    )
    override: Override = ""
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
    collect: float = Field(
        0, ge=0, le=30, description="Seconds of `wait` to spend in any case, unless the job ends."
    )


@router.post("/jobs", response={201: schemas.Job})
def start_job(request: HttpRequest, body: NewJob) -> Status[Job]:
    """Start a job. Read its events until `ended`, then get it for its verdict."""
    cluster = lookup.cluster(request, body.cluster)
    params = registry.read_params(body.kind, body.params)
    applied_plans.require_plan_unchanged(cluster, body.based_on)
    job = dispatch.start(request.user, cluster, params, body.secrets, body.override)
    return Status(201, job)


@router.get("/jobs", response=list_of("jobs", schemas.JobSummary))
def list_jobs(request: HttpRequest, only: Query[JobFilter]) -> Json:
    """List jobs, newest first."""
    cluster = lookup.cluster(request, only.cluster) if only.cluster else None
    rows = current_work.listed_jobs(request.user, cluster, only.kind, only.state, only.before)
    return only.of("jobs", rows)


@router.get("/job-kinds", response=list_of("kinds", schemas.JobKind, paged=False))
def list_job_kinds(request: HttpRequest) -> Json:
    """List the kinds of job, each with the parameters that it takes."""
    access.require(request.user, "viewer")
    return {"kinds": list(registry.kinds().values())}


@router.get("/jobs/{job}", response=schemas.Job)
def get_job(request: HttpRequest, job: int) -> Job:
    return lookup.job(request, job)


@router.delete("/jobs/{job}", response={204: None})
def delete_job(request: HttpRequest, job: int) -> None:
    job_deletion.delete_job(request.user, lookup.job(request, job))


@router.post("/jobs/{job}/cancel", response=schemas.Job)
def cancel_job(request: HttpRequest, job: int, may_override: bool = True) -> Job:
    """Cancel a job. With `may_override=false`, even an admin spares others' loading models."""
    dispatch.cancel(request.user, lookup.job(request, job), may_override)
    return get_job(request, job)


@router.get("/jobs/{job}/log")
def download_log(request: HttpRequest, job: int) -> StreamingHttpResponse:
    """Download all of a job's events so far, as plain text."""
    return log_file(lookup.job(request, job))


@router.get("/jobs/{job}/events", response=schemas.Events)
def list_events(request: HttpRequest, job: int, cursor: Query[Cursor]) -> Json:
    """List the events after a cursor, waiting for one if asked to."""
    row = lookup.job(request, job)
    patience = cursor.wait if row.is_active else 0
    if patience:
        _await_events(row.pk, cursor)
    events = reader.after(row.pk, cursor.after)
    fault = monitor.failed_write() if patience and not events else None
    if fault:  # the job's end may never be stored
        raise fault
    return {
        "events": events,
        "cursor": events[-1]["number"] if events else cursor.after,
        "ended": events[-1]["kind"] == Event.Kind.END if events else not row.is_active,
    }


def _await_events(job_id: int, cursor: Cursor) -> None:
    """Return once there are enough new events to answer with, or the wait is over."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < cursor.wait:
        number, has_ended = reader.last(job_id)
        enough = reader.BATCH if waited < cursor.collect else 1
        if has_ended or number - cursor.after >= enough:
            return
        quiet = max(0, waited - cursor.collect)
        time.sleep(min(POLL_SECONDS + quiet / 10, QUIET_POLL_SECONDS))


@router.get("/jobs/{job}/earlier", response=schemas.EarlierEvents)
def list_earlier_events(request: HttpRequest, job: int, search: Query[reader.Search]) -> Json:
    """Search a log from its end. Steps and results are given whatever their text."""
    return reader.earlier(lookup.job(request, job).pk, search)
