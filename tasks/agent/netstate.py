"""Saves and restores the state of a node's network files and interfaces.

Applying a change and undoing it are the same operation: both bring the node to a `State`.
"""

import itertools
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypedDict

from . import bystanders, live, profiles, trial
from .host import Host, Ran

SETTINGS = (
    "ipv4/arp_ignore",
    "ipv4/arp_announce",
    "ipv4/forwarding",
    "ipv4/rp_filter",
    "ipv6/disable_ipv6",
    "ipv6/addr_gen_mode",
)
IP_FORWARD = "/proc/sys/net/ipv4/ip_forward"
UNITS = "/etc/systemd/system"
SETTLE_SECONDS = 8
RETIRED = ".retired~"  # ends the name of a copy of an owner's file


class File(TypedDict):
    text: str
    mode: int


class _OptionalLinkKeys(TypedDict, total=False):
    active: profiles.Active


class Link(_OptionalLinkKeys):
    renderer: str
    profile: str  # NetworkManager's name for it; empty for none
    enabled: bool
    mtu: int
    addresses: list[str]
    routes: list[list[str]]  # each as the words of `ip route`
    settings: dict[str, str]


class _OptionalStateKeys(TypedDict, total=False):
    # Each is stopped before the files change, and then enabled and started if its file exists.
    units: list[str]
    uplinks: dict[str, dict[str, str]]  # settings of interfaces that are otherwise left alone


class State(_OptionalStateKeys):
    files: dict[str, File | None]
    links: dict[str, Link]
    is_snapshot: bool


def _setting_path(interface: str, setting: str) -> str:
    family, name = setting.split("/")
    return f"/proc/sys/net/{family}/conf/{interface}/{name}"


def _settings(host: Host, interface: str, keys: Iterable[str]) -> dict[str, str]:
    return {
        key: value.strip() for key in keys if (value := host.read(_setting_path(interface, key)))
    }


def _tune(host: Host, interface: str, settings: dict[str, str]) -> None:
    for setting, value in settings.items():
        if setting == "ipv4/forwarding" and (host.read(IP_FORWARD) or "").strip() == "1":
            value = "1"  # Docker has switched it on everywhere, and its containers depend on that
        if (host.read(_setting_path(interface, setting)) or "").strip() != value:
            with suppress(OSError):
                host.tune(_setting_path(interface, setting), value)


def sparing_copies(host: Host, wanted: State) -> State:
    """Return the state with a numbered name for the copy of a file that was retired before.

    The first copy holds the original, and must not be overwritten.
    """
    files = {}
    for path, file in wanted["files"].items():
        if file and path.endswith(RETIRED) and not wanted["is_snapshot"]:
            stem = path.removesuffix(RETIRED)
            numbers = itertools.count(2)
            while host.read(path) not in (None, file["text"]):
                path = f"{stem}.{next(numbers)}{RETIRED}"
        files[path] = file
    return {**wanted, "files": files}


def snapshot(host: Host, wanted: State) -> State:
    """Return the present state of all that `wanted` would change."""
    rows = live.interfaces(host)
    routes = live.fixed_routes(host)
    files: dict[str, File | None] = {
        path: None if (text := host.read(path)) is None else File(text=text, mode=host.mode(path))
        for path in wanted["files"]
    }
    links = {
        name: Link(
            renderer=link["renderer"],
            profile="",
            enabled="UP" in rows[name]["flags"],
            mtu=rows[name]["mtu"],
            addresses=live.fixed_addresses(rows[name]),
            routes=routes.get(name, []),
            settings=_settings(host, name, SETTINGS),
        )
        for name, link in wanted["links"].items()
        if name in rows
    }
    managed = _under_network_manager(links)
    for profile in profiles.listed(host) if managed else ():
        if profile.device in managed:
            links[profile.device]["profile"] = profile.name
            links[profile.device]["active"] = profiles.kept(host, profile)
    uplinks = {
        name: _settings(host, name, keys) for name, keys in wanted.get("uplinks", {}).items()
    }
    return State(
        files=files, links=links, units=wanted.get("units", []), uplinks=uplinks, is_snapshot=True
    )


def _under_network_manager(links: dict[str, Link]) -> dict[str, Link]:
    return {name: link for name, link in links.items() if link["renderer"] == "NetworkManager"}


def reach(host: Host, state: State) -> None:
    """Bring the node to a state, and raise unless the interfaces then read back as wanted.

    A new configuration must come from its files, or it would not survive a reboot. A snapshot is
    restored by any means, since it may have been typed in by hand.
    """
    by_any_means = state["is_snapshot"]
    units = state.get("units", [])
    for unit in units:
        host.run(["systemctl", "stop", unit])
    faults = _write_files(host, state["files"])
    if not faults or by_any_means:
        with bystanders.keeping_addresses(host, state["links"]):
            with bystanders.keeping_files(host, state["links"]):
                loaded = _generate(host, state)
            complaints = [
                ran.err.strip() for ran in (loaded, *_activate(host, state["links"])) if ran.code
            ]
            differences = _settle(host, state["links"], by_any_means)
            if differences:
                faults += differences + complaints
        _restrict_uplinks(host, state)
        faults += _start(host, units)
    if faults:
        raise RuntimeError("; ".join(faults))


