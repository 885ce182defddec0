"""What to buy for a design, and where each cable goes."""

from typing import NamedTuple

from cluster.network.switches import crs812
from cluster.planner.design import Design
from cluster.text import counted, listed

PRICES_OF = "September 2026"
PRICES_BY = "Petronella Technology Group"
CABLE_PACKS_USD = {3: 435, 2: 299, 1: 159}  # by the number of cables in a pack
BREAKOUT_USD = 138
CRS812 = "MikroTik CRS812-8DS-2DQ-2DDQ-RM"
CRS812_USD = 1295  # not from the guide, which prices no switch
CRS812_PRICE_BY = "probsee.com"
CABLES = "Amphenol NJAAKK-N911 (0.4 m) or NJAAKK0006 (0.5 m), or Luxshare LMTQF022-SD-R (0.4 m)"


class Run(NamedTuple):
    """One line of the cable list. The two legs of a breakout share a number."""

    label: str
    start: str
    end: str
    kind: str


class Part(NamedTuple):
    name: str
    quantity: int
    usd: int | None  # for all of them
    note: str = ""

    @property
    def estimated_usd(self) -> int | None:
        """For all of them, where the guide gives no price."""
        return self.quantity * CRS812_USD if self.name == CRS812 else None


def cable_list(design: Design) -> list[Run]:
    numbers: dict[object, int] = {}
    wiring, runs = design.wiring, []
    ring = wiring.layout == "ring"
    for cable in sorted(
        wiring.cables, key=lambda one: ring and one.a.port
    ):  # in the order of the ring
        start, end = (
            (cable.b, cable.a) if ring and cable.a.port else (cable.a, cable.b or cable.socket)
        )
        if cable.socket and (leg := crs812.leg_of(cable.socket.port)):
            number = numbers.setdefault(
                (cable.socket.switch, crs812.cage_of(cable.socket.port)), len(numbers) + 1
            )
            runs.append(
                Run(f"{number}{'ab'[leg - 1]}", str(start), str(end), f"breakout, leg {leg}")
            )
        else:
            runs.append(
                Run(str(numbers.setdefault(cable, len(numbers) + 1)), str(start), str(end), "cable")
            )
    links = enumerate(design.switching.links, len(numbers) + 1)
    return [*runs, *(Run(str(number), str(link.a), str(link.b), "cable") for number, link in links)]


def parts_of(design: Design) -> list[Part]:
    """The units themselves are left out."""
    runs, switches = cable_list(design), design.switching.switches
    cables = sum(run.kind == "cable" for run in runs)
    breakouts = len({run.label[:-1] for run in runs if run.kind != "cable"})
    cable_usd, packs = _cheapest(cables)
    ports = max((len(design.switching.ports_of(switch.name)) for switch in switches), default=0)
    if switches and switches[0].model == "crs812":
        note = (
            f"About 34 W each. Its list price is reported as about ${CRS812_USD:,}"
            f" ({CRS812_PRICE_BY}): check it."
        )
        switch = Part(CRS812, len(switches), None, note)
    else:
        switch = Part(
            f"Ethernet switch with {ports} ports of 200G",
            len(switches),
            None,
            "It must pass jumbo frames.",
        )
    breakout = (
        "NADDOD Q2Q56-400G-CU1, one for two units. That its legs plug straight into the units is"
        " inferred."
    )
    parts = (
        Part("QSFP cable", cables, cable_usd, f"{CABLES}.{packs}"),
        Part("Breakout, QSFP-DD to 2 x QSFP56", breakouts, breakouts * BREAKOUT_USD, breakout),
        switch,
    )
    return [part for part in parts if part.quantity]


def _cheapest(cables: int) -> tuple[int, str]:
    """The larger the pack, the less a cable costs."""
    usd, packs, left = 0, [], cables
    for size, price in CABLE_PACKS_USD.items():
        count, left = divmod(left, size)
        usd += count * price
        packs += [f"{counted(count, 'pack')} of {size}" if size > 1 else "a single one"] * bool(
            count
        )
    return usd, f" Priced as {listed(packs)}." if cables > 1 else ""
