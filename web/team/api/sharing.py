"""Reservations, notes, who is running what, and the audit log."""

from typing import Literal

from django.http import HttpRequest, HttpResponseBase
from ninja import Query, Router, Status
from pydantic import Field

from cluster.models.team import Note, Reservation
from cluster.team.audit_file import FORMATS
from tasks.jobs import claims
from tasks.notifications import notices
from tasks.team import audit_search, current_work, notes, reservations
from web.core.api import lookup, shapes
from web.core.api.paging import Page
from web.core.api.shapes import Body, Json, Override, fields_of
from web.core.downloads import streamed
from web.team import tokens

router = Router(tags=["sharing"])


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
    based_on: str | None = Field(
        None, description="The `version` that was read. If it has changed, the answer is 409."
    )


class AuditSearch(audit_search.Search):
    cluster: str = ""


class AuditPage(AuditSearch, Page):
    pass


class AuditExport(AuditSearch):
    format: Literal["csv", "json"] = "csv"


def _reservation(row: Reservation) -> Json:
    who = {
        "id": row.pk,
        "cluster": row.cluster.name,
        "holder": row.holder.username,
        "nodes": row.node_names,
    }
    return who | {"until": row.until, "note": row.note, "created_at": row.created_at}


def _note(row: Note) -> Json:
    saved = (
        {"saved_by": row.saved_by, "saved_at": row.saved_at}
        if row.text
        else {"saved_by": None, "saved_at": None}
    )
    return {
        "subject": row.subject,
        "text": row.text,
        "version": notes.version_of(row.text),
        **saved,
    }


@router.get("/activity")
def get_activity(request: HttpRequest, cluster: str = "") -> Json:
    """The jobs under way, the running models and the reservations, each with its person; and your notices."""
    found = (
        current_work.on([lookup.cluster(request, cluster)])
        if cluster
        else current_work.seen_by(request.user)
    )
    return {
        "jobs": [shapes.job_summary(job) for job in found.jobs],
        "deployments": [
            {
                "id": one.pk,
                "cluster": one.cluster.name,
                "recipe": one.recipe,
                "nodes": one.nodes,
                "state": one.condition,
            }
            | {"owner": one.owner and one.owner.username}
            for one in found.deployments
        ],
        "reservations": list(map(_reservation, found.reservations)),
        "notices": [fields_of(one, "id", "text", "created_at") for one in notices.of(request.user)],
    }


@router.delete("/me/notices/{notice}", response={204: None})
def dismiss_notice(request: HttpRequest, notice: int) -> None:
    """`GET /activity` lists them. One tells you that an admin overrode your reservation."""
    lookup.numbered(notices.of(tokens.require_own_account(request.user)), "notice", notice).delete()


@router.get("/clusters/{cluster}/reservations")
def list_reservations(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """Those in force. The audit log has the earlier ones."""
    rows = claims.reservations_now().filter(cluster=lookup.cluster(request, cluster))
    return page.of("reservations", rows, _reservation, by="pk")


@router.post("/clusters/{cluster}/reservations", response={201: Json})
def reserve_nodes(request: HttpRequest, cluster: str, body: NewReservation) -> Status[Json]:
    """Reserving nodes that you hold already gives them the new time and note."""
    row = lookup.cluster(request, cluster)
    made = reservations.reserve(
        request.user, row, body.nodes, body.until, body.note, body.zone, body.override
    )
    return Status(201, _reservation(made))


@router.delete("/clusters/{cluster}/reservations/{reservation}", response={204: None})
def release_reservation(
    request: HttpRequest, cluster: str, reservation: int, override: str = ""
) -> None:
    """Somebody else's needs an admin, with a reason in `override`."""
    rows = lookup.cluster(request, cluster).reservations.all()
    reservations.release(request.user, lookup.numbered(rows, "reservation", reservation), override)


@router.get("/clusters/{cluster}/notes")
def list_notes(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """The notes on its nodes and cables."""
    return page.of("notes", lookup.cluster(request, cluster).notes.all(), _note, by="subject")


@router.get("/clusters/{cluster}/notes/{subject}")
def get_note(request: HttpRequest, cluster: str, subject: str) -> Json:
    """The subject is a node, or either port of a cable, such as `spark1:0`."""
    row = lookup.cluster(request, cluster)
    subject = notes.subject_named(row, subject)
    return _note(row.notes.filter(subject=subject).first() or Note(subject=subject))


@router.put("/clusters/{cluster}/notes/{subject}")
def write_note(request: HttpRequest, cluster: str, subject: str, body: NoteEdit) -> Json:
    """Writes, replaces or removes the note on a node or cable."""
    return _note(
        notes.write(
            request.user, lookup.cluster(request, cluster), subject, body.text, body.based_on
        )
    )


@router.get("/audit")
def list_audit_entries(request: HttpRequest, only: Query[AuditPage]) -> Json:
    """Newest first, of the clusters that you may see."""
    cluster = lookup.cluster(request, only.cluster) if only.cluster else None
    return only.of("entries", audit_search.find(request.user, only, cluster), audit_search.to_json)


@router.get("/audit/export")
def export_audit_entries(request: HttpRequest, only: Query[AuditExport]) -> HttpResponseBase:
    """All that match, as one CSV or JSON file."""
    cluster = lookup.cluster(request, only.cluster) if only.cluster else None
    pieces = audit_search.export(audit_search.find(request.user, only, cluster), only.format)
    return streamed(f"{cluster or 'patchbay'}-audit.{only.format}", FORMATS[only.format], pieces)
