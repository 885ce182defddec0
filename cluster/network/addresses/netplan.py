"""Writes Patchbay's netplan and sysctl files, and takes devices out of other netplan files."""

import json
from collections.abc import Collection, Mapping
from ipaddress import IPv4Interface
from typing import Any

import yaml

from cluster.network.plan import Plan, Route
from cluster.nodes.facts.network.netconfig import NetConfig, Tree, load

PATH = "/etc/netplan/90-patchbay-fabric.yaml"
SYSCTL_PATH = "/etc/sysctl.d/90-patchbay-fabric.conf"
HEADER = (
    "# Written by Patchbay. Change the address plan there: the next apply overwrites this file.\n"
)

# Otherwise either half answers ARP for the other's address, and traffic arrives on the wrong one.
ARP_SETTINGS = {"arp_ignore": "1", "arp_announce": "2"}
# Replies may come round a ring the other way, so the source check must be the loose one.
ROUTED_SETTINGS = {"rp_filter": "2"}
# On the fabric only: with `ip_forward` on at boot, Docker would leave the LAN's traffic unfiltered.
FORWARDING = {"forwarding": "1"}


def settings_for(plan: Plan, node: str) -> dict[str, str]:
    """Return the sysctl settings for each of the node's 200G interfaces."""
    return (
        ARP_SETTINGS
        | (ROUTED_SETTINGS if plan.routes else {})
        | (FORWARDING if plan.forwards(node) else {})
    )


def stanza(
    stanza_id: str,
    interface: str,
    renderer: str,
    address: IPv4Interface,
    mtu: int,
    routes: Collection[Route] = (),
) -> Tree:
    """Return the netplan entry for one interface.

    The renderer is set on the device, since one for the whole file would also move the management
    port to it.
    """
    tree: Tree = {} if stanza_id == interface else {"match": {"name": interface}}
    if renderer:
        tree["renderer"] = renderer
    tree |= {"addresses": [str(address)], "mtu": mtu}
    tree |= {"dhcp4": False, "dhcp6": False, "link-local": [], "optional": True}
    if renderer == "NetworkManager":
        # Otherwise NetworkManager leaves IPv6 to the kernel, which follows any router.
        tree["networkmanager"] = {"passthrough": {"ipv6.method": "disabled"}}
    if routes:
        tree["routes"] = [{"to": str(route.to), "via": str(route.via)} for route in routes]
    return tree


def render(stanzas: Mapping[str, Tree]) -> str:
    tree = {"network": {"version": 2, "ethernets": dict(stanzas)}}
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return HEADER + yaml.dump(tree, Dumper=dumper, sort_keys=False)


def render_sysctl(settings: Mapping[str, Mapping[str, str]]) -> str:
    """Return the sysctl file for these settings, which are by interface."""
    lines = (
        f"net/ipv4/conf/{name}/{key} = {value}\n"
        for name, own in settings.items()
        for key, value in own.items()
    )
    return HEADER + "".join(lines)


def without(text: str, ids: Collection[str]) -> str | None:
    """Return the file without these Ethernet devices, or None if nothing is left.

    The other lines stay as they are, where that is possible.
    """
    wanted = load(text)
    network = wanted["network"]
    network["ethernets"] = {
        name: entry for name, entry in network["ethernets"].items() if name not in ids
    }
    if not network["ethernets"]:
        del network["ethernets"]
    if not network.keys() - {"version"}:
        return None
    cut = _cut(text, ids)
    try:
        if load(cut) == wanted:
            return cut
    except yaml.YAMLError:  # an anchor went with the lines
        pass
    return yaml.dump(json.loads(json.dumps(wanted)), Dumper=_PlainDumper, sort_keys=False)


class _PlainDumper(yaml.SafeDumper):
    """Writes `true` and `9000` without quotes, although they were read as text."""

    yaml_implicit_resolvers = {}


def _cut(text: str, ids: Collection[str]) -> str:
    def child(node: Any, name: str) -> tuple[yaml.Node, yaml.Node]:
        return next((key, value) for key, value in node.value if key.value == name)

    section, devices = child(child(yaml.compose(text, yaml.BaseLoader), "network")[1], "ethernets")
    keys = [key for key, _ in devices.value if key.value in ids]
    lines = text.splitlines(keepends=True)
    dropped: set[int] = set()
    for key in [section] if len(keys) == len(devices.value) else keys:
        last = key.start_mark.line
        for number in range(last + 1, len(lines)):
            content = lines[number].lstrip()
            if content and not content.startswith("#"):
                if len(lines[number]) - len(content) <= key.start_mark.column:
                    break
                last = number
        dropped.update(range(key.start_mark.line, last + 1))
    return "".join(line for number, line in enumerate(lines) if number not in dropped)


def read_stanza(text: str, stanza_id: str) -> Tree:
    """Read an entry of Patchbay's own file with its types, so that it is written back the same."""
    return dict(yaml.safe_load(text)["network"]["ethernets"][stanza_id])


def remainder(config: NetConfig, ids: Collection[str]) -> list[tuple[str, str, object]]:
    """Return all that the other netplan files say, in order, except of these Ethernet devices."""
    entries: list[tuple[str, str, object]] = []
    for path, tree in config.netplan.items():
        if path == PATH or not tree:
            continue
        for section, value in tree.items():
            if section == "ethernets" and isinstance(value, dict):
                entries += [
                    (section, name, entry) for name, entry in value.items() if name not in ids
                ]
            elif section != "version":
                entries.append((section, "", value))
    return entries
