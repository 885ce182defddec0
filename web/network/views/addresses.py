"""The Network page: the current address plan, and those before it."""

from django.http import HttpRequest

from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network import applied_plans
from web.core.views import Context, cluster_page, paged


@cluster_page("network/index.html")
def index(request: HttpRequest, status: ClusterStatus) -> Context:
    history = paged(request, applied_plans.history(status.cluster))
    nodes = status.wiring.nodes
    return {
        "current": status.network.applied,
        "undoable": applied_plans.undoable(status.cluster),
        "history": history,
        "plans": [
            (row, row.as_plan().among(nodes), [name for name in row.changed_nodes if name in nodes])
            for row in history
        ],
    }
