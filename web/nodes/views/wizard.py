"""The six set-up steps, from bare cables to a served model. The wizard stores nothing itself."""

from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from cluster.network import ports
from cluster.network.wiring import HALVES, Wiring
from cluster.validation import cable_marks
from tasks.monitoring.status.cluster_status import STEPS, ClusterStatus
from tasks.network import planned
from tasks.network.setup import steps
from tasks.network.setup.cabling import Cabling
from tasks.nodes.nodes_step import nodes_step
from tasks.serving.overview import launch_step
from web.core.forms import whole_number
from web.core.views import Context, cluster_named, page, render_cluster


@page
def resume(request: HttpRequest, name: str) -> HttpResponse:
    status = ClusterStatus(cluster_named(request, name), request.user)
    return redirect("step", name, status.next_step.name)


@page
def step(request: HttpRequest, name: str, step: str) -> HttpResponse:
    if step not in STEPS:
        raise Http404
    status = ClusterStatus(cluster_named(request, name), request.user)
    index = STEPS.index(step)
    context: Context = {
        "step": status.steps[index],
        "following": status.steps[index + 1 : index + 2],
    }
    steps_needed, context_of = STEP_PAGES[step]
    for earlier in status.steps[:steps_needed]:
        if not earlier.done:
            context["needed"] = earlier
            return render_cluster(request, "nodes/wizard/early.html", status, context)
    context |= context_of(status, request.GET)
    return render_cluster(request, f"nodes/wizard/{step}.html", status, context)


def _nodes(status: ClusterStatus, query: QueryDict) -> Context:
    cluster = status.cluster
    from_plan = {"typed": planned.still_to_add(cluster), "progress": planned.progress_of(cluster)}
    return from_plan | nodes_step(status.reader, cluster)


def _cables(status: ClusterStatus, query: QueryDict) -> Context:
    cabling = Cabling(status.network, query.get("layout") or None)
    wanted, drawn = cabling.wanted, cabling.drawn
    unlinked = ports.cabled_without_link(cabling.ports)
    return steps.cables_step(cabling) | {
        "cabling": cabling,
        "rewiring": "layout" in query and wanted != status.wiring,
        "progress": cabling.progress,
        "recorded": cabling.seen == status.wiring,
        "linkable": drawn == status.wiring,
        "wanted_marks": wanted and cable_marks.planned(wanted),
        "drawn_marks": drawn and cable_marks.plugged(drawn, cabling.advice, unlinked),
    }


def _network(status: ClusterStatus, query: QueryDict) -> Context:
    context = steps.network_step(status.network)
    wiring = status.wiring
    return context | {
        "draft": _plan_form(wiring, context["draft"]),
        "ring_of_three": wiring.layout == "ring" and len(wiring.nodes) == 3,
    }


def _plan_form(wiring: Wiring, plan: Context) -> Context:
    """Return the values of the form that edits a plan. `plan` may be anything that was sent."""
    given = plan["addresses"] if isinstance(plan.get("addresses"), list) else []
    addresses = {
        tuple(str(row.get(key)) for key in ("node", "port", "half")): row.get("address")
        for row in given
        if isinstance(row, dict)
    }
    rows = []
    for end in wiring.ends:
        halves = {side: addresses.get((end.node, str(end.port), side)) or "" for side in HALVES}
        rows.append({"end": end, "halves": halves})
    return {"mtu": plan.get("mtu"), "rows": rows}


def _apply(status: ClusterStatus, query: QueryDict) -> Context:
    return steps.apply_step(status.network, whole_number(query.get("preview", "")))


def _validate(status: ClusterStatus, query: QueryDict) -> Context:
    should_measure = status.wiring.ends and not status.running
    return {"job": status.latest("validate"), "should_measure": should_measure}


def _launch(status: ClusterStatus, query: QueryDict) -> Context:
    return launch_step(status.reader, status.cluster, query.get("recipe", ""))


# For each step: how many of the first steps it needs done, and its page's context.
# A network that was made by hand may be validated as it is.
STEP_PAGES = {
    "nodes": (0, _nodes),
    "cables": (1, _cables),
    "network": (2, _network),
    "apply": (2, _apply),
    "validate": (1, _validate),
    "launch": (1, _launch),
}
