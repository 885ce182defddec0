"""What is on offer. Looking (`offers`), updating (`update`) and rebooting (`reboot`) are jobs."""

from django.http import HttpRequest
from ninja import Router

from tasks.maintenance import updates
from web.core.api import answers, lookup, shapes
from web.core.api.shapes import Json

router = Router(tags=["updates"])


@router.get("/clusters/{cluster}/updates", response=answers.Updates)
def get_updates(request: HttpRequest, cluster: str) -> Json:
    """`offers` is null until a job of that kind has run, and again after an update."""
    row = lookup.cluster(request, cluster)
    look, update = updates.last_look(row), updates.last_update(row)
    return {
        "offers": look and look.output["offers"],
        "last_look": look and shapes.job_summary(look),
        "last_update": update and shapes.job_summary(update),
    }
