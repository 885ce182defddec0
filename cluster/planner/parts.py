"""Lists a design's cables, and the parts to buy with their prices."""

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


class CableRow(NamedTuple):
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
        """Return an estimate for all of them, where the guide gives no price."""
        return self.quantity * CRS812_USD if self.name == CRS812 else None


def cable_list(design: Design) -> list[CableRow]:
    wiring = design.wiring
    ring = wiring.layout == "ring"
    numbers: dict[object, int] = {}
    rows = []
    # A ring's cables are listed in its order, each from a Port 0.
    for cable in sorted(wiring.cables, key=lambda cable: ring and cable.a.port):
        ends = (cable.b, cable.a) if ring and cable.a.port else (cable.a, cable.b or cable.socket)
        start, end = map(str, ends)
        leg = cable.socket and crs812.breakout_number(cable.socket.port)
        if cable.socket and leg:
            breakout = (cable.socket.switch, crs812.qsfp_port_of(cable.socket.port))
            number = numbers.setdefault(breakout, len(numbers) + 1)
            rows.append(CableRow(f"{number}{'ab'[leg - 1]}", start, end, f"breakout, leg {leg}"))
        else:
            number = numbers.setdefault(cable, len(numbers) + 1)
            rows.append(CableRow(str(number), start, end, "cable"))
    for number, link in enumerate(design.switching.links, len(numbers) + 1):
        rows.append(CableRow(str(number), str(link.a), str(link.b), "cable"))
    return rows


def parts_of(design: Design) -> list[Part]:
    """Return the parts to buy, without the units themselves."""
    rows = cable_list(design)
    switches = design.switching.switches
    cables = sum(row.kind == "cable" for row in rows)
    breakouts = len({row.label[:-1] for row in rows if row.kind != "cable"})
    cable_usd, packs = _cheapest(cables)
    ports = max((len(design.switching.ports_of(switch.name)) for switch in switches), default=0)
    if switches and switches[0].model == "crs812":
        note = (
            "About 34 W each."
            f" Its list price is reported as about ${CRS812_USD:,} ({CRS812_PRICE_BY}): check it."
        )
        switch = Part(CRS812, len(switches), None, note)
    else:
        name = f"Ethernet switch with {ports} ports of 200G"
        switch = Part(name, len(switches), None, "It must pass jumbo frames.")
    breakout = (
        "NADDOD Q2Q56-400G-CU1, one for two units."
        " Its ends should plug straight into the units, but no source confirms that."
    )
    parts = (
        Part("QSFP cable", cables, cable_usd, f"{CABLES}.{packs}"),
        Part("Breakout, QSFP-DD to 2 x QSFP56", breakouts, breakouts * BREAKOUT_USD, breakout),
        switch,
    )
    return [part for part in parts if part.quantity]


def _cheapest(cables: int) -> tuple[int, str]:
    """Return the lowest price of so many cables, and the packs. Larger packs are cheaper."""
    usd, packs, left = 0, [], cables
    for size, price in CABLE_PACKS_USD.items():
        count, left = divmod(left, size)
        usd += count * price
        if count:
            packs.append(f"{counted(count, 'pack')} of {size}" if size > 1 else "a single one")
    return usd, f" Priced as {listed(packs)}." if cables > 1 else ""
