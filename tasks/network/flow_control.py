"""Reads the nodes' flow control (PFC and ECN), and works out the change that turns it on or off."""

from dataclasses import dataclass
from re import fullmatch
from typing import Any

from cluster.network import lossless
from cluster.network.lossless import UNIT, UNIT_PATH, Before
from cluster.network.wiring import Wiring
from cluster.nodes.facts.network import dcb
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Raw, Request
from cluster.results import Problem
from cluster.text import last_line, listed
from cluster.validation.checks.repairs import HostChange
from tasks.jobs.run import Run
from tasks.nodes import host_changes
from tasks.nodes.observe import read_links
from tasks.remote.node import Remote

ENABLED = f"/etc/systemd/system/multi-user.target.wants/{UNIT}"
UNIT_REQUEST = Request(files=(UNIT_PATH, ENABLED))
RELOAD = ["systemctl", "daemon-reload"]


@dataclass(frozen=True)
class Change:
    node: NodeFacts
    host_change: HostChange

    def describe(self) -> dict[str, Any]:
        return {"node": self.node.name, "renderer": "dcb", **self.host_change.describe()}


def switched_interfaces(node: NodeFacts, wiring: Wiring) -> list[str]:
    """Return the interfaces in the node's own order, which the stored service's text follows."""
    ports = {cable.a.port for cable in wiring.switch_cables if cable.a.node == node.name}
    return [function.name for function in node.functions.values() if function.port in ports]


def read(remote: Remote, node: NodeFacts, wiring: Wiring) -> Raw:
    """Read the PFC settings for a validation. The details are read only where PFC is on."""
    interfaces = switched_interfaces(node, wiring)
    if not interfaces:
        return Raw()
    raw = remote.gather(UNIT_REQUEST | dcb.pfc_request(interfaces))
    settings = {name: dcb.parse_qos(raw, name) for name in interfaces}
    pausing = [name for name, qos in settings.items() if qos and qos.pfc]
    return raw | remote.gather(dcb.detail_request(pausing)) if pausing else raw


def changes(run: Run, step: str, off: bool) -> dict[str, Change]:
    """Return the change for each node that needs one."""
    wiring = run.cluster.wiring()
    if not (off or wiring.switched_nodes):
        summary = (
            f"No cable of {run.cluster} leads to a switch."
            " A direct cable has one sender, and needs no PFC."
        )
        raise Problem("lossless.switch", summary, "If there is a switch, find the cables again.")
    planned = run.each(step, lambda remote: change_of(remote, wiring, off))
    return {name: change for name, change in planned.items() if change.host_change}


def change_of(remote: Remote, wiring: Wiring, off: bool) -> Change:
    node = read_links(remote)
    files = remote.gather(UNIT_REQUEST).files
    text = files.get(UNIT_PATH)
    earlier = _recorded(node, text)
    wanted = [] if off else switched_interfaces(node, wiring)
    if not (off or wanted) and node.name in wiring.switched_nodes:
        raise _refusal(node, "the ConnectX-7 is not there.", "Plug its cable in, and reboot it.")
    left = [name for name in earlier if name not in wanted and name in node.interfaces]
    now = _states(remote, node, [*wanted, *left])
    commands = [argv for name in left for argv in lossless.undoing(name, earlier[name], now[name])]
    if not wanted:
        removal = [["systemctl", "disable", "--now", UNIT], ["rm", "-f", UNIT_PATH], RELOAD]
        return Change(node, HostChange(commands=commands + removal if text is not None else []))
    kept = {name: earlier.get(name, now[name]) for name in wanted}
    for name in wanted:  # ECN that has been turned off since is also to be turned on at boot
        kept[name] = kept[name].model_copy(
            update={"ecn_off": sorted({*kept[name].ecn_off, *now[name].ecn_off})}
        )
        if not lossless.is_set(now[name]):
            commands += lossless.setting(name, now[name])
    after = lossless.unit_text(kept)
    if after != text or ENABLED not in files:
        commands += [RELOAD, ["systemctl", "enable", UNIT]]
    return Change(node, HostChange({UNIT_PATH: text}, {UNIT_PATH: after}, commands))


def undo(remote: Remote, change: Change) -> None:
    """Undo the commands of a change that failed midway."""
    earlier = lossless.recorded(change.host_change.after[UNIT_PATH])
    now = _states(remote, change.node, list(earlier))
    commands = [
        argv
        for name, before in earlier.items()
        for argv in lossless.undoing(name, before, now[name])
    ]
    host_changes.apply(remote, change.node, HostChange(commands=commands))


def remove_from_node(remote: Remote) -> None:
    """Undo Patchbay's PFC settings on a node that leaves its cluster."""
    change = change_of(remote, Wiring((remote.name,)), off=True)
    host_changes.apply(remote, change.node, change.host_change)


def _refusal(node: NodeFacts, why: str, fix: str) -> Problem:
    return Problem("lossless.refused", f"On {node.name}, {why}", fix, [node.name])


def _recorded(node: NodeFacts, text: str | None) -> dict[str, Before]:
    try:
        return {} if text is None else lossless.recorded(text)
    except ValueError:
        fix = f"On {node.name}, run `sudo systemctl disable {UNIT}`, delete that file, and reboot."
        raise _refusal(
            node, f"{UNIT_PATH} has lost its record of the earlier settings.", fix
        ) from None


def _states(remote: Remote, node: NodeFacts, interfaces: list[str]) -> dict[str, Before]:
    invalid = [name for name in interfaces if not fullmatch(lossless.INTERFACE, name)]
    if invalid:
        raise _refusal(
            node,
            f"a service cannot name {listed(invalid)}.",
            "Name it with letters, digits, - and _.",
        )
    raw = remote.gather(dcb.pfc_request(interfaces) | dcb.detail_request(interfaces))
    states = {}
    for name in interfaces:
        qos = dcb.parse_qos(raw, name)
        outputs = (raw.commands[f"dcb {tool} {name}"] for tool in ("pfc", "app"))
        errors = [last_line(output.err) for output in outputs if not output.ok]
        if errors or not qos:
            why = " ".join([f"`dcb` does not give the settings of {name}.", *errors[:1]]).strip()
            raise _refusal(node, why, "It needs iproute2 5.11 or later, and the mlx5 driver.")
        states[name] = lossless.state_of(raw, name, qos)
    return states
