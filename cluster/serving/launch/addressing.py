"""What a recipe asks of the fabric's addresses: met, or explained."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from cluster.recipes.fields import TransportOptions
from cluster.results import Result
from cluster.serving.transports.base import Fabric
from cluster.text import listed

CHECK = "launch.addressing"


def findings(options: TransportOptions, fabric: Fabric) -> Iterator[Result]:
    nodes = fabric.group.nodes
    if len(nodes) == 1:
        return
    if options.halves == "one":
        summary = (
            "The recipe is made for one address a port, so its ranks are given one half of each. "
            "The other half keeps its address, for validation and other recipes."
        )
        yield Result(CHECK, "info", nodes, summary)
    halves = (half for node in nodes for end in fabric.group.ends_on(node) for half in end.halves)
    if options.halves == "both" and (
        idle := [half for half in halves if half not in fabric.usable]
    ):
        summary = f"The recipe needs both halves of every port, but {listed(idle)} cannot be used."
        at = tuple(dict.fromkeys(half.node for half in idle))
        yield Result(
            CHECK, "fail", at, summary, "Apply the network plan, then validate.", repair="apply"
        )
    if options.subnets:
        yield _within(IPv4Network(options.subnets), fabric)


def _within(wanted: IPv4Network, fabric: Fabric) -> Result:
    outside = [
        (half, address)
        for half, address in sorted(fabric.usable.items())
        if address.ip not in wanted
    ]
    if not outside:
        return Result(
            CHECK,
            "pass",
            fabric.group.nodes,
            f"The fabric's addresses are in {wanted}, as the recipe needs.",
        )
    half, address = outside[0]
    summary = (
        f"The recipe needs the fabric's addresses to be in {wanted}, but {half} has {address}."
    )
    fix = (
        f"Plan the network within {wanted}, in the set-up or with `patchbay apply CLUSTER --within"
        f" {wanted}`."
    )
    return Result(
        CHECK, "fail", tuple(dict.fromkeys(half.node for half, _ in outside)), summary, fix
    )
