"""Checks what a recipe asks of the 200G network's addresses."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from cluster.recipes.fields import TransportOptions
from cluster.results import Result
from cluster.serving.transports.base import APPLY_FIX, Fabric
from cluster.text import listed

CHECK = "launch.addressing"


def findings(options: TransportOptions, fabric: Fabric) -> Iterator[Result]:
    nodes = fabric.group.nodes
    if len(nodes) == 1:
        return
    if options.halves == "one":
        summary = (
            "The recipe is made for one address a port, so the model uses one half of each."
            " The other half keeps its address, for validation and other recipes."
        )
        yield Result(CHECK, "info", nodes, summary)
    halves = (half for node in nodes for end in fabric.group.ends_on(node) for half in end.halves)
    idle = [half for half in halves if half not in fabric.usable]
    if options.halves == "both" and idle:
        summary = f"The recipe needs both halves of every port, but {listed(idle)} cannot be used."
        at = tuple(dict.fromkeys(half.node for half in idle))
        yield Result(CHECK, "fail", at, summary, APPLY_FIX, repair="apply")
    if options.subnets:
        yield _within(IPv4Network(options.subnets), fabric)


def _within(wanted: IPv4Network, fabric: Fabric) -> Result:
    outside = sorted(half for half, address in fabric.usable.items() if address.ip not in wanted)
    if not outside:
        summary = f"The 200G network's addresses are in {wanted}, as the recipe needs."
        return Result(CHECK, "pass", fabric.group.nodes, summary)
    summary = (
        f"The recipe needs the 200G network's addresses to be in {wanted},"
        f" but {outside[0]} has {fabric.usable[outside[0]]}."
    )
    fix = f"Plan the addresses within {wanted} on the Set-up page, and apply that plan."
    return Result(CHECK, "fail", tuple(dict.fromkeys(half.node for half in outside)), summary, fix)
