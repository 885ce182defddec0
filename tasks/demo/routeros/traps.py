"""The mistakes that owners make on a switch, as the commands that make them."""

from typing import TYPE_CHECKING, NamedTuple

from cluster.results import Problem
from tasks.demo.routeros.menus import LANES

if TYPE_CHECKING:
    from tasks.demo.routeros.device import Device

LEGS = [lane for lane in LANES if lane.startswith("qsfp56-dd") and lane[-1] in "15"]
FAST = [*LEGS, "qsfp56-1-1", "qsfp56-2-1"]


class Trap(NamedTuple):
    title: str
    script: str


def _each(command: str, ports: list[str]) -> str:
    return "\n".join(command.format(port) for port in ports)


_ETHERNET = "/interface ethernet set [find default-name={}] "
TRAPS = {
    "breakout": Trap(
        "Let the breakouts negotiate", _each(_ETHERNET + "auto-negotiation=yes", LEGS)
    ),
    "l2mtu": Trap("Leave l2mtu as it came", _each(_ETHERNET + "l2mtu=1584 mtu=1500", FAST)),
    "rstp": Trap(
        "Give the LAN uplink its usual path cost",
        "/interface bridge port set [find interface=ether1] !path-cost !internal-path-cost",
    ),
    "second-bridge": Trap(
        "Move the fabric to a second bridge",
        ":do { /interface bridge add name=fabric } on-error={}\n"
        + _each("/interface bridge port set [find interface={}] bridge=fabric", FAST),
    ),
    "shaper": Trap(
        "Cap the queues at 100G",
        _each(
            "/interface ethernet switch qos port set [find name={}] egress-rate-queue1=100G", FAST
        )
        + "\n"
        + _each(
            "/interface ethernet switch qos port set [find name={}] egress-rate-queue3=100G", FAST
        ),
    ),
    "leg-100g": Trap(
        "Force one leg to 100G",
        _each(_ETHERNET + "auto-negotiation=no speed=100G-baseCR4", LEGS[:1]),
    ),
    "fec-off": Trap("Turn FEC off on one leg", _each(_ETHERNET + "fec-mode=off", LEGS[:1])),
}


def spring(devices: list["Device"], name: str) -> None:
    """It stays until the switches are mended, by Patchbay or at their consoles."""
    if name not in TRAPS:
        raise Problem(
            "demo.fault",
            f"The demo has no switch fault “{name[:60]}”.",
            f"Choose from {', '.join(TRAPS)}.",
        )
    if not devices:
        raise Problem(
            "demo.fault",
            "This cluster has no simulated switch.",
            "Start with `--demo two-switches`.",
        )
    for device in devices:
        device.run(TRAPS[name].script)
