"""The API for accepting warnings, explaining pasted text, and exporting a validation."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Field, Query, Router, Schema, Status

from cluster import access
from cluster.validation.explain import explain
from tasks.validation import acceptances
from web.core.api import lookup
from web.core.api.paging import LongPage
from web.core.api.schemas import Body, Json, NullIfEmpty, Report, list_of
from web.validation import downloads

router = Router(tags=["validation"])


class Acceptance(Schema):
    id: int
    key: str
    summary: str
    reason: str
    state: Literal["active", "revoked", "lapsed"]
    accepted_by: str
    accepted_at: datetime
    revoked_by: NullIfEmpty
    ended_at: datetime | None


class NewAcceptance(Body):
    finding: str = Field(
        description="A warning's `key`, or its `check` if only one warning has that."
    )
    reason: str


class Paste(Body):
    text: str


@router.get("/clusters/{cluster}/acceptances", response=list_of("acceptances", Acceptance))
def list_acceptances(request: HttpRequest, cluster: str, page: Query[LongPage]) -> Json:
    """List accepted warnings, newest first, with those that were revoked or have lapsed."""
    return page.of("acceptances", lookup.cluster(request, cluster).acceptances.all())


@router.post("/clusters/{cluster}/acceptances", response={201: Acceptance})
def accept_warning(request: HttpRequest, cluster: str, body: NewAcceptance) -> Status[object]:
    row = lookup.cluster(request, cluster)
    return Status(201, acceptances.accept(request.user, row, body.finding, body.reason))


@router.post("/clusters/{cluster}/acceptances/{acceptance}/revoke", response=Acceptance)
def revoke_acceptance(request: HttpRequest, cluster: str, acceptance: int) -> object:
    rows = lookup.cluster(request, cluster).acceptances.all()
    row = lookup.numbered(rows, "acceptance", acceptance)
    acceptances.revoke(request.user, row)
    return row


@router.post("/explain", response=Report)
def explain_text(request: HttpRequest, body: Paste) -> Json:
    """Say what a tool's output or a log means. Text that is not recognised gives `error`."""
    access.require(request.user, "viewer")
    return explain(body.text).to_json()


@router.get("/clusters/{cluster}/report")
def get_report(
    request: HttpRequest,
    cluster: str,
    job: int | None = None,
    format: downloads.Format = "json",
    identify: bool = False,
    wrapped: bool = False,
) -> HttpResponse:
    """Download a validation's report. With `wrapped`, get JSON with the file in `document`."""
    row = lookup.cluster(request, cluster)
    if not wrapped:
        return downloads.report_file(row, job, format, identify)
    report, document = downloads.export(row, job, format, identify)
    return JsonResponse(report.to_json() | {"document": document})


@router.get("/clusters/{cluster}/bundle")
def get_bundle(
    request: HttpRequest, cluster: str, job: int | None = None, identify: bool = False
) -> HttpResponse:
    """Download a validation's raw, redacted facts, which `patchbay replay` judges again."""
    return downloads.bundle_file(lookup.cluster(request, cluster), job, identify)
