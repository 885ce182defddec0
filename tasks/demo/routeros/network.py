"""What the switches' settings do to the wires: which links come up, what spanning tree blocks, and the way across."""

import heapq
import math
from typing import TYPE_CHECKING, NamedTuple

from tasks.demo.routeros.menus import BRIDGE, COPPER, MAP, MEMBER, PFC, PROFILE, QUEUE, SPEEDS, VLAN

if TYPE_CHECKING:
    from tasks.demo.lab import Lab
    from tasks.demo.routeros.device import Device

LAN_GBPS, CPU_GBPS = 4.47, 4.85  # as measured on a real detour, and through a real switch's CPU
PLAIN_MTU = 1500
COPPER_COST, FAST_COST = 2000, 100


class Jack(NamedTuple):
    switch: str
    port: str

    @classmethod
    def of(cls, text: str) -> "Jack":
        return cls(*text.split())


Bridge = tuple[str, str]  # the switch, and the bridge's name
LAN: Bridge = ("", "lan")  # one more bridge, and the root of the spanning tree


class Step(NamedTuple):
    """From one bridge to the next. The LAN's side has no jack."""

    here: Bridge
    out: Jack | None
    into: Jack | None
    there: Bridge

    @property
    def back(self) -> "Step":
        return Step(self.there, self.into, self.out, self.here)


class Crossing(NamedTuple):
    gbps: float = math.inf  # the most that the way lets through, both halves together
    in_cpu: bool = False
    links: tuple[
        tuple[str, str], ...
    ] = ()  # each link between switches that it takes, as (from, to)
    switches: int = 0
    pfc: bool = False
    ecn: bool = False
    mtu: int = 65536


