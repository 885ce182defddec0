"""The page that previews and then makes the change to PFC and ECN on the nodes."""

from django.http import HttpRequest

from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network.kinds.lossless import Lossless
from web.core.views import Context, cluster_page
from web.jobs import previews
from web.jobs.tags import refused_for

preview = previews.start_view(Lossless, "lossless")


@cluster_page("network/lossless.html")
def change(request: HttpRequest, status: ClusterStatus, pk: int) -> Context:
    shown = previews.find(Lossless, status.cluster, pk)
    context = previews.context(Lossless, shown, Lossless.output_of(shown).needed_on)
    if refused_for(context["made"], "deployment.running"):
        context["stage"] = "ready"  # it can be forced
    return context
