"""Explains `ip address`, `ip link` and `ip route`."""

from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Network

from cluster.nodes.facts.network import ip, ip_text
from cluster.results import Result
from cluster.text import counted
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, finding, first, kind
from cluster.validation.explain.paste import Section


@kind(
    "ip",
    "ip address or ip link",
    f"{ip_text.LONG}|{ip_text.BRIEF}",
    once=(r"^(?:\d+: )?([\w.@-]+):? (?:<|UP|DOWN|UNK)",),
)
def interfaces(section: Section) -> Reading | None:
    parsed = ip_text.parse_interfaces(section.text)
    with_addresses = bool(first(r"^(inet6? |\S+ (?:UP|DOWN|UNKNOWN) [\da-f.:]+/\d)", section.text))
    if not (
        with_addresses or any(each.mac or each.mtu or ports.on_fabric(each.name) for each in parsed)
    ):
        return None  # two words, of which one is UP
    with_addresses |= bool(first(r"^(?:sudo )?ip (?:-\S+ )*(a)", section.command))
    reading = _interfaces(parsed, with_addresses)
    if "noprefixroute" in section.text:
        reading.results.append(
            finding(
                "info", "address.owner", "`noprefixroute` marks an address set by NetworkManager."
            )
        )
    return reading if parsed else None


@kind("ip", "ip address or ip link", r'"qdisc":')
def interfaces_as_json(section: Section) -> Reading | None:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        parsed = list(
            ip.parse_interfaces(
                section.raw[section.raw.index("[") : section.raw.rindex("]") + 1]
            ).values()
        )
        if parsed and all(
            type(interface.name) is str
            and type(interface.mtu) is int
            and type(interface.master) is str
            for interface in parsed
        ):
            return _interfaces(parsed, '"addr_info"' in section.raw)
    return None


def _interfaces(parsed: list[ip.Interface], with_addresses: bool) -> Reading:
    fabric = [each for each in parsed if ports.on_fabric(each.name)]
    states = {each.name: each.carrier for each in fabric}
    linked = [each for each in fabric if each.carrier]
    results = [
        *ports.judge_links(states),
        *ports.judge_mtus({each.name: each.mtu for each in linked if each.mtu}),
    ]
    if with_addresses:
        results += ports.judge_addresses(
            {each.name: each.addresses for each in linked if not each.master}
        )
    for each in linked:
        if each.master:
            summary = f"{each.name} belongs to {each.master}. RDMA bypasses a bond or a bridge."
            results.append(
                finding("warn", "address.bond", summary, f"Take it out. {ports.ADDRESS_IT}")
            )
    if not fabric:
        summary = f"No 200G interface is among the {counted(len(parsed), 'interface')} shown."
        hint = (
            "If that is all of them, the ConnectX-7 is switched off, as it is without a cable:"
            " cable it and reboot."
        )
        results.append(finding("info", "nic.present", summary, hint))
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
    return Reading({"interfaces": rows, "ports_up": ports.ports_up(states)}, results)


@kind("ip-route", "ip route", ip_text.ROUTE, once=(r"^([\d./]+ dev \S+) proto kernel",))
def routes(section: Section) -> Reading | None:
    parsed = ip_text.parse_routes(section.text)
    default = min(
        (route for route, _ in parsed if route.is_default),
        key=lambda route: route.metric,
        default=None,
    )
    uplinks = [route.device for route, _ in parsed if route.device.startswith(("en", "eth", "wl"))]
    values = {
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
    return Reading(values, [_default_route(default), *_connected(parsed)]) if parsed else None


def _default_route(route: ip.Route | None) -> Result:
    pin = (
        "Set GLOO_SOCKET_IFNAME, NCCL_SOCKET_IFNAME and VLLM_HOST_IP on each node."
        " Patchbay's launches do that."
    )
    if route is None:
        summary = (
            "No default route is shown."
            " The 200G network needs none, but some launchers then guess eth0 and fail."
        )
        return finding("info", "route.default", summary, pin)
    if ports.on_fabric(route.device):
        summary = f"The default route leaves by the 200G interface {route.device}."
        return finding(
            "warn", "route.default", summary, "Take the gateway and DHCP off that interface."
        )
    if route.device.startswith("wl"):
        summary = (
            f"The default route is on Wi-Fi ({route.device})."
            " A model whose nodes talk over it stops when Wi-Fi drops."
        )
        return finding("info", "route.default", summary, pin)
    return finding(
        "pass",
        "route.default",
        f"The default route leaves by {route.device}, not by the 200G network.",
    )


def _connected(parsed: list[tuple[ip.Route, bool]]) -> Iterator[Result]:
    fabric = [
        route for route, live in parsed if live and ports.on_fabric(route.device) and not route.via
    ][:16]
    holders: dict[IPv4Network, list[str]] = {}
    for route in fabric:
        if not route.is_default and not route.to.is_link_local:
            holders[route.to] = list(dict.fromkeys([*holders.get(route.to, ()), route.device]))
    yield from ports.judge_subnets(holders)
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
                yield finding(
                    "fail" if rival.to != network else "warn", "route.rival", summary, fix
                )
