"""Finds the cables with raw Ethernet frames, which need no IP configuration."""

import secrets
import time

from django.utils import timezone

from cluster.network import ports
from cluster.network.cabling import discovery
from cluster.network.wiring import End, Wiring
from cluster.nodes.facts.network import ethtool
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import NOT_INSTALLED, Raw, Request
from cluster.text import listed
from tasks import pubsub
from tasks.jobs.output import JobOutput
from tasks.jobs.run import Run
from tasks.network import growth
from tasks.nodes.observe import read_links
from tasks.remote.node import Remote

QUICK_SECONDS = 0.25
PATIENT_SECONDS = 1.0
TRAINING_SECONDS = 10  # a real link takes several seconds to come up


def wake_ports(run: Run, facts: Facts) -> Facts:
    """An interface that nothing configures may be down, and then neither end sees a link. It stays up afterwards."""
    asleep = {
        name: names
        for name, node in facts.items()
        if (
            names := [
                function.name
                for function in node.functions.values()
                if not function.interface.enabled
            ]
        )
    }
    if not asleep:
        return facts

    def wake(remote: Remote) -> list[str]:
        """Returns those that may hold a cable, and so are worth waiting for."""
        remote.log(f"bringing up {listed(asleep[remote.name])}")
        for interface in asleep[remote.name]:
            remote.run(["ip", "link", "set", "dev", interface, "up"], root=True)
        modules = Request(
            commands={interface: ["ethtool", "-m", interface] for interface in asleep[remote.name]}
        )
        answers = remote.gather(modules, root=True).commands
        return [
            interface for interface, answer in answers.items() if answer.code in (0, NOT_INSTALLED)
        ]

    cabled = run.each("", wake, asleep)
    deadline = time.monotonic() + TRAINING_SECONDS
    while True:
        links = run.each("", read_links, facts)
        woken = [
            links[name].interfaces.get(interface)
            for name, names in cabled.items()
            for interface in names
        ]
        if (
            all(interface and interface.carrier for interface in woken)
            or time.monotonic() > deadline
        ):
            return {name: NodeFacts(name, facts[name].raw | links[name].raw) for name in facts}
        run.sleep(0.3)


def find_wiring(
    run: Run, facts: Facts, expected: Wiring | None = None, step: str = "Listen"
) -> Wiring:
    """What is plugged in among these nodes. A surprise is listened to again, in case a busy node began late."""
    heard: discovery.Heard = {}
    groups: list[list[End]] = []
    wiring = Wiring(tuple(run.nodes))
    # On a switch, those that began late hear only each other, and look like a second one.
    for seconds in (QUICK_SECONDS, PATIENT_SECONDS, PATIENT_SECONDS * len(facts) / 4):
        _listen(run, facts, seconds, step, heard)
        found = discovery.hearing_groups(facts, heard)
        if found != groups:
            groups, wiring = (
                found,
                discovery.wiring_from(wiring.nodes, found, _serials(run, facts, found)),
            )
        alone = seconds == QUICK_SECONDS and any(len(group) == 1 for group in groups)
        split = len(groups) > 1 and any(cable.switch for cable in wiring.cables)
        if wiring == expected or not (alone or split):
            break
    return wiring


def _listen(run: Run, facts: Facts, seconds: float, step: str, heard: discovery.Heard) -> None:
    """Adds to what was `heard`."""
    token = f"patchbay {secrets.token_hex(8)}"  # another cluster may share the switch

    def listen(remote: Remote) -> dict[str, list[str]]:
        linked = [
            function.name
            for function in facts[remote.name].functions.values()
            if function.interface.carrier
        ]
        return (
            dict(remote.call("frames", True, interfaces=linked, token=token, seconds=seconds))
            if linked
            else {}
        )

    for name, answer in run.each(step, listen, facts).items():
        for interface, macs in answer.items():
            heard.setdefault(name, {}).setdefault(interface, []).extend(macs)


def _serials(run: Run, facts: Facts, groups: list[list[End]]) -> dict[End, str]:
    ends = [end for group in groups if len(group) == 2 for end in group]

    def read(remote: Remote) -> Raw:
        functions = facts[remote.name].functions.values()
        names = {
            end.key: f.name for end in ends for f in functions if End(remote.name, f.port) == end
        }
        return remote.gather(
            Request(commands={key: ["ethtool", "-m", name] for key, name in names.items()}),
            root=True,
        )

    reports = run.each("", read, dict.fromkeys(end.node for end in ends))
    return {end: ethtool.cable_serial(reports[end.node].stdout(end.key) or "") for end in ends}


def note_seen(run: Run, facts: Facts, wiring: Wiring) -> bool:
    """Stores what was found, and says whether that is news.

    A node that gains a cable within one boot is noted until its next, since its link may be throttled.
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
        old, old_states = Wiring.from_json(before), growth.port_states(run.cluster)
        replugged |= {
            name: boots[name]
            for name in discovery.newly_plugged(old, wiring, rebooted, old_states, states)
        }
    by_key = {end.key: state for end, state in states.items()}
    run.cluster.seen = wiring.to_json() | {"boots": boots, "replugged": replugged, "ports": by_key}
    run.cluster.seen_at = timezone.now()
    run.cluster.save(update_fields=["seen", "seen_at"])
    news = run.cluster.seen != before
    if news:
        pubsub.publish()
    return news


def _with_reasons(run: Run, facts: Facts) -> Facts:
    """Add why each port has no link, where that has not been asked yet."""
    commands = {
        name: {
            report: ["ethtool", function.name]
            for function in node.functions.values()
            if not function.interface.carrier
            and (report := ethtool.report_name(function.port)) not in node.raw.commands
        }
        for name, node in facts.items()
    }
    unasked = [name for name in facts if commands[name]]
    answers, _ = run.attempt(
        "", lambda remote: remote.gather(Request(commands=commands[remote.name])), unasked
    )
    return {
        **facts,
        **{name: NodeFacts(name, facts[name].raw | raw) for name, raw in answers.items()},
    }


class CablesOutput(JobOutput):
    topology: str = ""
    cables: list[list[str]] = []


def announce(run: Run[CablesOutput], wiring: Wiring) -> None:
    run.output.topology = wiring.layout
    run.output.cables = [cable.to_json() for cable in wiring.cables]
    run.log("\n".join(f"cable: {cable}" for cable in wiring.cables) or "no cable is plugged in")
