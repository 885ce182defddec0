"""What a buyer should know. The measurements are other people's: none is ours."""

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
        "Up to three units, every unit has a cable to every other, and a switch adds only room to"
        " grow."
    ),
    (
        "From four, a switch buys stock NCCL and any ordinary recipe. A ring saves the switch, and"
        " ties you to a transport, an image and a kernel."
    ),
    (
        "Speed does not decide it. Owners report DeepSeek-V4-Flash on four units as equally fast on"
        " a ring and on a switch. No controlled comparison is published for GLM-5.3-Flash, and the"
        " speeds listed come from different images and methods."
    ),
    (
        "More units buy capacity first, since memory is eleven times faster than a link. Forum"
        " reports for GLM-5.3-Flash give 25 to 33 tok/s on a pair and 38 to 54 on a ring of four."
    ),
)
ONLY_ROCE = (
    "A GB10 has no NVLink port, and its ConnectX-7 speaks only Ethernet, so RoCE v2 is the one"
    " choice. At this size it needs little: six units on two switches reached line rate with"
    " neither PFC nor ECN."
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


def trade_of(name: str, design: Design) -> tuple[list[str], list[str]]:
    """What speaks for the layout, and what against."""
    count, switches = len(design.units), design.switching.switches
    if name == "single":
        return ["No cable and no network to set up."], [
            "Models end at about 200B parameters of 4 bits."
        ]
    if name == "pair":
        return [
            "One cable, no switch, and stock NCCL.",
            "Models of up to about 405B parameters of 4 bits.",
        ], ["A second cable adds a path, not speed."]
    if name == "ring" and count == 3:
        return ["No switch, and every unit has a cable to every other.", "NVIDIA supports it."], [
            "Few models divide by three: expect a pipeline, three copies, or a pair plus one."
        ]
    if name == "ring":
        return ["No switch to buy, power or set up."], _against_long_ring(count)
    pros = ["Stock NCCL and any ordinary recipe, on any group of units."]
    cons = ["Recipes written only for a ring do not run on it."] if count >= 4 else []
    if switches[0].model == "crs812":
        room = units_served(len(switches)) - count
        if room:
            pros.append(f"There is room for {counted(room, 'more unit')}, without moving a cable.")
        else:
            cons.append("Every 200G port is taken: one more unit takes another switch.")
        cons.append("The switch needs settings of its own. Patchbay writes and checks them.")
    else:
        cons.append(
            "A CRS812 has too few ports, and Patchbay gives other switches only a checklist."
        )
        cons.append(
            "The priced cables are 0.5 m at most, too short for so many units: allow for longer"
            " ones."
        )
    if name == TWO_SWITCHES:
        cons.append(
            "All traffic between the switches shares one 200G link: keep each model on one if you"
            " can."
        )
    if count > 4:
        cons.append("NVIDIA supports four units on a switch. Published measurements end at six.")
    return pros, cons


def _against_long_ring(count: int) -> list[str]:
    return [
        "Stock NCCL fails between units that share no cable: it takes recipes made for a ring.",
        (
            "A model runs on one unit, two neighbours or the whole ring, and there only as tensor"
            " parallel."
        ),
        *(
            [f"Few models divide by {count}, so the whole ring will seldom serve one."]
            if count % 2
            else []
        ),
        "NVIDIA supports rings of three. Published speeds are for rings of four.",
        _placing(count),
    ]


def stacks_of(count: int) -> tuple[list[int], list[int]]:
    """Return a ring's units as two stacks, each from the bottom. The ring runs up one and down the other."""
    half = (count + 1) // 2
    return list(range(1, half + 1)), list(range(count, half, -1))


def _placing(count: int) -> str:
    left, right = stacks_of(count)
    words = (
        "The cables are 0.5 m at most, which reaches only the unit above, below or beside. Make"
        f" two stacks side by side, from the bottom: {', '.join(map(str, left))} on the left;"
        f" {', '.join(map(str, right))} on the right."
    )
    if count % 2:
        words += (
            f" The cable from {left[-1]} to {right[-1]} runs diagonally: allow for a longer one."
        )
    return words
