"""Reads the nodes' PFC and ECN, and works out the change that turns them on or off."""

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
    mend: HostChange

    def describe(self) -> dict[str, Any]:
        return {"node": self.node.name, "renderer": "dcb", **self.mend.describe()}


def switched_interfaces(node: NodeFacts, wiring: Wiring) -> list[str]:
    ports = {cable.a.port for cable in wiring.cables if cable.switch and cable.a.node == node.name}
    return [function.name for function in node.functions.values() if function.port in ports]


def read(remote: Remote, node: NodeFacts, wiring: Wiring) -> Raw:
    """For a validation. Where no priority pauses, as on most clusters, the rest does not matter."""
    interfaces = switched_interfaces(node, wiring)
    if not interfaces:
        return Raw()
    raw = remote.gather(UNIT_REQUEST | dcb.pfc_request(interfaces))
    pausing = [name for name in interfaces if (qos := dcb.parse_qos(raw, name)) and qos.pfc]
    return raw | remote.gather(dcb.detail_request(pausing)) if pausing else raw


def changes(run: Run, step: str, off: bool) -> dict[str, Change]:
    """For the nodes that need one."""
    wiring = run.cluster.wiring()
    if not (off or any(cable.switch for cable in wiring.cables)):
        summary = (
            f"No cable of {run.cluster} leads to a switch. A direct cable has one sender, and needs"
            " no PFC."
        )
        raise Problem("lossless.switch", summary, "If there is a switch, find the cables again.")
    planned = run.each(step, lambda remote: change_of(remote, wiring, off))
    return {name: change for name, change in planned.items() if change.mend}


def change_of(remote: Remote, wiring: Wiring, off: bool) -> Change:
    node = read_links(remote)
    files = remote.gather(UNIT_REQUEST).files
    text = files.get(UNIT_PATH)
    befores = _recorded(node, text)
    wanted = [] if off else switched_interfaces(node, wiring)
    if not (off or wanted) and any(
        cable.switch and cable.a.node == node.name for cable in wiring.cables
    ):
        raise _refusal(node, "the ConnectX-7 is not there.", "Plug its cable in, and reboot it.")
    left = [name for name in befores if name not in wanted and name in node.interfaces]
    now = _states(remote, node, [*wanted, *left])
    commands = [argv for name in left for argv in lossless.undoing(name, befores[name], now[name])]
    if not wanted:
        removal = [["systemctl", "disable", "--now", UNIT], ["rm", "-f", UNIT_PATH], RELOAD]
        return Change(node, HostChange(commands=commands + removal if text is not None else []))
    kept = {name: befores.get(name, now[name]) for name in wanted}
    for name in wanted:  # ECN that has been turned off since is also to be turned on at boot
        kept[name] = kept[name].model_copy(
            update={"ecn_off": sorted({*kept[name].ecn_off, *now[name].ecn_off})}
        )
        commands += [] if lossless.is_set(now[name]) else lossless.setting(name, now[name])
    after = lossless.unit_text(kept)
    commands += (
        [RELOAD, ["systemctl", "enable", UNIT]] if after != text or ENABLED not in files else []
    )
    return Change(node, HostChange({UNIT_PATH: text}, {UNIT_PATH: after}, commands))


def take_back(remote: Remote, change: Change) -> None:
    befores = lossless.recorded(change.mend.after[UNIT_PATH])
    now = _states(remote, change.node, list(befores))
    commands = [
        argv
        for name, before in befores.items()
        for argv in lossless.undoing(name, before, now[name])
    ]
    host_changes.carry_out(remote, change.node, HostChange(commands=commands))


def withdraw(remote: Remote) -> None:
    """For a node that leaves."""
    change = change_of(remote, Wiring((remote.name,)), off=True)
    host_changes.carry_out(remote, change.node, change.mend)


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
    odd = [name for name in interfaces if not fullmatch(lossless.INTERFACE, name)]
    if odd:
        raise _refusal(
            node, f"a service cannot name {listed(odd)}.", "Name it with letters, digits, - and _."
        )
    raw, states = remote.gather(dcb.pfc_request(interfaces) | dcb.detail_request(interfaces)), {}
    for name in interfaces:
        qos = dcb.parse_qos(raw, name)
        failed = [
            output
            for tool in ("pfc", "app")
            if not (output := raw.commands[f"dcb {tool} {name}"]).ok
        ]
        if failed or not qos:
            why = (
                f"`dcb` does not give the settings of {name}."
                f" {last_line(failed[0].err) if failed else ''}"
            )
            raise _refusal(
                node, why.strip(), "It needs iproute2 5.11 or later, and the mlx5 driver."
            )
        states[name] = lossless.state_of(raw, name, qos)
    return states