class Network:
    """Worked out anew whenever a cable or a setting changes."""

    def __init__(self, lab: "Lab") -> None:
        self.devices = dict(lab.switches)
        self.speeds: dict[
            Jack, int
        ] = {}  # Gb/s, of the ports that have a link or would with their unit on
        for jack in (Jack.of(cable.jack) for cable in lab.cables if cable.jack):
            offer = self._offer(jack)
            self.speeds[jack] = 200 if offer is None else offer * (offer in (100, 200))
        wires: list[tuple[Jack, Jack | None]] = []
        for a, b in ((Jack.of(trunk.a), Jack.of(trunk.b)) for trunk in lab.trunks):
            self.speeds[a] = self.speeds[b] = (self._offer(a) or 0) * (
                self._offer(a) == self._offer(b)
            )
            wires.append((a, b))
        for jack in (
            Jack(name, COPPER[0]) for name, device in self.devices.items() if device.make.uplink
        ):
            self.speeds[jack] = 10 * (
                self.devices[jack.switch].port(jack.port)["disabled"] == "false"
            )
            wires.append((jack, None))
        self.bridges = {
            jack: bridge
            for jack, gbps in self.speeds.items()
            if gbps and (bridge := self._bridge(jack))
        }
        live = [(a, b) for a, b in wires if a in self.bridges and (b is None or b in self.bridges)]
        steps = [Step(self.bridges[a], a, b, self.bridges[b] if b else LAN) for a, b in live]
        self.roles: dict[Jack, str] = {}
        self.designated: dict[Jack, Jack | None] = {}  # the end of its link that is nearer the root
        self.forwarding = self._span([*steps, *(step.back for step in steps)])
        self._crossings: dict[tuple[Jack, Jack], Crossing | None] = {}

    def _offer(self, jack: Jack) -> int | None:
        """The speed that a port insists on, 0 if it cannot link, or None if it negotiates."""
        device = self.devices[jack.switch]
        row = device.port(jack.port)
        forced = SPEEDS.get(row.get("speed", ""), 0) if row["auto-negotiation"] == "false" else None
        if row["disabled"] == "true":
            return 0
        if not jack.port.startswith("qsfp56-dd"):
            return forced
        first = device.port(f"{jack.port[:-1]}1")  # unless forced to less, it takes all eight lanes
        return (forced or 0) * (
            first["auto-negotiation"] == "false" and first.get("speed") != "400G-baseCR8"
        )

    def _bridge(self, jack: Jack) -> Bridge | None:
        device = self.devices[jack.switch]
        name = device.member(jack.port).get("bridge", "")
        return (jack.switch, name) if device.find(BRIDGE, name=name, disabled="false") else None

    def _cost(self, jack: Jack | None) -> int:
        usual = FAST_COST if jack and jack.port not in COPPER else COPPER_COST
        return (
            int(self.devices[jack.switch].member(jack.port).get("path-cost", usual))
            if jack
            else usual
        )

    def _span(self, steps: list[Step]) -> list[Step]:
        """Each bridge keeps its cheapest way to the root. On any other link, the end further from the root blocks."""
        costs: dict[Bridge, int] = {}
        tree: list[Step] = []
        for root in sorted({step.here for step in steps}):
            waiting = [(0, root, -1)]
            while waiting:
                cost, bridge, index = heapq.heappop(waiting)
                if bridge not in costs:
                    costs[bridge] = cost
                    tree += [steps[index]] if index >= 0 else []
                    for index, step in enumerate(steps):
                        if step.here == bridge:
                            heapq.heappush(
                                waiting, (cost + self._cost(step.into), step.there, index)
                            )
        for step in steps:
            nearer = min(step.here, step.there, key=lambda bridge: (costs[bridge], bridge))
            if step.into:
                self.designated[step.into] = step.into if nearer == step.there else step.out
                self.roles[step.into] = (
                    "root"
                    if step in tree
                    else "designated"
                    if nearer == step.there
                    else "alternate"
                )
        return [*tree, *(step.back for step in tree)]

    def way(self, start: Bridge, goal: Bridge) -> list[Step] | None:
        ways: dict[Bridge, list[Step]] = {start: []}
        for _ in self.forwarding:
            ways = {
                step.there: [*ways[step.here], step]
                for step in self.forwarding
                if step.here in ways
            } | ways
        return ways.get(goal)

    def is_managed(self, device: "Device") -> bool:
        """Its address is on its first bridge, which needs a way to the LAN."""
        way = self.way((device.name, device.menus[BRIDGE][0]["name"]), LAN)
        return (
            way is not None
            and (len(way) == 1 or device.make.lan_over_trunks)
            and self._passes(None, way, None)
        )

    def hears_the_lan(self, jack: Jack) -> bool:
        way = self.way(self.bridges[jack], LAN)
        return way is not None and self._passes(jack, way, None)

    def _passes(self, near: Jack | None, way: list[Step], far: Jack | None) -> bool:
        """Whether VLANs let an untagged frame through. Without a jack, it is the switch's own or the LAN's."""
        entries, exits = [near, *(step.into for step in way)], [*(step.out for step in way), far]
        tag = ""
        for entry, out in zip(entries, exits, strict=True):
            if out is None:
                continue
            device = self.devices[out.switch]
            if device.find(BRIDGE, name=self.bridges[out][1]).get("vlan-filtering") != "true":
                continue
            vlan = tag or (device.member(entry.port)["pvid"] if entry else "1")
            tagged = device.find(VLAN, vlan_ids=vlan).get("tagged", "").split(",")
            if tag and not (entry and device.port(entry.port)["name"] in tagged):
                return False
            tag = vlan if device.port(out.port)["name"] in tagged else ""
            if not tag and device.member(out.port)["pvid"] != vlan:
                return False
        return not tag

    def is_offloaded(self, jack: Jack) -> bool:
        """The chip takes the first bridge that has a port asking for it."""
        device = self.devices[jack.switch]
        asking = [
            row["name"]
            for row in device.menus[BRIDGE]
            if device.find(MEMBER, bridge=row["name"], hw="true")
        ]
        member = device.member(jack.port)
        return member.get("hw") == "true" and member["bridge"] == asking[0]

    def crossing(self, near: Jack, far: Jack) -> Crossing | None:
        if (near, far) not in self._crossings:
            self._crossings[near, far] = self._cross(near, far)
        return self._crossings[near, far]

    def _cross(self, near: Jack, far: Jack) -> Crossing | None:
        if (
            not {near, far} <= set(self.bridges)
            or (way := self.way(self.bridges[near], self.bridges[far])) is None
        ):
            return None
        if not self._passes(near, way, far):
            return None
        entries = [near, *(step.into for step in way if step.into)]
        exits = [*(step.out for step in way if step.out), far]
        jacks, detour = [*entries, *exits], any(step.there == LAN for step in way)
        queues = [self._queue(jack) for jack in entries]
        rates = [
            self._qos(jack).get(f"egress-rate-queue{queue}")
            for jack, queue in zip(exits, queues, strict=True)
        ]
        in_cpu = not all(map(self.is_offloaded, jacks))
        caps = [int(rate) / 1e9 for rate in rates if rate and 0 < int(rate) < 200e9]
        caps += [LAN_GBPS] * detour + [CPU_GBPS] * in_cpu
        caps += [self.speeds[jack] * 0.98 for jack in exits[:-1] if self.speeds[jack] < 200]
        sizes = [int(self.devices[jack.switch].port(jack.port)["l2mtu"]) for jack in jacks]
        marking = (
            self.devices[jack.switch].find(QUEUE, traffic_class=q)
            for jack, q in zip(exits, queues, strict=True)
        )
        return Crossing(
            min(caps, default=math.inf),
            in_cpu,
            () if detour else tuple((step.here[0], step.there[0]) for step in way),
            len(entries),
            all(self._pauses(jack, queue) for jack, queue in zip(entries, queues, strict=True)),
            all(row["ecn"] == "true" for row in marking),
            min(sizes + [PLAIN_MTU] * detour),
        )

    def _qos(self, jack: Jack) -> dict[str, str]:
        return self.devices[jack.switch].qos(jack.port)

    def _queue(self, jack: Jack) -> str:
        """The class of unmarked packets that come in there."""
        device = self.devices[jack.switch]
        mapped = device.find(MAP, dscp="0") if self._qos(jack)["trust-l3"] != "ignore" else {}
        return device.find(PROFILE, name=mapped.get("profile", "default"))["traffic-class"]

    def _pauses(self, jack: Jack, queue: str) -> bool:
        return bool(
            self.devices[jack.switch].find(
                PFC, name=self._qos(jack)["pfc"], traffic_class=queue, tx="true"
            )
        )
