"""Finds the cables with raw Ethernet frames, which need no IP address, and stores what it saw."""

import secrets
from concurrent.futures import ThreadPoolExecutor

from django.utils import timezone

from cluster import pubsub
from cluster.network import ports
from cluster.network.cabling import discovery
from cluster.network.wiring import End, Wiring
from cluster.nodes.facts.network import ethtool
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import NOT_INSTALLED, Request
from cluster.text import listed
from tasks.jobs.output import JobOutput
from tasks.jobs.run import Run
from tasks.network import growth
from tasks.nodes.observe import read_links
from tasks.remote.node import Remote

BRIEF_SECONDS = 0.1  # enough for expected or direct cables. Anything else gets a longer try
QUICK_SECONDS = 0.25
PATIENT_SECONDS = 1.0
TRAINING_SECONDS = 10  # a real link takes several seconds to come up


def wake_ports(run: Run, facts: Facts) -> Facts:
    """Bring up the 200G interfaces that are down, wait for their links, and return new facts.

    An interface that nothing configures may be down, and then neither end sees a link. It stays up.
    """
    down: dict[str, list[str]] = {}
    for name, node in facts.items():
        for interface in node.fabric_interfaces:
            if not interface.enabled:
                down.setdefault(name, []).append(interface.name)
    if not down:
        return facts

    def bring_up(remote: Remote) -> list[str]:
        """Return the interfaces that may hold a cable, and so are worth waiting for."""
        names = down[remote.name]
        remote.log(f"bringing up {listed(names)}")
        for name in names:
            remote.run(["ip", "link", "set", "dev", name, "up"], root=True)
        modules = Request(commands={name: ["ethtool", "-m", name] for name in names})
        answers = remote.gather(modules, root=True).commands
        return [name for name, answer in answers.items() if answer.code in (0, NOT_INSTALLED)]

    cabled = run.each("", bring_up, down)
    for _ in run.polls(TRAINING_SECONDS, 0.3):
        links = run.each("", read_links, facts)
        if all(set(names) <= set(links[node].linked_names) for node, names in cabled.items()):
            break
    return {name: node.plus(links[name].raw) for name, node in facts.items()}


def find_wiring(
    run: Run, facts: Facts, expected: Wiring | None = None, step: str = "Find cables"
) -> Wiring:
    """Return the cables among these nodes.

    An unexpected result is checked again, in case a busy node began late.
    """
    received: discovery.Received = {}
    serials: dict[End, str] = {}
    # On a switch, nodes that began late see only each other, as if on a second switch.
    for seconds in (
        BRIEF_SECONDS,
        QUICK_SECONDS,
        PATIENT_SECONDS,
        PATIENT_SECONDS * len(facts) / 4,
    ):
        _listen(run, facts, seconds, step, received, serials)
        groups = discovery.connected_groups(facts, received)
        wiring = discovery.wiring_from(tuple(run.nodes), groups, serials)
        alone = seconds == QUICK_SECONDS and any(len(group) == 1 for group in groups)
        split = len(groups) > 1 and wiring.switch_cables
        doubtful = seconds == BRIEF_SECONDS and not all(
            _is_one_cable(group, serials) for group in groups
        )
        if wiring == expected or not (doubtful or alone or split):
            break
    return wiring


def _is_one_cable(group: list[End], serials: dict[End, str]) -> bool:
    """Return whether these are two ports whose cable has the same serial number at both ends."""
    found = {serials.get(end, "") for end in group}
    return len(group) == 2 and len(found) == 1 and "" not in found


def new_token() -> str:
    """Return a mark for one search's frames, since another cluster may share the switch."""
    return f"patchbay {secrets.token_hex(8)}"


def exchange_frames(
    remote: Remote, node: NodeFacts, token: str, seconds: float
) -> dict[str, list[str]]:
    """Send test frames on each linked interface. Return the MACs whose frames arrived on each."""
    if not node.linked_names:
        return {}
    return dict(
        remote.call("frames", True, interfaces=node.linked_names, token=token, seconds=seconds)
    )


