"""Writes a RouterOS script that sets up a CRS812, without having read the switch."""

from cluster.network.switches import crs812
from cluster.network.switches.change import BACKUP, commands
from cluster.network.switches.edits import Edit, quoted
from cluster.network.switches.facts import (
    CHIPS,
    ETHERNET,
    MEMBERS,
    QOS_PORTS,
    QOS_QUEUES,
    RESOURCE,
    SwitchFacts,
)
from cluster.network.switches.lossless import queue_row, turn_on
from cluster.network.switches.misconfigurations import FORCED, HIGHEST_COST, JUMBO
from cluster.network.switches.switching import Switching

UPLINKS = ("ether1", "ether2")
ASSUMED_VERSION = "7.25"


def planned_commands(switching: Switching, name: str, lossless: bool = False) -> str:
    """Return the script for a switch in its factory state, where one bridge holds every port.

    Until one breakout port is known to be in use, it sets them all.
    """
    used = switching.ports_of(name)
    wanted = used if any(map(crs812.breakout_number, used)) else (*used, *crs812.LEGS)
    qsfp_ports = set(map(crs812.qsfp_port_of, wanted))
    ports = [port for port in crs812.PORTS if crs812.qsfp_port_of(port) in qsfp_ports]
    parts = [
        f"# {quoted(name)}: a {crs812.TITLE} with RouterOS 7 in its factory state. Not tried on a"
        " real switch.\n# Paste it in Safe Mode (Ctrl-X), with no model running: the links drop"
        f" for a few seconds.\n/system backup save name={BACKUP}\n"
    ]
    if any(trunk.b.switch == name for trunk in switching.links):
        edits = [Edit("set", MEMBERS, {"interface": port}, HIGHEST_COST) for port in UPLINKS]
        parts.append(
            "# Or RSTP would prefer the LAN uplink, and block the link between the"
            f" switches.\n{commands(edits)}"
        )
    parts.append("# Breakouts do not negotiate, and each port needs room for jumbo frames.\n")
    for port in ports:
        parts[-1] += (
            f"# {port}: {quoted(str(used[port])) if port in used else 'free, or not yet known'}\n"
        )
        parts[-1] += commands([Edit("set", ETHERNET, {"default-name": port}, FORCED | JUMBO)])
    edits = [Edit("set", MEMBERS, {"interface": port}, {"hw": "true"}) for port in ports]
    parts.append(f"# The chip offloads one bridge only: make no second one.\n{commands(edits)}")
    if lossless:
        facts = _factory_state(name, ports)
        edits = turn_on(facts, list(facts.ports.values()))
        parts.append(f"# PFC and ECN, for RouterOS {ASSUMED_VERSION} or later.\n{commands(edits)}")
    return "\n".join(parts)


def _factory_state(name: str, ports: list[str]) -> SwitchFacts:
    named = [{"name": port} for port in ports]
    queues = [queue_row(number) for number in range(8)]
    chips = [{"name": "switch1", "qos-hw-offloading": "false"}]
    version = [{"version": ASSUMED_VERSION}]
    menus = {RESOURCE: version, ETHERNET: named, QOS_PORTS: named, QOS_QUEUES: queues, CHIPS: chips}
    return SwitchFacts(name, menus)
