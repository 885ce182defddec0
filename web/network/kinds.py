"""Customises the forms and job pages for the jobs that change the network or the switches."""

from itertools import product

from django.http import HttpRequest, HttpResponse, QueryDict

from cluster.models.jobs import Job, last_job
from cluster.models.nodes import Cluster
from cluster.network.wiring import HALVES, PORTS, End
from cluster.text import tidy
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network import applied_plans
from tasks.network.kinds.apply import Apply, Preview
from tasks.network.kinds.lossless import Lossless
from tasks.network.kinds.switch_apply import SwitchApply
from web.core.forms import based_on
from web.core.views import Context, go
from web.jobs.kind_pages import KindPages
from web.jobs.previews import ChangePages, failed_preview_id


class PlanForm(KindPages):
    def read_form(self, form: QueryDict, values: Context) -> Context:
        """Add an edited plan. Each address comes in a field named like `address:spark1:0:A`."""
        if values.get("source") != "edited":
            return values
        rows = []
        for node, port, side in product(form.getlist("plan_node"), PORTS, HALVES):
            address = tidy(form.get(f"address:{End(node, port).key}:{side}", "")).strip()
            if address:
                rows.append({"node": node, "port": port, "half": side, "address": address})
        plan = {"origin": "edited", "mtu": form.get("mtu", ""), "addresses": rows}
        return values | {"plan": plan}


class PreviewPages(PlanForm):
    def check_start(self, request: HttpRequest, cluster: Cluster, params: Preview) -> None:
        if params.source == "edited":
            applied_plans.require_plan_unchanged(cluster, based_on(request))

    def show_started(self, request: HttpRequest, job: Job) -> HttpResponse:
        return go(request, "step", job.cluster, "network")


class ApplyPages(PlanForm):
    def job_context(self, status: ClusterStatus, job: Job) -> Context:
        """Offer the preview again, if it became outdated before it could be applied."""
        preview = last_job(status.cluster, Preview.kind, pk=failed_preview_id(job))
        return (
            {"outdated": preview} if preview and status.network.expired_unapplied(preview) else {}
        )


PAGES = {
    Preview.kind: PreviewPages(),
    Apply.kind: ApplyPages(),
    Lossless.kind: ChangePages("lossless"),
    SwitchApply.kind: ChangePages("switch-change"),
}
