"""The demo's switch faults: mistakes that owners make, as the commands that make them."""

from typing import NamedTuple

from cluster.results import Problem
from tasks.demo.routeros.device import Device
from tasks.demo.state.switch_menus import LANES

LEGS = [lane for lane in LANES if lane.startswith("qsfp56-dd") and lane[-1] in "15"]
FAST = [*LEGS, "qsfp56-1-1", "qsfp56-2-1"]


class Trap(NamedTuple):
    title: str
    script: str


def _each(command: str, ports: list[str]) -> str:
    return "\n".join(command.format(port) for port in ports)


_ETHERNET = "/interface ethernet set [find default-name={}] "
_QOS_PORT = "/interface ethernet switch qos port set [find name={}] "
TRAPS = {
    "breakout": Trap(
        "Let the breakouts negotiate", _each(_ETHERNET + "auto-negotiation=yes", LEGS)
    ),
    "l2mtu": Trap(
        "Leave the frame size (l2mtu) at its default",
        _each(_ETHERNET + "l2mtu=1584 mtu=1500", FAST),
    ),
    "rstp": Trap(
        "Give the LAN uplink its usual path cost",
        "/interface bridge port set [find interface=ether1] !path-cost !internal-path-cost",
    ),
    "second-bridge": Trap(
        "Move the 200G network to a second bridge",
        ":do { /interface bridge add name=fabric } on-error={}\n"
        + _each("/interface bridge port set [find interface={}] bridge=fabric", FAST),
    ),
    "shaper": Trap(
        "Cap the queues at 100G",
        _each(_QOS_PORT + "egress-rate-queue1=100G egress-rate-queue3=100G", FAST),
    ),
    "leg-100g": Trap(
        "Force one breakout port to 100G",
        _each(_ETHERNET + "auto-negotiation=no speed=100G-baseCR4", LEGS[:1]),
    ),
    "fec-off": Trap(
        "Turn FEC off on one breakout port", _each(_ETHERNET + "fec-mode=off", LEGS[:1])
    ),
}


def inject(devices: list[Device], name: str) -> None:
    """Put a fault into the switches. It stays until Patchbay or their consoles fix it."""
    if name not in TRAPS:
        summary = f"The demo has no switch fault “{name[:60]}”."
        raise Problem("demo.fault", summary, f"Choose from {', '.join(TRAPS)}.")
    if not devices:
        fix = "Start the panel with `patchbay up --demo two-switches`."
        raise Problem("demo.fault", "This cluster has no simulated switch.", fix)
    for device in devices:
        device.run(TRAPS[name].script)
