"""For supervisors and start-up scripts."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from tasks import liveness


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    if liveness.jobs_can_run():
        return HttpResponse("ok\n", content_type="text/plain")
    return HttpResponse("no worker is ready\n", content_type="text/plain", status=503)
