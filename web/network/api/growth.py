"""What growing or rewiring a cluster takes. The `enrol`, `discover` and `apply` jobs carry it out."""

from django.http import HttpRequest
from ninja import Router

from tasks.network import growth
from web.core.api import lookup
from web.core.api.shapes import Json

router = Router(tags=["clusters"])


@router.get("/clusters/{cluster}/growth")
def forecast_growth(request: HttpRequest, cluster: str, more: int = 0, layout: str = "") -> Json:
    """The plugs to move and what becomes of each address, with `more` nodes and this layout."""
    return growth.forecast(lookup.cluster(request, cluster), more, layout).to_json()
