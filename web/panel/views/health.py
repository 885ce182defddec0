"""Answers /healthz, for supervisors and start-up scripts."""

from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from tasks.health import database, monitor
from tasks.jobs import liveness


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    obstacle = _obstacle()
    return HttpResponse(
        f"{obstacle or 'ok'}\n", content_type="text/plain", status=503 if obstacle else 200
    )


def _obstacle() -> str:
    """Say why no job can run. Anybody may ask, so it names no path."""
    fault = monitor.fault()
    if fault:
        return fault.title
    try:
        return "" if liveness.jobs_can_run() else "no worker is ready"
    except Error as error:
        fault = database.fault_behind(error)
        return fault.title if fault else "the database does not answer"
