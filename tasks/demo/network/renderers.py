"""Simulates netplan: merges its files, and configures interfaces as its renderers would.

It knows only IPv4, and matches interfaces only by name.
"""

from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Interface
from typing import Any

import yaml

from tasks.demo.hardware import GATEWAY, MANAGEMENT
from tasks.demo.state.disk import Disk
from tasks.demo.state.kernel import EVERYWHERE, Interface, Kernel, Route, destination
from tasks.demo.state.lab import UnitState

Tree = dict[str, Any]
FOLDERS = ("/lib/netplan", "/etc/netplan", "/run/netplan")


def _merge(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merge(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        return old + [item for item in new if item not in old]
    return new


def _definitions(network: Tree, default_renderer: str) -> dict[str, Tree]:
    ethernets = dict(network.get("ethernets") or {})
    renderer = ethernets.pop("renderer", default_renderer)
    return {name: {"renderer": renderer} | (entry or {}) for name, entry in ethernets.items()}


def generate(disk: Disk, root: str = "") -> dict[str, Tree]:
    """Return the Ethernet definitions by id. Raise ValueError where netplan would refuse."""
    by_name = {
        path.rpartition("/")[2]: path
        for folder in FOLDERS
        for path in disk.glob(f"{root}{folder}/*.yaml")
    }
    network: Tree = {}
    for _, path in sorted(by_name.items()):
        try:
            loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
            document = yaml.load(disk.read(path) or "", loader) or {}
            network = _merge(network, document.get("network") or {})
            for definition in _definitions(network, "").values():
                # Each of these raises for a bad value.
                _addresses(definition)
                _routes(definition)
                int(definition.get("mtu", 0))
        except (yaml.YAMLError, ValueError, TypeError, AttributeError, KeyError) as error:
            raise ValueError(
                f"{path}: Error in network definition: {' '.join(str(error).split())}"
            ) from None
    return _definitions(network, network.get("renderer", "networkd"))


def _addresses(definition: Tree) -> list[IPv4Interface]:
    texts = definition.get("addresses", [])
    for text in texts:
        if "/" not in text:
            raise ValueError(f"address '{text}' is missing /prefixlength")
    return [IPv4Interface(text) for text in texts]


def _routes(definition: Tree) -> list[Route]:
    return [
        Route(
            to=destination(route["to"]),
            via=IPv4Address(route["via"]) if "via" in route else None,
            metric=int(route.get("metric", 0)),
            protocol="static",
        )
        for route in definition.get("routes", [])
    ]


def matches(name: str, definition: Tree, interface: Interface) -> bool:
    pattern = definition.get("match", {"name": name}).get("name", "")
    return interface.name != "lo" and fnmatchcase(interface.name, pattern)


def profile_name(name: str, definition: Tree) -> str:
    return str(definition.get("networkmanager", {}).get("name", f"netplan-{name}"))


def renderer_of(kernel: Kernel, interface: Interface) -> str:
    return str(kernel.netplan.get(interface.definition, {}).get("renderer", ""))


def choose(kernel: Kernel, interface: Interface) -> str:
    """Return the id of the definition that an interface gets.

    networkd takes the first match by name. NetworkManager ends up on a static profile, since DHCP
    times out.
    """

    def rank(name: str) -> tuple[bool, bool, str]:
        by_profile = kernel.netplan[name]["renderer"] == "NetworkManager"
        return by_profile, by_profile and not kernel.netplan[name].get("addresses"), name

    candidates = (
        name
        for name, definition in kernel.netplan.items()
        if definition["renderer"] in kernel.managers and matches(name, definition, interface)
    )
    return min(candidates, key=rank, default="")


def configure(unit: UnitState, interface: Interface, name: str) -> None:
    """Apply that definition, or none, to an interface. As on a real unit, an old MTU stays."""
    if interface.definition or name:
        interface.addresses, interface.routes, interface.leased = [], [], False
    interface.definition = name
    if not name:
        return
    definition = unit.kernel.netplan[name]
    interface.up = True
    interface.mtu = int(definition.get("mtu", 0)) or interface.mtu
    if definition.get("link-local") == []:
        interface.settings["ipv6/addr_gen_mode"] = "1"
    if interface.linked:
        interface.addresses = _addresses(definition)
        interface.routes = _routes(definition)
    # Only the LAN has a DHCP server.
    if interface.name == MANAGEMENT and definition.get("dhcp4") in ("true", "yes"):
        interface.leased = True
        interface.addresses.append(IPv4Interface(f"{unit.address}/24"))
        interface.routes.append(
            Route(EVERYWHERE, IPv4Address(GATEWAY), IPv4Address(unit.address), 100, "dhcp")
        )
