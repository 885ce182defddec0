"""Template tags for the picture of a cluster, its cables and its address plan."""

from collections.abc import Collection, Mapping
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from cluster import text
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.network.plan import Plan
from cluster.network.wiring import Cable, End, Wiring
from cluster.validation.cable_marks import Mark
from tasks import edits
from tasks.network import applied_plans
from tasks.network.kinds.apply import Preview
from web.core.tags import hidden_inputs
from web.network import geometry

register = template.Library()

PLAN_ORIGINS = {
    "automatic": "Chosen by Patchbay",
    "nvidia-ring": "NVIDIA's ring addresses",
    "adopted": "Kept from the nodes",
    "edited": "Edited by hand",
}


@register.filter
def plan_origin(origin: str) -> str:
    return PLAN_ORIGINS.get(origin, origin)


@register.simple_tag
def plan_fields(plan: Plan, wiring: Wiring) -> SafeString:
    """Return the hidden fields that ask for this plan's addresses on today's cables."""
    cabled = {half: address for half, address in plan.addresses.items() if half.end in wiring.ends}
    return hidden_inputs(
        [
            ("source", "edited"),
            ("mtu", plan.mtu),
            *(("plan_node", node) for node in wiring.nodes),
            *((f"address:{half.end.key}:{half.side}", address) for half, address in cabled.items()),
        ]
    )


@register.simple_tag
def preview_fields(preview: Job, wiring: Wiring) -> SafeString:
    """Return the hidden fields that ask again for what a passed preview was asked for."""
    if preview.params.get("source") == "edited":
        return plan_fields(Plan.from_json(Preview.output_of(preview).plan), wiring)
    return hidden_inputs([(name, preview.params.get(name, "")) for name in ("source", "within")])


@register.filter
def plan_rows(plan: Plan | None, wiring: Wiring) -> list[dict[str, Any]]:
    """Return a row for each port that has a cable or an address."""
    addresses = plan.addresses if plan else {}
    rows = []
    for end in dict.fromkeys([*wiring.ends, *(half.end for half in addresses)]):
        cable = wiring.cable_at(end)
        halves = {half: addresses.get(half, "") for half in end.halves}
        rows.append({"end": end, "leads_to": cable and far_end(cable, end), "halves": halves})
    return rows


@register.filter
def far_end(cable: Cable, near: End) -> str:
    no_node = str(cable.socket or "the switch") if cable.switch else "something unknown"
    return next((str(end) for end in cable.ends if end != near), no_node)


@register.filter
def shape(wiring: Wiring) -> str:
    """Describe the wiring in a few words."""
    count = len(wiring.nodes)
    if not count:
        return "No nodes"
    if not wiring.cables and wiring.layout != "single":
        return f"{count} nodes, no cables"
    switches = f"{wiring.switch_count} switches" if wiring.switch_count > 1 else "a switch"
    names = {
        "single": "One node",
        "pair": "Pair",
        "ring": f"Ring of {count}",
        "switch": f"{count} nodes on {switches}",
    }
    return names.get(wiring.layout, f"{count} nodes, {text.counted(len(wiring.cables), 'cable')}")


@register.simple_tag
def rect(box: geometry.Box) -> SafeString:
    return format_html('x="{}" y="{}" width="{}" height="{}"', *box)


@register.inclusion_tag("network/picture.html")
def picture(
    cluster: Cluster,
    wiring: Wiring,
    marks: Mapping[Cable, Mark],
    link_cables: bool = True,
    away: Collection[str] = (),
) -> dict[str, Any]:
    drawing = geometry.draw(wiring)
    states = {end: mark.state for cable, mark in marks.items() for end in cable.ends}

    def ports_of(unit: geometry.Unit) -> list[tuple[int, geometry.Box, str]]:
        return [
            (port, box, states.get(End(unit.name, port), "")) for port, box in unit.cages.items()
        ]

    return {
        "cluster": cluster,
        "drawing": drawing,
        "link_cables": link_cables,
        "away": away,
        "routes": [(route, marks[route.cable]) for route in drawing.routes],
        "units": [(unit, ports_of(unit)) for unit in drawing.units],
    }


@register.filter
def plan_version(cluster: Cluster) -> str:
    return edits.version(applied_plans.plan_values(cluster))