def _generate(host: Host, state: State) -> Ran:
    """Take every step that rewrites netplan's generated files. Return how the profiles loaded."""
    generated = host.run(["netplan", "generate"])
    if generated.code and not state["is_snapshot"]:
        raise RuntimeError(f"netplan refused the configuration: {trial.reason(generated.err)}")
    if state.get("units"):
        host.run(["systemctl", "daemon-reload"])  # it runs netplan's generator too
    links = _under_network_manager(state["links"])
    if not links:
        return Ran(0)
    # Ubuntu's NetworkManager runs netplan too, before it reads a profile.
    return profiles.load(
        host, state["links"], state["files"], [link.get("active", {}) for link in links.values()]
    )


def _restrict_uplinks(host: Host, state: State) -> None:
    """Tune the LAN ports, and forget what the 200G ports have learnt from their ARP answers."""
    for name, settings in state.get("uplinks", {}).items():
        _tune(host, name, settings)
    for name in state["links"] if state.get("uplinks") else ():
        host.run(["ip", "neigh", "flush", "dev", name])


def _write_files(host: Host, files: dict[str, File | None]) -> list[str]:
    faults = []
    # Removing first frees space.
    for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
        try:
            if file is None:
                host.remove(path)
            elif host.read(path) != file["text"]:
                host.write(path, file["text"], file["mode"])
        except OSError as error:
            faults.append(f"cannot write {path}: {error.strerror}")
    return faults


def _start(host: Host, units: list[str]) -> list[str]:
    faults = []
    for unit in units:
        path = f"{UNITS}/{unit}"
        enabling_link = f"{UNITS}/multi-user.target.wants/{unit}"
        if host.read(path) is None:
            host.remove(enabling_link)
            continue
        host.link(enabling_link, path)
        ran = host.run(["systemctl", "start", unit])
        if ran.code:
            faults.append(f"{unit} did not start: {ran.err.strip()}")
    return faults


def _activate(host: Host, links: dict[str, Link]) -> list[Ran]:
    """Reload only these interfaces.

    `netplan apply` would restart NetworkManager, and drop the management port with it.
    """
    networkd = [name for name, link in links.items() if link["renderer"] == "networkd"]
    done = []
    if networkd:
        done.append(host.run(["systemctl", "start", "systemd-networkd"]))
        done.append(host.run(["networkctl", "reload"]))
        done.append(host.run(["networkctl", "reconfigure", *networkd]))
    with_profile = [name for name, link in links.items() if link["profile"]]
    known = profiles.listed(host) if with_profile else []

    def activate(name: str) -> Ran:
        link = links[name]
        wait = SETTLE_SECONDS if link["addresses"] else 0  # DHCP may wait for a server in vain
        uuid = link.get("active", {}).get("uuid", "")
        return profiles.activate(host, known, name, links, link["profile"], uuid, wait)

    # All at once, since NetworkManager spends a while checking that each address is free.
    with ThreadPoolExecutor() as pool:
        return [*done, *pool.map(activate, with_profile)]


def _settle(host: Host, links: dict[str, Link], by_any_means: bool) -> list[str]:
    """Correct the interfaces until they are right twice in a row. Return what is still wrong.

    Renderers work in the background, and leave MTUs and old addresses behind.
    """
    start = time.monotonic()
    right_in_a_row = 0
    while True:
        waited = time.monotonic() - start
        rows = live.interfaces(host)
        differences, leases = [], []
        for name, link in links.items():
            if name not in rows:  # an uncabled NIC leaves the bus
                continue
            add_addresses = by_any_means and waited > 1
            differences += _correct(host, rows[name], link, add_addresses)
            if not by_any_means and link["addresses"] and live.has_lease(rows[name]):
                leases.append(f"{name} still has a DHCP lease")
        differences += leases
        right_in_a_row = 0 if differences else right_in_a_row + 1
        if right_in_a_row == 2 or waited > SETTLE_SECONDS:
            break
        time.sleep(0.15)
    for name, link in links.items():
        _tune(host, name, link["settings"])
        for route in live.fixed_routes(host).get(name, ()) if by_any_means else ():
            if "via" in route and route not in link["routes"]:
                host.run(["ip", "route", "delete", *route, "dev", name])
        for route in link["routes"]:
            host.run(["ip", "route", "replace", *route, "dev", name])
    return differences


def _correct(host: Host, row: dict[str, Any], link: Link, add_addresses: bool) -> list[str]:
    name = row["ifname"]
    held = live.fixed_addresses(row)
    differences = []
    if row["mtu"] != link["mtu"] or ("UP" in row["flags"]) != link["enabled"]:
        differences.append(f"{name} did not take MTU {link['mtu']}")
        up_or_down = "up" if link["enabled"] else "down"
        host.run(["ip", "link", "set", "dev", name, "mtu", str(link["mtu"]), up_or_down])
    for address in set(held) - set(link["addresses"]):
        differences.append(f"{name} still has {address}")
        host.run(["ip", "address", "delete", address, "dev", name])
    for address in set(link["addresses"]) - set(held):
        differences.append(f"{name} did not get {address}")
        if add_addresses:
            host.run(["ip", "address", "add", address, "dev", name])
    return differences
