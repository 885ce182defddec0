"""Checks that traffic between nodes takes the 200G network, and arrives."""

from collections import defaultdict
from collections.abc import Iterator

from cluster.network.addresses import lan, uplinks
from cluster.network.probing.fault_location import culprits
from cluster.network.probing.probes import Path
from cluster.network.wiring import End, nodes_of
from cluster.nodes.facts.network import arp, firewall
from cluster.nodes.facts.network.ip import Route, route_to
from cluster.nodes.facts.network.nic import GID_SLOTS
from cluster.nodes.facts.raw import NOT_INSTALLED
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import TRAFFIC, check, finding, needs_apply
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.network.lan import OTHER_SUBNETS
from cluster.validation.checks.sources import GUIDE, OWN, OWNERS, github

BLOCKED_TRUNK = (
    "If only traffic between two switches is hit, their loop protection (RSTP) has likely blocked"
    " the link that joins them: raise the path cost of one switch's LAN uplink."
)


def has_paths(evidence: Evidence) -> bool:
    return bool(evidence.probes.paths)


@check(
    "route.default",
    "No default route leads into the 200G network.",
    "Downloads, updates and DNS may be sent to another node, which does not forward them.",
    rule=(
        "Fails when the preferred default route leads to another node."
        " Warns of a spare one, to a node or to the LAN's router,"
        " and of a preferred one whose gateway is not in the ARP table. Any other is a note."
    ),
    source=GUIDE,
)
def default_route(evidence: Evidence) -> Iterator[Result]:
    for end in evidence.ports:
        node = evidence.facts[end.node]
        names = [function.name for function in evidence.linked(end).values()]
        defaults = [route for route in node.routes if route.is_default and route.table == "main"]
        own = [route for route in defaults if route.device in names]
        if not own:
            continue
        route = min(own, key=lambda route: route.metric)
        peer = next(
            (name for name, other in evidence.facts.items() if other.holder_of(route.via)), None
        )
        gateway = f"{peer} ({route.via})" if peer else route.via or "no gateway"
        summary = (
            f"{end.node}'s default route leads over the 200G network,"
            f" by {route.device} to {gateway}."
        )
        is_preferred = route.metric == min(other.metric for other in defaults)
        if lan.is_spare(node, route):
            yield needs_apply(
                "warn", [end], f"{end} has a second default route to the LAN's router, {route.via}."
            )
        elif peer and len(defaults) > 1:
            yield needs_apply("fail" if is_preferred else "warn", [end], summary)
        elif is_preferred and len(defaults) > len(own) and not arp.has_resolved(node.raw, route):
            yield needs_apply("warn", [end], f"{summary} That gateway has not been seen to answer.")
        else:  # the owner may mean it to be the way out
            yield finding("info", [end], summary)


def misrouted_paths(evidence: Evidence) -> dict[tuple[str, Route | None], list[Path]]:
    """Return the paths that do not leave by their own port, by node and the route they take."""
    misrouted: dict[tuple[str, Route | None], list[Path]] = defaultdict(list)
    for path in evidence.probes.paths:
        route = route_to(evidence.facts[path.near.node].routes, path.target)
        own = [function.name for function in evidence.linked(path.near.end).values()]
        if not route or route.device not in own:
            misrouted[path.near.node, route].append(path)
    return misrouted


@check(
    "route.peers",
    "Traffic for each node is routed over the cable that leads to it.",
    "Linux takes the most specific route, even if its interface has no link.",
    (*TRAFFIC, "route.transit"),
    has_paths,
    rule=(
        "Fails when the best route to another node's address does not leave by the"
        " port that is cabled to it."
    ),
    source=GUIDE,
)
def peer_routes(evidence: Evidence) -> Iterator[Result]:
    for (node, route), paths in misrouted_paths(evidence).items():
        ends = [path.near.end for path in paths]
        peers = listed(f"{path.far.node} ({path.target})" for path in paths)
        if not route or route.is_default:
            yield needs_apply(
                "fail", ends, f"{node} has no route over the 200G network to {peers}."
            )
        elif uplinks.is_needed(evidence.facts[node], route, evidence.facts):
            summary = (
                f"On {node},"
                f" the network {route.to} of {route.device} takes the 200G traffic for {peers}."
            )
            yield finding(
                "fail", ends, summary, f"{OTHER_SUBNETS} Leave that route as it is.", "apply"
            )
        else:
            summary = (
                f"A stale route on {node}, {route.to} on {route.device or 'nothing'},"
                f" takes the traffic for {peers}."
            )
            device = f" dev {route.device}" if route.device else ""
            fix = (
                f"On {node}, run `sudo ip route del {route.to}{device}`,"
                " and remove what sets it up."
            )
            yield finding("fail", ends, summary, fix, "stale-route")


