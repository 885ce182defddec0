"""Decides whether a link's measured speed is too low, and names the likely cause.

The figures are in Gb/s, and come from Petronella's guide.
"""

from collections.abc import Callable
from typing import NamedTuple

from cluster.network.plan import JUMBO_MTU
from cluster.results import Status
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.measurements import Flow

HEALTHY = 184  # both halves at once; where NVIDIA Sync passes a link
USABLE = 175  # NVIDIA's bar for NCCL, 21.875 GB/s
HEALTHY_ALONE = 90  # one half gives 92.6 at MTU 1500, and 109 to 112 with jumbo frames
THROTTLED = (
    "That is typical of a throttled network card, likely from a cable plugged in while running."
)


class Reading(NamedTuple):
    figures: str
    fits: Callable[[Flow, bool], bool]  # given the flow, and whether it crosses a switch
    cause: str
    fix: str
    repair: str = ""
    status: Status | None = None  # None leaves it to the figure


def falls_short(evidence: Evidence, flow: Flow) -> bool:
    jumbo = all(half.mtu >= JUMBO_MTU for half in evidence.interfaces(*flow.ends).values())
    return flow.gbps is not None and flow.gbps < (HEALTHY if jumbo else USABLE)


def is_throttled(gbps: float) -> bool:
    return 10 <= gbps <= 16


def _each_half(flow: Flow) -> list[float]:
    return list((flow.alone or flow.halves).values())


def _only_together(flow: Flow) -> bool:
    return bool(flow.alone) and min(flow.alone.values()) >= HEALTHY_ALONE


# A quick validation repeats the summary of the last slow reading as it was stored. To reword a
# cause that can be a warning makes the acceptances of those repeats lapse.
READINGS = (
    Reading(
        "0, on either half",
        lambda flow, switched: not all(flow.halves.values()),
        "The test connects but moves nothing,"
        " likely because full-size frames are dropped on the way.",
        "Give both ends, and every switch port between them, the same MTU.",
    ),
    Reading(
        "10 to 16 on each half",
        lambda flow, switched: all(map(is_throttled, _each_half(flow))),
        THROTTLED,
        "Reboot {nodes} with the cables in. If that fails, unplug the mains for a minute;"
        " then update the driver.",
        "reboot",
    ),
    Reading(
        "under 10 on a switch, with resends",
        lambda flow, switched: switched and sum(flow.halves.values()) < 10 and flow.resent > 0,
        "The switch is likely forwarding in its CPU, as it does for ports in a second bridge.",
        "On the switch, keep every 200G port in the one bridge that its chip offloads (hw=yes).",
    ),
    Reading(
        "under 10 on a switch, otherwise",
        lambda flow, switched: switched and sum(flow.halves.values()) < 10,
        "The traffic likely takes a detour,"
        " as when the switches' loop protection (RSTP) blocks the link between them.",
        "Raise the path cost of one switch's LAN uplink, and keep every 200G port in one bridge.",
    ),
    Reading(
        "one half under two thirds of the other",
        lambda flow, switched: min(_each_half(flow)) < max(_each_half(flow)) * 2 / 3,
        "Only one half is slow, so its PCIe link has likely trained at x2.",
        "Unplug {nodes} from the mains for a minute. If it stays so, open a case with the vendor.",
    ),
    Reading(
        "each half healthy alone, and under 115 together",
        lambda flow, switched: _only_together(flow) and sum(flow.halves.values()) < 115,
        "Something on the way likely caps the link at 100G.",
        "Check every link's speed."
        " On a switch, look for a speed limit (a queue shaper, such as egress-rate-queue3).",
    ),
    Reading(
        "each half healthy alone, and over 150 together on a switch, with resends",
        lambda flow, switched: (
            switched
            and _only_together(flow)
            and sum(flow.halves.values()) > 150
            and flow.resent > 0
        ),
        "Packets are lost on the way,"
        " likely because another sender shares a link between switches.",
        "Measure again when nothing else uses the switches."
        " If it stays, look at their ports' error counters.",
        status="warn",
    ),
    Reading(
        "anything else, with resends",
        lambda flow, switched: flow.resent > 0,
        "Packets are lost on the way:"
        " likely a bad cable, or a switch between the ends that forwards in its CPU.",
        "Reseat or replace the cable, and reboot."
        " On a switch, keep every 200G port in the one bridge that its chip forwards for.",
    ),
)
UNEXPLAINED = Reading(
    "",
    lambda flow, switched: True,
    "",
    "Stop other traffic and measure again. Then reseat the cable and reboot {nodes}.",
)


def reading_of(flow: Flow, switched: bool) -> Reading:
    return next((reading for reading in READINGS if reading.fits(flow, switched)), UNEXPLAINED)
