"""The answer to a POST that fails the CSRF check. Django finds the 403, 404 and 500 templates by itself."""

from django.http import HttpRequest, HttpResponse

from cluster.results import Problem
from web.views.common import refuse


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    if not request.is_secure() and request.headers.get("Origin", "").startswith("https://"):
        summary = "The form came from another site, or through a reverse proxy that the panel does not know of."
        fix = "If the proxy is yours, set PATCHBAY_PUBLIC_URL to the address in your browser and restart the panel."
        return refuse(request, Problem("form.origin", summary, fix), 403)
    summary = "The form was out of date, or came from another site."
    return refuse(request, Problem("form.stale", summary, "Reload the page and try again."), 403)