@check(
    "gid.present",
    "Every address can be used for RDMA: it has its RoCE v2 GID.",
    "A GID is the address by which RDMA connects."
    " Its index may differ between nodes, so Patchbay never fixes it.",
    ("bandwidth", "latency"),
    rule=(
        "Fails for an address of a cabled half that is in none of its device's first"
        f" {GID_SLOTS} slots as RoCE v2."
    ),
    source=f"{github('MiaAI-Lab/Qwen3.8-Flash-Next-Dual-DGX-Sparks', 30)}; {OWNERS}",
)
def gids(evidence: Evidence) -> Iterator[Result]:
    for end in evidence.ports:
        halves = evidence.linked(end).values()
        unlisted = [(f, a.ip) for f in halves for a in f.interface.routable if a.ip not in f.gids]
        lacking = [f"{address} on {f.rdma}" for f, address in unlisted if f.gids_read]
        if lacking:
            summary = f"{end} has no RDMA address (RoCE v2 GID) for {listed(lacking)}."
            yield finding(
                "fail", [end], summary, f"Reboot {end.node} with its cables in.", "reboot"
            )
        elif unlisted:
            devices = listed(dict.fromkeys(f.rdma for f, _ in unlisted))
            yield finding(
                "unknown", [end], f"The GID table of {devices}, on {end}, could not be read."
            )


def _unanswered(
    evidence: Evidence, full_size: bool
) -> Iterator[tuple[tuple[End, ...], list[Path]]]:
    """Yield the ports or cables that account for the failed pings, with those pings."""
    paths = evidence.probes.paths
    if full_size:  # where nothing arrives, size is not the cause
        paths = [path for path in paths if not path.is_silent(evidence.facts)]
    failed = [path for path in paths if path.is_silent(evidence.facts, full_size)]
    tested = {path.ends for path in paths}
    for ends in culprits(evidence.wiring, tested, {p.ends for p in failed}, whole_nodes=False):
        yield ends, [path for path in failed if path.ends & set(ends)]


@check(
    "ping.plain",
    "Every half answers a ping from each node that it is linked to.",
    "Nothing else can work across this link.",
    (*TRAFFIC, "route.transit"),
    has_paths,
    rule=(
        "Where a full-size ping is lost,"
        " fails when five small ones in a second all go unanswered too."
    ),
    source=OWN,
)
def plain(evidence: Evidence) -> Iterator[Result]:
    for name, node in evidence.facts.items():
        if any(
            key.startswith("ping ") and out.code == NOT_INSTALLED
            for key, out in node.raw.commands.items()
        ):
            fix = f"On {name}, run: sudo apt install iputils-ping"
            yield finding("unknown", [name], f"ping is not installed on {name}.", fix)
    for ends, (path, *more) in _unanswered(evidence, full_size=False):
        summary = f"{path.near} gets no answer from {path.far} ({path.target})"
        filtering = [
            name for name in nodes_of(ends) if firewall.inbound_filter(evidence.facts[name].raw)
        ]
        fix = (
            f"Look for a firewall on {listed(filtering or nodes_of(ends))},"
            " and allow the 200G network's subnets in it."
        )
        yield finding(
            "fail", ends, summary + (f", and {len(more)} more pings fail." if more else "."), fix
        )


@check(
    "ping.jumbo",
    "Full-size packets (jumbo frames) cross every link.",
    "Small packets pass and connections open, and then RDMA moves nothing.",
    ("bandwidth", "latency"),
    lambda evidence: any(path.is_answered(evidence.facts) for path in evidence.probes.paths),
    rule="Fails when a ping of the link's MTU, which may not be fragmented, goes unanswered.",
    source=GUIDE,
)
def jumbo(evidence: Evidence) -> Iterator[Result]:
    for ends, (path, *_) in _unanswered(evidence, full_size=True):
        summary = (
            f"The path at {listed(ends)} drops jumbo frames, although its ends have MTU {path.mtu}."
        )
        fix = (
            "Something between the ends has a smaller MTU."
            " Reseat or replace the cable, or apply a network plan with MTU 1500."
        )
        if any(map(evidence.on_switch, ends)):
            fix = (
                "Raise the MTU of the switch port (on a MikroTik,"
                " l2mtu is the largest frame that a port lets through: set l2mtu=9216 mtu=9000)."
            )
            fix += f" {BLOCKED_TRUNK}" if ends[2:] else ""
        yield finding("fail", ends, summary, fix)
