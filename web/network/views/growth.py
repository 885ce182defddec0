"""The guide to a larger cluster, or another layout. Its steps are the wizard's, and so is its state."""

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from cluster.network.layouts import layouts_for
from cluster.network.switches.port_capacity import room_for
from cluster.nodes.host_lists import MAX_NODES
from cluster.results import Problem
from tasks.network import growth
from web.core.views import cluster_named, cluster_page, page
from web.monitoring.cluster_status import ClusterStatus
from web.network.picture import marks


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster_status = ClusterStatus(cluster_named(request, name))
    size = len(cluster_status.wiring.nodes)
    # The address names the size to reach, so that it still means the same once the new units are members.
    goal = request.GET.get("size", "").strip()
    finished = all(step.done for step in cluster_status.steps[:4])
    wanted = int(goal) if goal.isdecimal() and len(goal) < 6 else min(size + finished, MAX_NODES)
    wanted, faults = max(wanted, size, 1), []
    try:
        change = growth.forecast(
            cluster_status.cluster, wanted - size, request.GET.get("layout", "")
        )
    except Problem as problem:
        wanted, faults = min(wanted, MAX_NODES), [problem.result]
        change = growth.forecast(cluster_status.cluster, wanted - size, "")
    seen = cluster_status.cluster.seen_wiring() or cluster_status.wiring
    stay = {cable: marks.Mark("plugged") for cable in change.wanted.cables if cable in seen.cables}
    recorded = cluster_status.wiring == change.wanted
    applied = (
        recorded
        and cluster_status.steps[3].done
        and all(fate.word == "stays" for fate in change.fates)
    )
    return cluster_page(
        request,
        "network/growth/index.html",
        cluster_status,
        change=change,
        faults=faults,
        room=room_for(change.wanted, cluster_status.cluster.switching()) if change.moves else [],
        size=wanted,
        sizes=range(max(size, 1), MAX_NODES + 1),
        layouts=layouts_for(wanted),
        marks=marks.planned(change.wanted) | stay,
        fates=[fate.to_json() for fate in change.fates],
        recorded=recorded,
        applied=applied,
        validated=applied and cluster_status.steps[4].done,
    )


of_cluster: list[URLPattern] = [path("grow", index, name="growth")]
of_panel: list[URLPattern] = []
