"""Lets a feature customise the form and the job page for one of its kinds of job.

Most kinds need nothing here. One that does gets a subclass of `KindPages`, and an entry in
`PAGES` in its feature's `web/FEATURE/kinds.py`.
"""

from functools import cache
from typing import Any, cast

from django.http import HttpRequest, HttpResponse, QueryDict

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from tasks.monitoring.status.cluster_status import ClusterStatus
from web import features
from web.core.views import Context, go

# A job that ends as `errored` was refused, or could not go on. Its findings say which.
OUTCOMES: dict[str, tuple[str, str]] = {
    Job.State.PASSED: ("pass", "Done"),
    Job.State.ERRORED: ("warn", "Not done"),
}


class KindPages:
    """The defaults, for a kind of job that has no entry."""

    def read_form(self, form: QueryDict, values: Context) -> Context:
        """Return the parameters that a form gives. `values` has its fields of the same names."""
        return values

    def check_start(self, request: HttpRequest, cluster: Cluster, params: Any) -> None:
        """Raise `Problem` if the form must not start this job."""

    def show_started(self, request: HttpRequest, job: Job) -> HttpResponse:
        """Send the browser to the page that shows a job that it has just started."""
        return go(request, "job", job.pk)

    def status_of(self, job: Job) -> tuple[str, str]:
        """Return the state whose icon shows how the job stands, and the words beside it."""
        if job.verdict == "warn":
            return "warn", "Warnings"
        return OUTCOMES.get(job.state, (job.state, job.state.title()))

    def job_context(self, status: ClusterStatus, job: Job) -> Context:
        """Return more context for the job's own page."""
        return {}


@cache
def pages_of(kind: str) -> KindPages:
    for module in features.modules("kinds"):
        if kind in module.PAGES:
            return cast(KindPages, module.PAGES[kind])
    return KindPages()
