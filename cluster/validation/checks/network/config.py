"""Will the fabric be the same after a reboot?"""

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
    for end, linked in evidence.ports():
        node = evidence.facts[end.node]
        if node.config:
            yield end, node, [function.interface for function in linked.values()]


def _any_readable(evidence: Evidence) -> bool:
    return any(_readable(evidence))


@check(
    "config.files",
    "Every node's network files can be read.",
    "They decide what the fabric is after a reboot, and netplan refuses all of them if one is"
    " broken.",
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
            yield finding(
                "unknown", [name], summary, f"Give {name} its sudo password, on its page."
            )
        elif broken := node.config.unreadable:
            yield finding(
                "warn", [name], f"{listed(broken)} on {name} is not valid YAML.", CORRECT_FILE
            )


@check(
    "config.rivals",
    "No two files configure the same fabric interface.",
    "Netplan adds up address lists across files, so the next reboot or apply changes the"
    " interface.",
    SAVED,
    _any_readable,
    rule=(
        "Warns when more than one netplan file or NetworkManager profile gives a cabled half an"
        " address."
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
        fix = "Apply the network plan again: it retires the rival file, and keeps a copy."
        yield finding(
            "warn", ports, f"Rival netplan files configure {listed(ports)}: {words}.", fix, "apply"
        )


@check(
    "config.unbound",
    "Every fabric profile is bound to its interface.",
    "A profile that names no interface may land on any at the next boot, management included.",
    SAVED,
    _any_readable,
    rule=(
        "Warns of a profile with a cabled half's address that names no interface or MAC, such as by"
        " `match: {}`."
    ),
    source=OWNERS,
)
def unbound(evidence: Evidence) -> Iterator[Result]:
    for end, node, interfaces in _readable(evidence):
        for interface in interfaces:
            held = (
                s for s in node.stanzas_for(interface) if set(s.addresses) & set(interface.routable)
            )
            loose = next((stanza for stanza in held if _is_unbound(node, stanza)), None)
            if loose:
                summary = (
                    f"{loose.path} holds the address of {end} ({interface.name}), but is bound to"
                    " no interface."
                )
                line = (
                    f"interface-name={interface.name}"
                    if loose.is_profile
                    else f"match: {{name: {interface.name}}}"
                )
                fix = (
                    f"On {end.node}, add `{line}` to that profile. It takes effect at the next"
                    " boot."
                )
                yield finding("warn", [end], summary, fix)
                break


def _is_unbound(node: NodeFacts, stanza: Stanza) -> bool:
    """A stanza's names may be a guess from its title, so a netplan file is read again."""
    assert node.config
    if stanza.is_profile:
        return not (stanza.names or stanza.mac)
    entry = (node.config.netplan[stanza.path] or {})["ethernets"][stanza.id]
    return "match" in entry and not entry["match"] and "connection.interface-name" not in str(entry)


def _leases(evidence: Evidence) -> dict[End, list[IPv4Interface]]:
    return {
        end: [lease for f in linked.values() for lease in f.interface.leases]
        for end, linked in evidence.ports()
    }


@check(
    "config.dhcp",
    "No cabled port asks for DHCP.",
    "A lease brings the LAN's routes onto the fabric. With no server, the retries are suspected of"
    " disturbing mDNS.",
    ("route.default", "address.ipv6", "arp"),
    lambda evidence: _any_readable(evidence) or any(_leases(evidence).values()),
    rule=(
        "Warns when a cabled half has a lease, or its files ask for one. "
        "A stock profile that waits beside a static one is information."
    ),
    source=f"{github('NVIDIA/dgx-spark-playbooks', 56)} (cause unconfirmed)",
)
def dhcp(evidence: Evidence) -> Iterator[Result]:
    leases = _leases(evidence)
    for end in filter(leases.get, leases):
        yield needs_apply(
            "warn", [end], f"{end} has leased {listed(leases[end])} from a DHCP server."
        )
    for end, node, interfaces in _readable(evidence):
        if leases[end]:
            continue
        asking = {
            path for one in interfaces if node.saved(one).dhcp for path in node.saved(one).paths
        }
        stanzas = (
            (one, s)
            for one in interfaces
            for s in node.stanzas_for(one)
            if s.dhcp and not node.is_shared(s)
        )
        waiting = {
            s.path for one, s in stanzas if s not in node.saved(one).stanzas and not s.in_memory
        }
        if asking:
            yield needs_apply(
                "warn",
                [end],
                f"{end} asks for an address by DHCP, as {listed(sorted(asking))} says.",
            )
        elif waiting:
            summary = (
                f"{end} still has a stock DHCP profile, which is idle: {listed(sorted(waiting))}."
            )
            yield finding(
                "info", [end], summary, "Remove it by its bound interface, never by its number."
            )


@check(
    "address.saved",
    "Every address survives a reboot.",
    "After a reboot the link would be up, and carry nothing.",
    ("mtu.saved",),
    _any_readable,
    rule="Warns when a half's live addresses differ from those that its files give it.",
    source=OWNERS,
)
def saved_addresses(evidence: Evidence) -> Iterator[Result]:
    for end, node, interfaces in _readable(evidence):
        lost = [a for i in interfaces for a in i.fixed if a not in node.saved(i).addresses]
        if lost:
            yield needs_apply(
                "warn", [end], f"No file gives {end} its {listed(lost)}, so a reboot will lose it."
            )
        elif new := [
            a
            for i in interfaces
            if i.routable
            for a in sorted(node.saved(i).addresses - {*i.routable})
        ]:
            yield needs_apply("warn", [end], f"{end} will get {listed(new)} at its next reboot.")


@check(
    "mtu.saved",
    "Every MTU survives a reboot.",
    "RDMA then stalls with retry errors, long after the cause.",
    applies=_any_readable,
    rule=(
        "Warns when a half's live MTU differs from that in its files, which is 1500 if they give"
        " none."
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
