"""The Grow or rewire page, which reuses the set-up wizard's steps."""

from django.http import HttpRequest

from cluster.network.layouts import layouts_for
from cluster.network.switches.port_capacity import room_for
from cluster.nodes.host_lists import MAX_NODES
from cluster.results import Problem
from cluster.validation import cable_marks
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network import growth
from web.core.forms import whole_number
from web.core.views import Context, cluster_page


@cluster_page("network/growth/index.html")
def index(request: HttpRequest, status: ClusterStatus) -> Context:
    cluster = status.cluster
    size = len(status.wiring.nodes)
    # The address names the size to reach, so that it means the same once the new units are added.
    wanted = whole_number(request.GET.get("size", "").strip(), max_digits=5)
    if wanted is None:
        is_set_up = all(step.done for step in status.steps[:4])
        wanted = min(size + is_set_up, MAX_NODES)
    wanted = max(wanted, size, 1)
    faults = []
    try:
        change = growth.forecast(cluster, wanted - size, request.GET.get("layout", ""))
    except Problem as problem:
        faults = [problem.result]
        wanted = min(wanted, MAX_NODES)
        change = growth.forecast(cluster, wanted - size, "")
    seen = cluster.seen_wiring() or status.wiring
    marks = {
        cable: cable_marks.Mark("plugged" if cable in seen.cables else "planned")
        for cable in change.wanted.cables
    }
    recorded = status.wiring == change.wanted
    applied = (
        recorded
        and status.steps[3].done
        and all(fate.word == "stays" for fate in change.address_changes)
    )
    return {
        "change": change,
        "faults": faults,
        "room": room_for(change.wanted, cluster.switching()) if change.moves else [],
        "size": wanted,
        "sizes": range(max(size, 1), MAX_NODES + 1),
        "layouts": layouts_for(wanted),
        "marks": marks,
        "address_changes": [address.to_json() for address in change.address_changes],
        "recorded": recorded,
        "applied": applied,
        "validated": applied and status.steps[4].done,
    }
