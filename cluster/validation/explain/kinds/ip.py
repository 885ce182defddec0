"""Explains `ip address`, `ip link` and `ip route`."""

from collections.abc import Collection
from contextlib import suppress
from ipaddress import IPv4Network

from cluster.nodes.facts.network import ip, ip_text
from cluster.nodes.facts.node import PORT_PREFIXES
from cluster.text import counted
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import first


@kind(
    "ip",
    "ip address or ip link",
    f"{ip_text.LONG}|{ip_text.BRIEF}",
    once=(r"^(?:\d+: )?([\w.@-]+):? (?:<|UP|DOWN|UNK)",),
)
def interfaces(section: Section, reading: Reading) -> None:
    parsed = ip_text.parse_interfaces(section.text)
    with_addresses = section.has(r"^(?:inet6? |\S+ (?:UP|DOWN|UNKNOWN) [\da-f.:]+/\d)")
    if not any(with_addresses or i.mac or i.mtu or ports.on_fabric(i.name) for i in parsed):
        return  # two words, of which one is UP
    with_addresses |= bool(first(r"^(?:sudo )?ip (?:-\S+ )*(a)", section.command))
    _interfaces(reading, parsed, with_addresses)
    if "noprefixroute" in section.text:
        summary = "`noprefixroute` marks an address set by NetworkManager."
        reading.add("info", "address.owner", summary)


@kind("ip", "ip address or ip link", r'"qdisc":')
def interfaces_as_json(section: Section, reading: Reading) -> None:
    with suppress(ValueError):
        array = section.raw[section.raw.index("[") : section.raw.rindex("]") + 1]
        parsed = ip.parse_interfaces(array).values()
        if parsed:
            _interfaces(reading, parsed, '"addr_info"' in section.raw)


def _interfaces(reading: Reading, parsed: Collection[ip.Interface], with_addresses: bool) -> None:
    fabric = [each for each in parsed if ports.on_fabric(each.name)]
    states = {each.name: each.carrier for each in fabric}
    linked = [each for each in fabric if each.carrier]
    rows = [
        {
            "name": interface.name,
            "up": interface.carrier,
            "mac": interface.mac or None,
            "mtu": interface.mtu or None,
            "ipv4": [*map(str, interface.addresses)],
        }
        for interface in parsed
    ]
    reading.values = {"interfaces": rows, "ports_up": ports.ports_up(states)}
    ports.judge_links(reading, states)
    ports.judge_mtus(reading, {each.name: each.mtu for each in linked if each.mtu})
    if with_addresses:
        addresses = {each.name: each.addresses for each in linked if not each.master}
        ports.judge_addresses(reading, addresses)
    for each in linked:
        if each.master:
            summary = f"{each.name} belongs to {each.master}. RDMA bypasses a bond or a bridge."
            reading.add("warn", "address.bond", summary, f"Take it out. {ports.ADDRESS_IT}")
    if not fabric:
        summary = f"No 200G interface is among the {counted(len(parsed), 'interface')} shown."
        hint = (
            "If that is all of them, the ConnectX-7 is switched off, as it is without a cable:"
            " cable it and reboot."
        )
        reading.add("info", "nic.present", summary, hint)


@kind("ip-route", "ip route", ip_text.ROUTE, once=(r"^([\d./]+ dev \S+) proto kernel",))
def routes(section: Section, reading: Reading) -> None:
    parsed = ip_text.parse_routes(section.text)
    if not parsed:
        return
    defaults = (route for route, _ in parsed if route.is_default)
    default = min(defaults, key=lambda route: route.metric, default=None)
    uplinks = [route.device for route, _ in parsed if route.device.startswith(PORT_PREFIXES)]
    reading.values = {
        "routes": [
            {
                "to": str(route.to),
                "device": route.device,
                "via": str(route.via) if route.via else None,
                "metric": route.metric,
            }
            for route, _ in parsed
        ],
        "default": default.device if default else None,
        "management": next((name for name in uplinks if not ports.on_fabric(name)), None),
    }
    _default_route(reading, default)
    _connected(reading, parsed)


def _default_route(reading: Reading, route: ip.Route | None) -> None:
    pin = (
        "Set GLOO_SOCKET_IFNAME, NCCL_SOCKET_IFNAME and VLLM_HOST_IP on each node."
        " Patchbay's launches do that."
    )
    if route is None:
        summary = (
            "No default route is shown."
            " The 200G network needs none, but some launchers then guess eth0 and fail."
        )
        reading.add("info", "route.default", summary, pin)
    elif ports.on_fabric(route.device):
        summary = f"The default route leaves by the 200G interface {route.device}."
        fix = "Take the gateway and DHCP off that interface."
        reading.add("warn", "route.default", summary, fix)
    elif route.device.startswith("wl"):
        summary = (
            f"The default route is on Wi-Fi ({route.device})."
            " A model whose nodes talk over it stops when Wi-Fi drops."
        )
        reading.add("info", "route.default", summary, pin)
    else:
        summary = f"The default route leaves by {route.device}, not by the 200G network."
        reading.add("pass", "route.default", summary)


def _connected(reading: Reading, parsed: list[tuple[ip.Route, bool]]) -> None:
    fabric = [
        route for route, live in parsed if live and ports.on_fabric(route.device) and not route.via
    ][:16]
    holders: dict[IPv4Network, list[str]] = {}
    for route in fabric:
        if not route.is_default and not route.to.is_link_local:
            holders[route.to] = list(dict.fromkeys([*holders.get(route.to, ()), route.device]))
    ports.judge_subnets(reading, holders)
    for rival, live in parsed:
        for network, names in holders.items():
            if rival.to.subnet_of(network) and not (live and ports.on_fabric(rival.device)):
                dead = "" if live else ", which has no link,"
                summary = (
                    f"The route to {rival.to} on {rival.device}{dead} competes with"
                    f" {network} on {names[0]}."
                )
                fix = (
                    "Remove that route and the profile that brings it,"
                    f" or move {names[0]} to another subnet."
                )
                reading.add("fail" if rival.to != network else "warn", "route.rival", summary, fix)
