"""The Repairs and Updates pages. Repairing, looking for updates and installing them are jobs."""

from django.http import HttpRequest

from cluster.validation.checks.repairs import SETTINGS
from tasks.maintenance.kinds.repair import Repair
from tasks.maintenance.overview import updates_overview
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.validation import acceptances
from web.core.views import Context, cluster_page, paged
from web.jobs import previews

preview_repair = previews.start_view(Repair, "repair")


@cluster_page("maintenance/repairs/index.html")
def repairs(request: HttpRequest, status: ClusterStatus) -> Context:
    return {
        "repairable": [result for result in status.results if result.repair in SETTINGS],
        "acceptances": paged(request, acceptances.active_first(status.cluster)),
    }


@cluster_page("maintenance/repairs/detail.html")
def repair(request: HttpRequest, status: ClusterStatus, pk: int) -> Context:
    shown = previews.find(Repair, status.cluster, pk)
    context = previews.context(Repair, shown, Repair.output_of(shown).needed_on)
    return context | {"setting": SETTINGS[shown.params["setting"]]}


@cluster_page("maintenance/updates/index.html")
def waiting_updates(request: HttpRequest, status: ClusterStatus) -> Context:
    return updates_overview(status.cluster)
