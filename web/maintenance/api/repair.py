"""Accepting warnings. Repairs are jobs, of the kinds `repair_preview` and `repair`."""

from django.http import HttpRequest
from ninja import Query, Router, Status
from pydantic import Field

from cluster.models.validation import Acceptance
from tasks.validation import acceptances
from web.core.api import answers, lookup
from web.core.api.paging import LongPage
from web.core.api.shapes import Body, Json

router = Router(tags=["acceptances"])


class NewAcceptance(Body):
    finding: str = Field(
        description="A warning's `key`, or its `check` if only one warning has that."
    )
    reason: str


def _shape(row: Acceptance) -> Json:
    names = ("id", "key", "summary", "reason", "state", "accepted_by", "accepted_at", "ended_at")
    return {name: getattr(row, name) for name in names} | {"revoked_by": row.revoked_by or None}


@router.get(
    "/clusters/{cluster}/acceptances", response=answers.list_of("acceptances", answers.Acceptance)
)
def list_acceptances(request: HttpRequest, cluster: str, page: Query[LongPage]) -> Json:
    """Newest first, with those that were revoked or have lapsed."""
    return page.of("acceptances", lookup.cluster(request, cluster).acceptances.all(), _shape)


@router.post("/clusters/{cluster}/acceptances", response={201: answers.Acceptance})
def accept_warning(request: HttpRequest, cluster: str, body: NewAcceptance) -> Status[Json]:
    made = acceptances.accept(
        request.user, lookup.cluster(request, cluster), body.finding, body.reason
    )
    return Status(201, _shape(made))


@router.post("/clusters/{cluster}/acceptances/{acceptance}/revoke", response=answers.Acceptance)
def revoke_acceptance(request: HttpRequest, cluster: str, acceptance: int) -> Json:
    row = lookup.numbered(
        lookup.cluster(request, cluster).acceptances.all(), "acceptance", acceptance
    )
    acceptances.revoke(request.user, row)
    return _shape(row)
