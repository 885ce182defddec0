"""The planner's advice for buyers: the pros and cons of each layout, from others' measurements."""

from typing import NamedTuple

from cluster.network.switches.switching import units_served
from cluster.planner.design import Design
from cluster.planner.layouts import TWO_SWITCHES
from cluster.text import counted

CREDIT = (
    "Link speeds and cable prices are from “Clustering NVIDIA GB10 workstations” by Petronella"
    " Technology Group, Inc. (CC BY 4.0). Nothing here was measured by us on a real GB10."
)
LINK_SPEED = (
    "196 Gb/s was measured between two units, on a direct cable and through switches alike."
)
RING_OR_SWITCH = (
    (
        "Up to three units, every unit has a cable to every other,"
        " and a switch adds only room to grow."
    ),
    (
        "From four units, a switch lets you use unmodified NCCL and any ordinary recipe. A ring"
        " saves the switch, but needs recipes, an image and a kernel that are made for a ring."
    ),
    (
        "Speed does not decide it. Owners report DeepSeek-V4-Flash on four units as equally fast"
        " on a ring and on a switch. No controlled comparison is published for GLM-5.3-Flash,"
        " and the speeds listed come from different images and methods."
    ),
    (
        "More units mainly let you run larger models,"
        " since memory is eleven times faster than a link. Forum reports for GLM-5.3-Flash give 25"
        " to 33 tok/s on a pair and 38 to 54 on a ring of four."
    ),
)
ONLY_ROCE = (
    "A GB10 has no NVLink port, and its ConnectX-7 speaks only Ethernet,"
    " so RoCE v2 is the one choice. At this size it needs little:"
    " six units on two switches reached line rate with neither PFC nor ECN."
)


class Fabric(NamedTuple):
    name: str
    lossless_by: str
    suits: str
    on_a_gb10: str


FABRICS = (
    Fabric("RoCE v2", "PFC and ECN", "Medium to large clusters; the cheapest per Gb/s", "Yes"),
    Fabric(
        "NVLink",
        "Its own link layer",
        "8 to about 256 GPUs; the fastest and dearest",
        "No port for it",
    ),
    Fabric(
        "InfiniBand",
        "Credits",
        "Medium clusters; dearer, and harder to run",
        "The NIC is Ethernet only",
    ),
    Fabric(
        "Scheduled fabric (DDC)",
        "Grants from the outgoing port",
        "Very large clusters; the lowest tail latency; young",
        "It would look like any switch, and carry RoCE",
    ),
)


def pros_and_cons(name: str, design: Design) -> tuple[list[str], list[str]]:
    """Return the layout's pros and cons."""
    count = len(design.units)
    switches = design.switching.switches
    if name == "single":
        pros = ["No cable and no network to set up."]
        return pros, ["The largest models that fit have about 200B parameters, at 4 bits each."]
    if name == "pair":
        pros = [
            "It needs one cable and no switch, and any ordinary recipe runs.",
            "Models of up to about 405B parameters fit, at 4 bits each.",
        ]
        return pros, ["A second cable adds a path, not speed."]
    if name == "ring" and count == 3:
        pros = ["No switch, and every unit has a cable to every other.", "NVIDIA supports it."]
        cons = [
            "Few models can split each layer three ways. Give each unit some of the layers,"
            " run three copies, or use the units as a pair plus one."
        ]
        return pros, cons
    if name == "ring":
        return ["No switch to buy, power or set up."], _against_long_ring(count)
    pros = ["Any ordinary recipe runs, on any group of units."]
    cons = ["Recipes written only for a ring do not run on it."] if count >= 4 else []
    if switches[0].model == "crs812":
        room = units_served(len(switches)) - count
        if room:
            pros.append(f"There is room for {counted(room, 'more unit')}, without moving a cable.")
        else:
            cons.append("Every 200G port is taken: one more unit needs another switch.")
        cons.append("The switch needs settings of its own. Patchbay writes and checks them.")
    else:
        cons.append(
            "A CRS812 has too few ports, and Patchbay gives other switches only a checklist."
        )
        cons.append(
            "The priced cables are 0.5 m at most, too short for so many units:"
            " allow for longer ones."
        )
    if name == TWO_SWITCHES:
        cons.append(
            "All traffic between the switches shares one 200G link:"
            " keep each model on one if you can."
        )
    if count > 4:
        cons.append("NVIDIA supports four units on a switch. Published measurements end at six.")
    return pros, cons


def _against_long_ring(count: int) -> list[str]:
    odd = f"Few models can be split {count} ways, so the whole ring will seldom serve one."
    return [
        "Standard NCCL fails between units that share no cable, so it needs ring recipes.",
        (
            "A model runs on one unit, two neighbours or the whole ring. On the whole ring,"
            " each of its layers must be split over all units (tensor parallel)."
        ),
        *([odd] if count % 2 else []),
        "NVIDIA supports only rings of three. Owners have published speeds for rings of four.",
        _placing(count),
    ]


def _placing(count: int) -> str:
    """Say how to place a ring's units in two stacks. The ring runs up one and down the other."""
    half = (count + 1) // 2
    left = range(1, half + 1)
    right = range(count, half, -1)
    words = (
        "The cables are 0.5 m at most, which reaches only the unit above, below or beside."
        f" Make two stacks side by side, from the bottom: {', '.join(map(str, left))} on the left;"
        f" {', '.join(map(str, right))} on the right."
    )
    if count % 2:
        words += (
            f" The cable from {left[-1]} to {right[-1]} runs diagonally: allow for a longer one."
        )
    return words