def _listen(
    run: Run,
    facts: Facts,
    seconds: float,
    step: str,
    received: discovery.Received,
    serials: dict[End, str],
) -> None:
    """Exchange test frames on all nodes, and add the senders to `received`.

    The cables' serial numbers are read meanwhile, unless `serials` has them.
    """
    token = new_token()

    def listen(remote: Remote) -> dict[str, list[str]]:
        node = facts[remote.name]
        with ThreadPoolExecutor(1) as pool:
            senders = pool.submit(exchange_frames, remote, node, token, seconds)
            _read_serials(remote, node, serials)
        return senders.result()

    for name, answer in run.each(step, listen, facts).items():
        for interface, macs in answer.items():
            received.setdefault(name, {}).setdefault(interface, []).extend(macs)


def _read_serials(remote: Remote, node: NodeFacts, serials: dict[End, str]) -> None:
    """Add the serial number of the cable in each linked port that `serials` lacks."""
    unread = {
        function.port: function.name
        for function in node.functions.values()
        if function.interface.carrier and End(node.name, function.port) not in serials
    }
    if unread:
        commands = {
            ethtool.report_name(port, "-m"): ["ethtool", "-m", name]
            for port, name in unread.items()
        }
        raw = remote.gather(Request(commands=commands), root=True)
        serials.update({End(node.name, port): ethtool.cable_serial(raw, port) for port in unread})


def note_seen(run: Run, facts: Facts, wiring: Wiring) -> bool:
    """Store the cables and port states that were seen, and return whether they changed.

    A node that gains a cable while it runs is noted until its next boot, since its link may be
    throttled.
    """
    states = ports.states_of(_with_reasons(run, facts))
    run.cluster.refresh_from_db(fields=["seen"])
    before = run.cluster.seen or {}
    boots = {name: node.identity.boot for name, node in facts.items()}
    replugged = {
        name: boot for name, boot in before.get("replugged", {}).items() if boots.get(name) == boot
    }
    if before:
        rebooted = {name for name, boot in before["boots"].items() if boots.get(name, boot) != boot}
        old = Wiring.from_json(before)
        old_states = growth.port_states(run.cluster)
        plugged = discovery.newly_plugged(old, wiring, rebooted, old_states, states)
        replugged |= {name: boots[name] for name in plugged}
    by_key = {end.key: state for end, state in states.items()}
    run.cluster.seen = wiring.to_json() | {"boots": boots, "replugged": replugged, "ports": by_key}
    run.cluster.seen_at = timezone.now()
    run.cluster.save(update_fields=["seen", "seen_at"])
    changed = run.cluster.seen != before
    if changed:
        pubsub.publish()
    return changed


def reasons_request(node: NodeFacts) -> Request:
    """Return the request for why each port has no link, unless that has been asked."""
    commands = {
        ethtool.report_name(function.port): ["ethtool", function.name]
        for function in node.functions.values()
        if not function.interface.carrier
    }
    return Request(
        commands={name: argv for name, argv in commands.items() if name not in node.raw.commands}
    )


def _with_reasons(run: Run, facts: Facts) -> Facts:
    """Add why each port has no link."""
    requests = {name: reasons_request(node) for name, node in facts.items()}
    unasked = [name for name in facts if requests[name].commands]
    answers, _ = run.attempt("", lambda remote: remote.gather(requests[remote.name]), unasked)
    return facts | {name: facts[name].plus(raw) for name, raw in answers.items()}


class CablesOutput(JobOutput):
    topology: str = ""
    cables: list[list[str]] = []


def announce(run: Run[CablesOutput], wiring: Wiring) -> None:
    """Put the cables into the job's output and log."""
    run.output.topology = wiring.layout
    run.output.cables = [cable.to_json() for cable in wiring.cables]
    run.log("\n".join(f"cable: {cable}" for cable in wiring.cables) or "no cable is plugged in")
