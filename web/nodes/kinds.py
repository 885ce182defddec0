"""Customises the form and the job page for the job that adds nodes."""

from django.http import QueryDict

from cluster.models.jobs import Job
from cluster.results import Problem
from tasks.nodes.kinds.enrol import Enrol
from web.core.views import Context
from web.jobs.kind_pages import KindPages


class EnrolPages(KindPages):
    def read_form(self, form: QueryDict, values: Context) -> Context:
        """Add the hosts that were found and ticked to those that were typed."""
        typed = values.get("hosts", "")
        ticked = [host for host in form.getlist("found") if host not in typed.split()]
        hosts = "\n".join([typed, *ticked]).strip()
        if not hosts:
            fix = "Type each unit's name or address, one per line."
            raise Problem("node.hosts", "No unit was given.", fix)
        return values | {"hosts": hosts}

    def status_of(self, job: Job) -> tuple[str, str]:
        if job.state == Job.State.ERRORED and Enrol.output_of(job).untrusted:
            return "info", "Asked about host keys"  # as every first attempt does
        return super().status_of(job)


PAGES = {Enrol.kind: EnrolPages()}
