"""Works out what must change on one node for it to follow an address plan."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Interface
from typing import Any

from cluster.network.addresses import forwarding, lan, netplan, uplinks
from cluster.network.plan import Plan
from cluster.network.wiring import Half
from cluster.nodes.facts.network import arp, firewall
from cluster.nodes.facts.network.ip import Interface, Route
from cluster.nodes.facts.network.netconfig import NetConfig, Stanza, Tree
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.results import Problem
from cluster.text import listed

DEFAULT_MTU = 1500
CORRECT_FILE = (
    "Correct it before the next reboot."
    " Do not just delete it: it may configure the management port."
)
RETIRED = ".retired~"  # an ending that neither netplan nor NetworkManager reads


@dataclass(frozen=True)
class Change:
    """One node's change. `files` and `links` are in the shape of `tasks.agent.netstate`."""

    files: dict[str, str | None] = field(default_factory=dict)  # the new text, or None to delete
    before: dict[str, str | None] = field(default_factory=dict)
    links: dict[str, dict[str, Any]] = field(default_factory=dict)
    # What differs on the running interfaces, in words.
    live: list[str] = field(default_factory=list)
    # Services to restart, or to stop if their file goes.
    units: list[str] = field(default_factory=list)
    lan_settings: dict[str, dict[str, str]] = field(default_factory=dict)  # by LAN port

    def __bool__(self) -> bool:
        return bool(self.files or self.live)

    def state(self) -> dict[str, Any]:
        """Return the state for the node's agent, with copies of the files that it replaces."""
        copies = {path + RETIRED: self.before[path] for path in self.files if path not in OWN_FILES}
        texts = copies | self.files
        files = {
            path: None if text is None else {"text": text, "mode": _mode(path)}
            for path, text in texts.items()
        }
        tuned = {name: _ipv4(settings) for name, settings in self.lan_settings.items()}
        return {
            "files": files,
            "links": self.links,
            "units": self.units,
            "uplinks": tuned,
            "is_snapshot": False,
        }


OWN_FILES = (netplan.PATH, netplan.SYSCTL_PATH, firewall.FORWARD_UNIT)


def _ipv4(settings: dict[str, str]) -> dict[str, str]:
    return {f"ipv4/{key}": value for key, value in settings.items()}


def _mode(path: str) -> int:
    return 0o644 if path in (netplan.SYSCTL_PATH, firewall.FORWARD_UNIT) else 0o600


def shortfalls(
    node: NodeFacts, interface: Interface, address: IPv4Interface, mtu: int
) -> list[str]:
    """Return how the interface differs from these settings, now or after a reboot.

    It does not matter whose files configure it. A lease from the LAN beside its own address is no
    difference, and nor is a spare default route.
    """
    without_leases = replace(interface, addresses=tuple(lan.fabric_addresses(node, interface)))
    live = _live_differences(lan.needed_routes(node), without_leases, [address], mtu)
    saved = node.saved(interface)
    unwanted = saved.default_route or (saved.dhcp and not lan.leases(node, interface))
    if live or (saved.addresses == {address} and saved.mtu == mtu and not unwanted):
        return live
    return [f"{interface.name}: its saved configuration differs from what it has now"]


def _live_differences(
    routes: Iterable[Route], interface: Interface, addresses: list[IPv4Interface], mtu: int
) -> list[str]:
    differences = []
    if list(interface.routable) != addresses:
        old = listed(interface.routable) or "none"
        differences.append(f"address changes from {old} to {listed(addresses) or 'none'}")
    if addresses and not interface.enabled:
        differences.append("it is down, and is brought up")
    if interface.mtu != mtu:
        differences.append(f"MTU changes from {interface.mtu} to {mtu}")
    if any(route.is_default and route.device == interface.name for route in routes):
        differences.append("its default route is removed")
    return [f"{interface.name}: {difference}" for difference in differences]


def transit_shortfalls(node: NodeFacts, plan: Plan, half: Half) -> list[str]:
    """Return which of the plan's routes and forwarding the running interface lacks."""
    name = _interface(node, half).name
    lacking = [
        route for route in plan.routes_by(half) if not node.has_route(name, route.to, route.via)
    ]
    texts = []
    if lacking:
        subnets = listed(route.to for route in lacking)
        texts.append(f"{name}: it gets a route to {subnets} via {lacking[0].via}")
    if plan.forwards(node.name) and not node.forwards(name):
        texts.append(f"{name}: it starts to forward")
    return texts


