"""For Prometheus."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from cluster import access
from web.core.api.guard import refuse_stranger


@login_not_required  # it asks for a token itself: a scraper cannot follow the way to the login page
@require_safe
def scrape(request: HttpRequest) -> HttpResponse:
    refusal = refuse_stranger(request)
    if refusal:
        return refusal
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    from web.monitoring.metrics import Metrics

    text = generate_latest(Metrics(access.clusters_of(request.user)))
    return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)
