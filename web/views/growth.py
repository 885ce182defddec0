"""The guide to a larger cluster, or another layout. Its steps are the wizard's, and so is its state."""

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from cluster.fabric.layouts import layouts_for
from cluster.hosts import MAX_NODES
from cluster.models.switches import switching_of
from cluster.results import Problem
from cluster.switches.room import room_for
from tasks import growth
from web.picture import marks
from web.standing import Standing
from web.views.common import cluster_named, cluster_page, page


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    standing = Standing(cluster_named(request, name))
    size = len(standing.wiring.nodes)
    # The address names the size to reach, so that it still means the same once the new units are members.
    goal = request.GET.get("size", "").strip()
    finished = all(step.done for step in standing.steps[:4])
    wanted = int(goal) if goal.isdecimal() and len(goal) < 6 else min(size + finished, MAX_NODES)
    wanted, faults = max(wanted, size, 1), []
    try:
        change = growth.forecast(standing.cluster, wanted - size, request.GET.get("layout", ""))
    except Problem as problem:
        wanted, faults = min(wanted, MAX_NODES), [problem.result]
        change = growth.forecast(standing.cluster, wanted - size, "")
    seen = standing.cluster.seen_wiring() or standing.wiring
    stay = {cable: marks.Mark("plugged") for cable in change.wanted.cables if cable in seen.cables}
    recorded = standing.wiring == change.wanted
    applied = (
        recorded and standing.steps[3].done and all(fate.word == "stays" for fate in change.fates)
    )
    return cluster_page(
        request,
        "growth/index.html",
        standing,
        change=change,
        faults=faults,
        room=room_for(change.wanted, switching_of(standing.cluster)) if change.moves else [],
        size=wanted,
        sizes=range(max(size, 1), MAX_NODES + 1),
        layouts=layouts_for(wanted),
        marks=marks.planned(change.wanted) | stay,
        fates=[fate.to_json() for fate in change.fates],
        recorded=recorded,
        applied=applied,
        validated=applied and standing.steps[4].done,
    )


of_cluster: list[URLPattern] = [path("grow", index, name="growth")]
of_panel: list[URLPattern] = []
