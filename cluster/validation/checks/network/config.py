"""Checks the saved network files, so that the 200G network will be the same after a reboot."""

from collections.abc import Iterator
from ipaddress import IPv4Interface

from cluster.network.addresses.change import CORRECT_FILE
from cluster.network.wiring import End
from cluster.nodes.facts.network.ip import Interface
from cluster.nodes.facts.network.netconfig import Stanza
from cluster.nodes.facts.node import NodeFacts
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import check, finding, needs_apply
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import OWN, OWNERS, github

SAVED = ("address.saved", "mtu.saved")


def _readable(evidence: Evidence) -> Iterator[tuple[End, NodeFacts, list[Interface]]]:
    for end in evidence.ports:
        node = evidence.facts[end.node]
        if node.config:
            yield end, node, list(evidence.interfaces(end).values())


def _any_readable(evidence: Evidence) -> bool:
    return any(_readable(evidence))


@check(
    "config.files",
    "Every node's network files can be read.",
    "They decide how the 200G network is set up after a reboot."
    " Netplan refuses all of them if one is broken.",
    SAVED,
    rule="Warns of a netplan file that is not valid YAML. Unknown without root.",
    source=OWN,
)
def files(evidence: Evidence) -> Iterator[Result]:
    for name, node in evidence.facts.items():
        if node.config is None:
            summary = (
                f"Whether {name}'s addresses and MTU survive a reboot could not be read:"
                f" {node.raw.root_refused}"
            )
            yield finding("unknown", [name], summary, f"Enter the sudo password on {name}'s page.")
        elif node.config.unreadable:
            summary = f"{listed(node.config.unreadable)} on {name} is not valid YAML."
            yield finding("warn", [name], summary, CORRECT_FILE)


@check(
    "config.rivals",
    "No two files configure the same 200G interface.",
    "Netplan adds up address lists across files,"
    " so the next reboot or apply changes the interface.",
    SAVED,
    _any_readable,
    rule=(
        "Warns when more than one netplan file or NetworkManager profile gives a"
        " cabled half an address."
    ),
    source=github("spark-arena/sparkrun", 208),
)
def rivals(evidence: Evidence) -> Iterator[Result]:
    contested: dict[str, dict[End, list[Stanza]]] = {}
    for end, node, interfaces in _readable(evidence):
        for interface in interfaces:
            giving = [stanza for stanza in node.saved(interface).stanzas if stanza.addresses]
            if len({stanza.path for stanza in giving}) > 1:
                contested.setdefault(end.node, {}).setdefault(end, giving)
    for ports in contested.values():
        words = listed(
            f"{stanza.path} gives {listed(stanza.addresses)}"
            for stanza in next(iter(ports.values()))
        )
        summary = f"Competing netplan files configure {listed(ports)}: {words}."
        fix = "Apply the network plan again: it removes the competing file, and keeps a copy."
        yield finding("warn", ports, summary, fix, "apply")


@check(
    "config.unbound",
    "Every network profile with a 200G address names its interface.",
    "A profile that names no interface may be put on any of them at the next boot,"
    " even the one that the panel connects to.",
    SAVED,
    _any_readable,
    rule=(
        "Warns of a profile with a cabled half's address that names no interface or MAC,"
        " such as by `match: {}`."
    ),
    source=OWNERS,
)
def unbound(evidence: Evidence) -> Iterator[Result]:
    for end, node, interfaces in _readable(evidence):
        culprits = [
            (interface.name, stanza)
            for interface in interfaces
            for stanza in node.stanzas_for(interface)
            if set(stanza.addresses) & set(interface.routable) and _is_unbound(node, stanza)
        ]
        for name, stanza in culprits[:1]:
            summary = (
                f"{stanza.path} holds the address of {end} ({name}), but is bound to no interface."
            )
            line = f"interface-name={name}" if stanza.is_profile else f"match: {{name: {name}}}"
            fix = f"On {end.node}, add `{line}` to that profile. It takes effect at the next boot."
            yield finding("warn", [end], summary, fix)


