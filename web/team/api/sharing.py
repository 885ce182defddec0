"""The API for reservations, notes, who is running what, and the audit log."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest, HttpResponseBase
from ninja import Query, Router, Schema, Status
from pydantic import Field

from cluster.export import FORMATS
from cluster.models import team
from tasks.notifications import notices
from tasks.team import audit_search, current_work, notes, reservations
from tasks.team.people import tokens
from web.core.api import lookup
from web.core.api.paging import Page
from web.core.api.schemas import BasedOn, Body, Json, Name, NullIfEmpty, Override, list_of
from web.core.downloads import streamed
from web.jobs.schemas import JobSummary
from web.serving.schemas import DeploymentSummary

router = Router(tags=["team"])


class Reservation(Schema):
    id: int
    cluster: Name
    holder: Name
    nodes: list[str] = Field(validation_alias="node_names")
    until: datetime
    note: str
    created_at: datetime


class Note(Schema):
    subject: str
    text: str
    version: str
    saved_by: NullIfEmpty
    saved_at: datetime | None

    @staticmethod
    def resolve_version(note: team.Note) -> str:
        return notes.version_of(note.text)

    @staticmethod
    def resolve_saved_by(note: team.Note) -> str:
        return note.saved_by if note.text else ""

    @staticmethod
    def resolve_saved_at(note: team.Note) -> datetime | None:
        return note.saved_at if note.text else None


class Notice(Schema):
    id: int
    text: str
    created_at: datetime


class Activity(Schema):
    jobs: list[JobSummary]
    deployments: list[DeploymentSummary]
    reservations: list[Reservation]
    notices: list[Notice]


class NewReservation(Body):
    until: str = Field(
        description="A span such as 2h, or a time such as 18:00 or 2026-03-01T09:00:00Z."
    )
    nodes: list[str] = Field([], max_length=64, description="All, if none is named.")
    note: str = ""
    zone: str = Field("UTC", description="For a time that names no offset.")
    override: Override = ""


class NoteEdit(Body):
    text: str = Field(description="Empty removes the note.")
    based_on: BasedOn = None


class AuditSearch(audit_search.Search):
    cluster: str = ""


class AuditPage(AuditSearch, Page):
    pass


class AuditExport(AuditSearch):
    format: Literal["csv", "json"] = "csv"


@router.get("/activity", response=Activity)
def get_activity(request: HttpRequest, cluster: str = "") -> Json:
    """List the jobs under way, the running models, the reservations, and your notices."""
    if cluster:
        work = current_work.on([lookup.cluster(request, cluster)])
    else:
        work = current_work.seen_by(request.user)
    return work._asdict() | {"notices": notices.of(request.user)}


@router.delete("/me/notices/{notice}", response={204: None})
def dismiss_notice(request: HttpRequest, notice: int) -> None:
    """Dismiss a notice, such as that an admin overrode your reservation."""
    lookup.numbered(notices.of(tokens.require_own_account(request.user)), "notice", notice).delete()


@router.get("/clusters/{cluster}/reservations", response=list_of("reservations", Reservation))
def list_reservations(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """List the current reservations. The audit log has the earlier ones."""
    rows = current_work.reserved([lookup.cluster(request, cluster)])
    return page.of("reservations", rows, by="pk")


@router.post("/clusters/{cluster}/reservations", response={201: Reservation})
def reserve_nodes(request: HttpRequest, cluster: str, body: NewReservation) -> Status[object]:
    """Reserve nodes. Those that you hold already get the new time and note."""
    row = lookup.cluster(request, cluster)
    made = reservations.reserve(
        request.user, row, body.nodes, body.until, body.note, body.zone, body.override
    )
    return Status(201, made)


@router.delete("/clusters/{cluster}/reservations/{reservation}", response={204: None})
def release_reservation(
    request: HttpRequest, cluster: str, reservation: int, override: str = ""
) -> None:
    """Release a reservation. Somebody else's needs an admin, with a reason in `override`."""
    rows = lookup.cluster(request, cluster).reservations.all()
    reservations.release(request.user, lookup.numbered(rows, "reservation", reservation), override)


@router.get("/clusters/{cluster}/notes", response=list_of("notes", Note))
def list_notes(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """List the notes on a cluster's nodes and cables."""
    return page.of("notes", lookup.cluster(request, cluster).notes.all(), by="subject")


@router.get("/clusters/{cluster}/notes/{subject}", response=Note)
def get_note(request: HttpRequest, cluster: str, subject: str) -> team.Note:
    """Get the note on a node, or on the cable in a port such as `spark1:0`."""
    row = lookup.cluster(request, cluster)
    return notes.note_on(row, notes.subject_named(row, subject))


@router.put("/clusters/{cluster}/notes/{subject}", response=Note)
def write_note(request: HttpRequest, cluster: str, subject: str, body: NoteEdit) -> team.Note:
    """Write, replace or remove the note on a node or cable."""
    row = lookup.cluster(request, cluster)
    return notes.write(request.user, row, subject, body.text, body.based_on)


@router.get("/audit")
def list_audit_entries(request: HttpRequest, only: Query[AuditPage]) -> Json:
    """List the audit log of the clusters that you may see, newest first."""
    cluster = lookup.cluster(request, only.cluster) if only.cluster else None
    return only.of(
        "entries", audit_search.find(request.user, only, cluster), convert=audit_search.to_json
    )


@router.get("/audit/export")
def export_audit_entries(request: HttpRequest, only: Query[AuditExport]) -> HttpResponseBase:
    """Download all matching entries as one CSV or JSON file."""
    cluster = lookup.cluster(request, only.cluster) if only.cluster else None
    pieces = audit_search.export(audit_search.find(request.user, only, cluster), only.format)
    return streamed(f"{cluster or 'patchbay'}-audit.{only.format}", FORMATS[only.format], pieces)
