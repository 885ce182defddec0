"""Takes a snapshot of some files and interfaces, and brings the node to one. Applying and undoing are the same act."""

import itertools
import re
import time
from contextlib import suppress
from typing import Any, TypedDict

from . import bystanders, live
from .host import Host, Ran

SETTINGS = (
    *("ipv4/arp_ignore", "ipv4/arp_announce", "ipv4/forwarding", "ipv4/rp_filter"),
    *("ipv6/disable_ipv6", "ipv6/addr_gen_mode"),
)
IP_FORWARD = "/proc/sys/net/ipv4/ip_forward"
UNITS = "/etc/systemd/system"
SETTLE_SECONDS = 8
RETIRED = ".retired~"  # ends the name of a copy of an owner's file


class File(TypedDict):
    text: str
    mode: int


class Link(TypedDict):
    renderer: str
    profile: str  # NetworkManager's name for it; empty for none
    enabled: bool
    mtu: int
    addresses: list[str]
    routes: list[list[str]]  # each as the words of `ip route`
    settings: dict[str, str]


class _Services(TypedDict, total=False):
    units: list[str]  # each is stopped before the files change, and then enabled and started if its file exists


class State(_Services):
    files: dict[str, File | None]
    links: dict[str, Link]
    is_snapshot: bool


def _setting_path(interface: str, setting: str) -> str:
    family, name = setting.split("/")
    return f"/proc/sys/net/{family}/conf/{interface}/{name}"


def _profile(host: Host, interface: str) -> str:
    return host.run(["nmcli", "-e", "no", "-g", "GENERAL.CONNECTION", "device", "show", interface]).out.strip()


def sparing_copies(host: Host, wanted: State) -> State:
    """A file that is retired a second time gets a numbered copy, since the first one holds the original."""
    files = {}
    for path, file in wanted["files"].items():
        if file and path.endswith(RETIRED) and not wanted["is_snapshot"]:
            stem, numbers = path.removesuffix(RETIRED), itertools.count(2)
            while host.read(path) not in (None, file["text"]):
                path = f"{stem}.{next(numbers)}{RETIRED}"
        files[path] = file
    return State(files=files, links=wanted["links"], units=wanted.get("units", []), is_snapshot=wanted["is_snapshot"])


def snapshot(host: Host, wanted: State) -> State:
    """The present state of all that `wanted` would change."""
    rows, routes = live.interfaces(host), live.fixed_routes(host)
    files: dict[str, File | None] = {
        path: None if (text := host.read(path)) is None else File(text=text, mode=host.mode(path))
        for path in wanted["files"]
    }
    links = {
        name: Link(
            renderer=link["renderer"],
            profile=_profile(host, name) if link["renderer"] == "NetworkManager" else "",
            enabled="UP" in rows[name]["flags"],
            mtu=rows[name]["mtu"],
            addresses=live.fixed_addresses(rows[name]),
            routes=routes.get(name, []),
            settings={key: value.strip() for key in SETTINGS if (value := host.read(_setting_path(name, key)))},
        )
        for name, link in wanted["links"].items()
        if name in rows
    }
    return State(files=files, links=links, units=wanted.get("units", []), is_snapshot=True)


def reach(host: Host, state: State) -> None:
    """Raises unless the interfaces read back as wanted.

    A new configuration must come from its files, or it would not survive a reboot. A snapshot is restored by any
    means, since it may have been typed in by hand.
    """
    by_any_means, units = state["is_snapshot"], state.get("units", [])
    for unit in units:
        host.run(["systemctl", "stop", unit])
    faults = _write_files(host, state["files"])
    if not faults or by_any_means:
        with bystanders.keeping_addresses(host, state["links"]):
            with bystanders.keeping_files(host, state["links"]):
                generated = host.run(["netplan", "generate"])
                if units:
                    host.run(["systemctl", "daemon-reload"])  # it runs netplan's generator too
            if generated.code and not by_any_means:
                # It quotes the faulty line above a caret, and that line may hold a Wi-Fi key.
                reason = re.sub(r"(?m)^.*\n[ \t]*\^$", "", generated.err).strip()
                raise RuntimeError(f"netplan refused the configuration: {reason}")
            complaints = [ran.err.strip() for ran in _activate(host, state["links"]) if ran.code]
            if differences := _settle(host, state["links"], by_any_means):
                faults += differences + complaints
        faults += _start(host, units)
    if faults:
        raise RuntimeError("; ".join(faults))


