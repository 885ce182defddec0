"""Pings across the 200G network, to test its links and routes."""

from collections.abc import Sequence

from cluster.network.plan import Plan
from cluster.network.probing import packet_path, probes
from cluster.network.probing.probes import Path
from cluster.network.wiring import Wiring
from cluster.nodes.facts.network import arp
from cluster.nodes.facts.node import Facts
from cluster.nodes.facts.raw import NOT_INSTALLED, Output, Raw, Request
from cluster.results import Problem, Result
from cluster.validation.checks.network.routes import transit_faults
from tasks.jobs.run import Run
from tasks.nodes.observe import NOTHING_MORE, read_network
from tasks.remote.node import Remote

ECHO_SECONDS = 0.5


def send(
    remote: Remote, paths: Sequence[Path], also: Request = NOTHING_MORE, root: bool = False
) -> Raw:
    """Send a full-size ping on each of the node's paths. Where it is lost, try both sizes."""
    own = [path for path in paths if path.near.node == remote.name]
    raw = _echo(remote, own) if root else remote.gather(_request(own, [True]))
    lost = [path for path in own if not raw.commands[path.name(True)].ok]
    rest = _request(lost, [False, True]) | also
    # The ARP table now shows whether a LAN port has received these pings' requests.
    return raw | remote.gather(rest | arp.TABLE_REQUEST) if own or rest.commands else raw


def _echo(remote: Remote, paths: Sequence[Path]) -> Raw:
    """Ping from the agent, which saves a process for each path. A switch has many paths.

    A path counts as lost only once `ping` itself has tried it too.
    """
    calls = [(str(path.source), str(path.target), path.mtu) for path in paths]
    answered = remote.call("echo", True, calls=calls, timeout=ECHO_SECONDS)
    results = zip(paths, answered, strict=True)
    return Raw(commands={path.name(True): Output(int(not ok)) for path, ok in results})


def _request(paths: Sequence[Path], full_sizes: list[bool]) -> Request:
    return Request(
        commands={path.name(full): path.ping(full) for path in paths for full in full_sizes}
    )


def silent_links(run: Run, wiring: Wiring, facts: Facts) -> list[Result]:
    """Return a fault for each link that loses small or full-size frames, on any half or way."""
    paths = probes.paths(wiring, facts)

    def ping(remote: Remote) -> set[str]:
        outputs = send(remote, paths).commands
        if any(output.code == NOT_INSTALLED for output in outputs.values()):
            fix = f"On {remote.name}, run: sudo apt install iputils-ping"
            raise Problem(
                "node.tools", f"ping is not installed on {remote.name}.", fix, [remote.name]
            )
        return {name for name, output in outputs.items() if output.ok}

    answered = run.each("", ping, facts)
    faults: dict[frozenset[object], Result] = {}
    for near, far in probes.pairs_of_halves(wiring):
        path = probes.path_between(facts, near, far)
        if path and path.name(True) in answered[near.node]:
            continue
        if not path or path.name(False) not in answered[near.node]:
            check = "ping.plain"
            summary = f"{near} gets no answer from {far}."
            fix = "Check that cable, then find the cables again."
        else:
            check = "ping.jumbo"
            summary = f"Frames of {path.mtu} bytes do not pass from {near} to {far}."
            fix = (
                "Allow frames of 9216 bytes on the switch's ports (l2mtu on a MikroTik),"
                " or set the address plan's MTU to 1500."
            )
        result = Result(
            check, "fail", (near.node, far.node), summary, fix, ends=(near.end.key, far.end.key)
        )
        faults.setdefault(frozenset((near.end, far.end)), result)
    return list(faults.values())


def silent_routes(run: Run, plan: Plan, facts: Facts) -> list[Result]:
    """Return a fault wherever a node gets no answer from an address that the plan routes to."""
    trips = packet_path.planned_trips(plan)

    def ping(remote: Remote) -> list[packet_path.Trip]:
        own = {str(trip.target): trip for trip in trips if trip.near == remote.name}
        request = Request(commands={target: [*probes.PING, target] for target in own})
        outputs = remote.gather(request).commands
        return [own[target] for target, output in outputs.items() if not output.ok]

    # Without its route, a ping would leave by the default one.
    lost = [trip for trip in trips if packet_path.follow(facts, trip.near, trip.target).stuck_at]
    if not lost:
        by_node = run.each("", ping, {trip.near for trip in trips})
        lost = [trip for own in by_node.values() for trip in own]
    return transit_faults(run.each("", read_network, facts), lost) if lost else []