def change_for(
    node: NodeFacts, plan: Plan, facts: Facts, former: Plan | None = None, on_switch: bool = False
) -> Change:
    """Return the node's change: empty if it follows the plan. Raise if it touches an uplink.

    What is left of the `former` plan on ports that this one leaves out is removed, whoever's files
    set it. A switch may also carry the LAN, so `on_switch` keeps the LAN ports from answering ARP
    for the 200G addresses.
    """
    assert node.config
    wanted = {_interface(node, half): address for half, address in plan.on(node.name).items()}
    keep_out = uplinks.protected(node, facts)
    halves = {half: _interface(node, half).name for half in plan.on(node.name)}
    dropped = sorted(uplinks.owned(node, former) - set(halves.values()) - keep_out.keys())
    unmet = [
        interface
        for interface, address in wanted.items()
        if shortfalls(node, interface, address, plan.mtu)
    ]
    if plan.origin == "adopted" and not unmet and not dropped:
        return Change()
    for interface in unmet:
        if interface.name in keep_out:
            summary = (
                f"The plan would change {interface.name} on {node.name},"
                f" and {keep_out[interface.name]}."
            )
            raise Problem("network.uplink", summary, uplinks.fix_for_protected(node), [node.name])
    managed = [interface for interface in wanted if interface.name not in keep_out]
    # A port outside the plan may lead to storage or a LAN, and share a pattern with one inside it.
    outside = node.fabric_names - {*halves.values(), *dropped}
    spared = keep_out.keys() | {name for name in outside if node.interfaces[name].routable}
    needed = set(node.stanzas_of(*spared))

    stanzas = _own_stanzas(node, keep_out)
    had_forwarded = firewall.FORWARD_UNIT in node.raw.files
    unset = {"forwarding": "0"} if had_forwarded else {}
    settings = netplan.settings_for(plan, node.name)
    cleared = dict.fromkeys(netplan.ARP_SETTINGS, "0")
    links = {name: _link(node, name, "", [], DEFAULT_MTU, unset | cleared) for name in dropped}
    live = [
        text
        for name in dropped
        for text in _live_differences(node.routes, node.interfaces[name], [], DEFAULT_MTU)
    ]
    for half, name in halves.items():
        if name not in keep_out:
            interface, address = node.interfaces[name], plan.addresses[half]
            stanza_id = _stanza_id(node, interface, needed)
            routes = plan.routes_by(half)
            stanzas[stanza_id] = netplan.stanza(
                stanza_id, name, node.renderer(name), address, plan.mtu, routes
            )
            links[name] = _link(node, name, stanza_id, [address], plan.mtu, unset | settings)
            live += _live_differences(node.routes, interface, [address], plan.mtu)
            live += transit_shortfalls(node, plan, half)
            live += [
                f"{name}: {address} is removed" for address in lan.automatic_addresses(interface)
            ]
    forwarded_pairs = forwarding.forwarded_pairs(halves) if plan.forwards(node.name) else []
    if any(firewall.lacks_forward_rule(node.raw, *pair) for pair in forwarded_pairs):
        live.append(
            f"the firewall's {firewall.USER_CHAIN} chain lets traffic pass between Port 0"
            " and Port 1"
        )
    elif forwarded_pairs and not firewall.forward_unit_enabled(node.raw):
        live.append(f"{forwarding.UNIT} is enabled")
    tuned = {name: settings for name in halves.values() if forwarded_pairs or name not in keep_out}
    released = {port.name: cleared for port in node.lan_ports if _was_restricted(node, port.name)}
    candidates = lan.ports_to_restrict(node) if on_switch else []
    answering = [name for name in candidates if arp.answers_for_others(node.raw, name)]
    restricted = {
        name: netplan.ARP_SETTINGS for name in candidates if name in (*answering, *released)
    }
    live += [f"{name}: it stops answering ARP for the 200G addresses" for name in answering]
    tuned |= restricted
    # Any other address on a dropped port is the owner's new use for it.
    old = set(former.on(node.name).values()) if former else set()
    stale = [node.interfaces[name] for name in dropped if _is_given_by_others(node, name, old)]
    texts = {
        netplan.PATH: netplan.render(stanzas) if stanzas else None,
        netplan.SYSCTL_PATH: netplan.render_sysctl(tuned) if tuned else None,
        firewall.FORWARD_UNIT: forwarding.render_unit(forwarded_pairs) if forwarded_pairs else None,
        **_without_conflicts(node, [*managed, *stale], needed),
    }
    files = {path: text for path, text in texts.items() if text != node.raw.files.get(path)}
    units = [forwarding.UNIT] if forwarded_pairs or had_forwarded else []
    before = {path: node.raw.files.get(path) for path in files}
    change = Change(files, before, links, live, units, released | restricted)
    if change:
        _refuse_side_effects(node, change)
    return change