def _write_files(host: Host, files: dict[str, File | None]) -> list[str]:
    faults = []
    for path, file in sorted(files.items(), key=lambda item: item[1] is not None):  # removing first frees space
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
        path, wish = f"{UNITS}/{unit}", f"{UNITS}/multi-user.target.wants/{unit}"
        if host.read(path) is None:
            host.remove(wish)
            continue
        host.link(wish, path)
        if (ran := host.run(["systemctl", "start", unit])).code:
            faults.append(f"{unit} did not start: {ran.err.strip()}")
    return faults


def _activate(host: Host, links: dict[str, Link]) -> list[Ran]:
    """Reloads only these interfaces. `netplan apply` would restart NetworkManager and drop management with it."""
    networkd = [name for name, link in links.items() if link["renderer"] == "networkd"]
    commands = []
    if networkd:
        commands += [["systemctl", "start", "systemd-networkd"], ["networkctl", "reload"]]
        commands += [["networkctl", "reconfigure", *networkd]]
    if len(networkd) < len(links):
        commands += [["nmcli", "connection", "reload"]]
    for name, link in links.items():
        if link["profile"]:
            wait = str(SETTLE_SECONDS if link["addresses"] else 0)  # a DHCP profile waits for a server in vain
            commands += [["nmcli", "--wait", wait, "connection", "up", "id", link["profile"], "ifname", name]]
    return [host.run(argv) for argv in commands]


def _settle(host: Host, links: dict[str, Link], by_any_means: bool) -> list[str]:
    """Renderers work in the background and leave MTUs and old addresses behind. Corrects until two looks agree."""
    start, calm = time.monotonic(), 0
    while True:
        waited = time.monotonic() - start
        rows = live.interfaces(host)
        differences = [
            difference
            for name, link in links.items()
            if name in rows  # an uncabled NIC leaves the bus
            for difference in _correct(host, rows[name], link, add_addresses=by_any_means and waited > 1)
        ]
        calm = 0 if differences else calm + 1
        if calm == 2 or waited > SETTLE_SECONDS:
            break
        time.sleep(0.15)
    for name, link in links.items():
        for setting, value in link["settings"].items():
            if setting == "ipv4/forwarding" and (host.read(IP_FORWARD) or "").strip() == "1":
                value = "1"  # Docker has switched it on everywhere, and its containers depend on that
            if (host.read(_setting_path(name, setting)) or "").strip() != value:
                with suppress(OSError):
                    host.tune(_setting_path(name, setting), value)
        for route in live.fixed_routes(host).get(name, ()) if by_any_means else ():
            if "via" in route and route not in link["routes"]:
                host.run(["ip", "route", "delete", *route, "dev", name])
        for route in link["routes"]:
            host.run(["ip", "route", "replace", *route, "dev", name])
    return differences


def _correct(host: Host, row: dict[str, Any], link: Link, add_addresses: bool) -> list[str]:
    name, held = row["ifname"], live.fixed_addresses(row)
    differences = []
    if row["mtu"] != link["mtu"] or ("UP" in row["flags"]) != link["enabled"]:
        differences.append(f"{name} did not take MTU {link['mtu']}")
        host.run(["ip", "link", "set", "dev", name, "mtu", str(link["mtu"]), "up" if link["enabled"] else "down"])
    for address in set(held) - set(link["addresses"]):
        differences.append(f"{name} still has {address}")
        host.run(["ip", "address", "delete", address, "dev", name])
    for address in set(link["addresses"]) - set(held):
        differences.append(f"{name} did not get {address}")
        if add_addresses:
            host.run(["ip", "address", "add", address, "dev", name])
    return differences
