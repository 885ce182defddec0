"""The demo's switch faults: common wrong settings, each with the commands that cause it."""

from typing import NamedTuple

from cluster.results import Problem
from tasks.demo.layouts import FAST, LEGS
from tasks.demo.routeros.device import Device


class SwitchFault(NamedTuple):
    title: str
    script: str


def _each(command: str, ports: tuple[str, ...]) -> str:
    return "\n".join(command.format(port) for port in ports)


_ETHERNET = "/interface ethernet set [find default-name={}] "
_QOS_PORT = "/interface ethernet switch qos port set [find name={}] "
SWITCH_FAULTS = {
    "breakout": SwitchFault(
        "Let the breakouts negotiate", _each(_ETHERNET + "auto-negotiation=yes", LEGS)
    ),
    "l2mtu": SwitchFault(
        "Leave the frame size (l2mtu) at its default",
        _each(_ETHERNET + "l2mtu=1584 mtu=1500", FAST),
    ),
    "rstp": SwitchFault(
        "Give the LAN uplink its usual path cost",
        "/interface bridge port set [find interface=ether1] !path-cost !internal-path-cost",
    ),
    "second-bridge": SwitchFault(
        "Move the 200G network to a second bridge",
        ":do { /interface bridge add name=fabric } on-error={}\n"
        + _each("/interface bridge port set [find interface={}] bridge=fabric", FAST),
    ),
    "shaper": SwitchFault(
        "Cap the queues at 100G",
        _each(_QOS_PORT + "egress-rate-queue1=100G egress-rate-queue3=100G", FAST),
    ),
    "leg-100g": SwitchFault(
        "Force one breakout port to 100G",
        _each(_ETHERNET + "auto-negotiation=no speed=100G-baseCR4", LEGS[:1]),
    ),
    "fec-off": SwitchFault(
        "Turn FEC off on one breakout port", _each(_ETHERNET + "fec-mode=off", LEGS[:1])
    ),
}


def inject(devices: list[Device], name: str) -> None:
    """Put a fault into the switches. It stays until Patchbay or their consoles fix it."""
    if name not in SWITCH_FAULTS:
        summary = f"The demo has no switch fault “{name[:60]}”."
        raise Problem("demo.fault", summary, f"Choose from {', '.join(SWITCH_FAULTS)}.")
    if not devices:
        fix = "Start the panel with `patchbay up --demo two-switches`."
        raise Problem("demo.fault", "This cluster has no simulated switch.", fix)
    for device in devices:
        device.run(SWITCH_FAULTS[name].script)