def _was_restricted(node: NodeFacts, name: str) -> bool:
    return (
        f"/{name}/arp_ignore" in node.raw.text(netplan.SYSCTL_PATH)
        and arp.setting(node.raw, name, "arp_ignore") < 2
    )


def _is_given_by_others(node: NodeFacts, name: str, addresses: set[IPv4Interface]) -> bool:
    others = (stanza for stanza in node.stanzas_of(name) if stanza.path != netplan.PATH)
    return any(addresses.intersection(stanza.addresses) for stanza in others)


def _interface(node: NodeFacts, half: Half) -> Interface:
    function = node.functions.get((half.port, half.side))
    if function is None:
        shown = "only part of its" if node.functions else "no"
        summary = f"{half} is missing: {node.name} shows {shown} ConnectX-7."
        fix = f"Plug its cables in and reboot {node.name}."
        raise Problem("nic.present", summary, fix, [node.name])
    return function.interface


def _link(
    node: NodeFacts,
    name: str,
    stanza_id: str,
    addresses: list[IPv4Interface],
    mtu: int,
    settings: dict[str, str],
) -> dict[str, Any]:
    renderer = node.renderer(name)
    return {
        "renderer": renderer,
        "profile": f"netplan-{stanza_id}" if stanza_id and renderer == "NetworkManager" else "",
        "enabled": True,
        "mtu": mtu,
        "addresses": [str(address) for address in addresses],
        "routes": [],
        "settings": _ipv4(settings),
    }


def _stanza_id(node: NodeFacts, interface: Interface, needed: set[Stanza]) -> str:
    """Return an id that sorts before a catch-all such as `en*`, if there is one.

    networkd takes the first match in the order of ids.
    """
    contested = any(
        node.is_shared(stanza) or stanza in needed for stanza in node.stanzas_for(interface)
    )
    return f"00-{interface.name}" if contested else interface.name


def _own_stanzas(node: NodeFacts, names: dict[str, str]) -> dict[str, Tree]:
    """Return what Patchbay's file says of these interfaces, to be carried over unchanged."""
    return {
        stanza.id: netplan.read_stanza(node.raw.files[netplan.PATH], stanza.id)
        for stanza in node.stanzas_of(*names)
        if stanza.path == netplan.PATH
    }


def _without_conflicts(
    node: NodeFacts, managed: list[Interface], needed: set[Stanza]
) -> dict[str, str | None]:
    """Return the other files that configure these interfaces, edited to leave them alone.

    Netplan adds up address lists across files, and any profile may take its interface at boot.
    """
    assert node.config
    conflicts: dict[str, set[str]] = defaultdict(set)
    texts: dict[str, str | None] = {}
    for interface in managed:
        stanzas = [stanza for stanza in node.stanzas_for(interface) if not node.is_shared(stanza)]
        users = [
            f"{name} ({path})"
            for stanza in stanzas
            for path, name in node.config.users_of(stanza.id)
        ]
        if users or interface.master:
            summary = (
                f"{interface.name} on {node.name} is part of {listed(users) or interface.master}."
            )
            fix = (
                "Take it out of that device first."
                " Patchbay never edits a bond, bridge or VLAN: it may be how the node is reached."
            )
            raise Problem("network.bond", summary, fix, [node.name])
        for stanza in stanzas:
            # NetworkManager's automatic profile gives way to ours. If it were deleted, it would
            # never be made again.
            if stanza in needed or stanza.in_memory or stanza.path == netplan.PATH:
                continue
            if stanza.is_profile:
                texts[stanza.path] = None
            else:
                conflicts[stanza.path].add(stanza.id)
    return texts | {
        path: netplan.without(node.config.files[path], ids)
        for path, ids in sorted(conflicts.items())
    }


def _refuse_side_effects(node: NodeFacts, change: Change) -> None:
    """Raise unless all that the files say of other interfaces reads the same afterwards.

    This is the last safeguard for uplinks.
    """
    assert node.config
    files = node.config.files | change.files
    after = NetConfig({path: text for path, text in files.items() if text is not None})
    unreadable = [path for path in node.config.unreadable if path not in change.files]
    if unreadable:
        summary = (
            f"{listed(unreadable)} on {node.name} is not valid YAML,"
            " so netplan would refuse any change."
        )
        raise Problem("network.files", summary, CORRECT_FILE, [node.name])
    touched = {stanza.id for stanza in node.stanzas_of(*change.links) if not node.is_shared(stanza)}
    if netplan.remainder(node.config, touched) != netplan.remainder(after, touched):
        summary = (
            "Removing the old 200G configuration"
            f" on {node.name} would also change its other interfaces."
        )
        fix = (
            f"Take the 200G interfaces out of {listed(set(change.files) - set(OWN_FILES))} by hand."
        )
        raise Problem("network.uplink", summary, fix, [node.name])
