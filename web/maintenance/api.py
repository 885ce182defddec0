"""The API for waiting updates. Looking for them, updating, rebooting and repairing are jobs."""

from django.http import HttpRequest
from ninja import Field, Router, Schema

from tasks.maintenance import updates
from tasks.maintenance.kinds.offers import Offers
from web.core.api import lookup
from web.core.api.schemas import Json
from web.jobs.schemas import JobSummary

router = Router(tags=["maintenance"])


class Updates(Schema):
    offers: list[Json] | None = Field(
        description="Null until an `offers` job has run, and again after an update."
    )
    last_look: JobSummary | None
    last_update: JobSummary | None


@router.get("/clusters/{cluster}/updates", response=Updates)
def get_updates(request: HttpRequest, cluster: str) -> Json:
    row = lookup.cluster(request, cluster)
    look = updates.last_offers_job(row)
    return {
        "offers": look and Offers.output_of(look).offers,
        "last_look": look,
        "last_update": updates.last_update(row),
    }