def _is_unbound(node: NodeFacts, stanza: Stanza) -> bool:
    """Say whether the stanza names no interface.

    Its `names` may be a guess from its title, so a netplan file is read again.
    """
    assert node.config
    if stanza.is_profile:
        return not (stanza.names or stanza.mac)
    entry = (node.config.netplan[stanza.path] or {})["ethernets"][stanza.id]
    return "match" in entry and not entry["match"] and "connection.interface-name" not in str(entry)


def _leases(evidence: Evidence, *ends: End) -> list[IPv4Interface]:
    return [lease for half in evidence.interfaces(*ends).values() for lease in half.leases]


@check(
    "config.dhcp",
    "No cabled port asks for DHCP.",
    "An address from DHCP brings the LAN's routes onto the 200G network."
    " Without a DHCP server, the retries may disturb .local names (mDNS).",
    ("route.default", "address.ipv6", "arp"),
    lambda evidence: _any_readable(evidence) or any(_leases(evidence, *evidence.ports)),
    rule=(
        "Warns when a cabled half has a lease, or its files ask for one."
        " An unused factory profile beside a static one is a note."
    ),
    source=f"{github('NVIDIA/dgx-spark-playbooks', 56)} (cause unconfirmed)",
)
def dhcp(evidence: Evidence) -> Iterator[Result]:
    for end in evidence.ports:
        leases = listed(_leases(evidence, end))
        if leases:
            yield needs_apply("warn", [end], f"{end} has leased {leases} from a DHCP server.")
    for end, node, interfaces in _readable(evidence):
        if _leases(evidence, end):
            continue
        asking = {
            path for saved in map(node.saved, interfaces) if saved.dhcp for path in saved.paths
        }
        waiting = {
            stanza.path
            for interface in interfaces
            for stanza in node.stanzas_for(interface)
            if stanza.dhcp and not (node.is_shared(stanza) or stanza.in_memory)
            if stanza not in node.saved(interface).stanzas
        }
        if asking:
            summary = f"{end} asks for an address by DHCP, as {listed(sorted(asking))} says."
            yield needs_apply("warn", [end], summary)
        elif waiting:
            summary = (
                f"{end} still has a DHCP profile from the factory, which is not in use:"
                f" {listed(sorted(waiting))}."
            )
            fix = (
                "If you remove it, pick it by the interface that it names."
                " The number in its name differs between nodes."
            )
            yield finding("info", [end], summary, fix)


@check(
    "address.saved",
    "Every address survives a reboot.",
    "Without its address, the link would be up after a reboot, and carry nothing.",
    ("mtu.saved",),
    _any_readable,
    rule="Warns when a half's live addresses differ from those that its files give it.",
    source=OWNERS,
)
def saved_addresses(evidence: Evidence) -> Iterator[Result]:
    for end, node, interfaces in _readable(evidence):
        lost = [
            address
            for interface in interfaces
            for address in interface.fixed
            if address not in node.saved(interface).addresses
        ]
        new = [
            address
            for interface in interfaces
            if interface.routable
            for address in sorted(node.saved(interface).addresses - {*interface.routable})
        ]
        if lost:
            yield needs_apply(
                "warn", [end], f"No file gives {end} its {listed(lost)}, so a reboot will lose it."
            )
        elif new:
            yield needs_apply("warn", [end], f"{end} will get {listed(new)} at its next reboot.")


@check(
    "mtu.saved",
    "Every packet size (MTU) survives a reboot.",
    "The MTU is the largest packet that a link carries."
    " If a reboot changes it, models stall with retry errors.",
    applies=_any_readable,
    rule=(
        "Warns when a half's live MTU differs from that in its files,"
        " which is 1500 if they give none."
    ),
    source=OWNERS,
)
def saved_mtu(evidence: Evidence) -> Iterator[Result]:
    for end, node, interfaces in _readable(evidence):
        sizes = {(interface.mtu, node.saved(interface).mtu) for interface in interfaces}
        for now, later in sorted(pair for pair in sizes if pair[0] != pair[1])[:1]:
            summary = (
                f"{end} has MTU {now}, which is not saved in netplan: a reboot will bring {later}."
            )
            yield needs_apply("warn", [end], summary)
