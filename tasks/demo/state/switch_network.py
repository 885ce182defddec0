"""Works out the switches' links, what spanning tree blocks, and the way across them."""

import heapq
import math
from collections.abc import Mapping
from typing import NamedTuple

from tasks.demo.hardware import Cable, Trunk
from tasks.demo.state.switch import SwitchState
from tasks.demo.state.switch_menus import (
    BRIDGE,
    COPPER,
    MAP,
    MEMBER,
    PFC,
    PROFILE,
    QUEUE,
    SPEEDS,
    VLAN,
)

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
    links: tuple[tuple[str, str], ...] = ()  # each link between switches, as (from, to)
    switches: int = 0
    pfc: bool = False
    ecn: bool = False
    mtu: int = 65536


class Network:
    """The switches' network at one moment. A new one is made when a cable or setting changes."""

    def __init__(
        self, switches: Mapping[str, SwitchState], cables: list[Cable], trunks: list[Trunk]
    ) -> None:
        self.devices = dict(switches)
        # Gb/s, of the ports that have a link or would have one with their unit on.
        self.speeds: dict[Jack, int] = {}
        for jack in (Jack.of(cable.jack) for cable in cables if cable.jack):
            offer = self._offer(jack)
            self.speeds[jack] = 200 if offer is None else offer * (offer in (100, 200))
        wires: list[tuple[Jack, Jack | None]] = []
        for a, b in ((Jack.of(trunk.a), Jack.of(trunk.b)) for trunk in trunks):
            offer = self._offer(a)
            self.speeds[a] = self.speeds[b] = offer if offer and offer == self._offer(b) else 0
            wires.append((a, b))
        for name, device in switches.items():
            if device.make.uplink:
                jack = Jack(name, COPPER[0])
                self.speeds[jack] = 10 if device.port(jack.port)["disabled"] == "false" else 0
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
        """Return the speed that a port is forced to, 0 if it cannot link, or None to negotiate."""
        device = self.devices[jack.switch]
        row = device.port(jack.port)
        forced = SPEEDS.get(row.get("speed", ""), 0) if row["auto-negotiation"] == "false" else None
        if row["disabled"] == "true":
            return 0
        if not jack.port.startswith("qsfp56-dd"):
            return forced
        # The first lane takes all eight, unless it is forced to less.
        first = device.port(f"{jack.port[:-1]}1")
        is_split = first["auto-negotiation"] == "false" and first.get("speed") != "400G-baseCR8"
        return forced if forced and is_split else 0

    def _bridge(self, jack: Jack) -> Bridge | None:
        device = self.devices[jack.switch]
        name = device.member(jack.port).get("bridge", "")
        return (jack.switch, name) if device.find(BRIDGE, name=name, disabled="false") else None

    def _cost(self, jack: Jack | None) -> int:
        if not jack:
            return COPPER_COST
        usual = COPPER_COST if jack.port in COPPER else FAST_COST
        return int(self.devices[jack.switch].member(jack.port).get("path-cost", usual))

    def _span(self, steps: list[Step]) -> list[Step]:
        """Run spanning tree, and return the steps that forward.

        Each bridge keeps its cheapest way to the root. On any other link, the end that is further
        from the root blocks.
        """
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
                role = "designated" if nearer == step.there else "alternate"
                self.roles[step.into] = "root" if step in tree else role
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

    def is_managed(self, device: SwitchState) -> bool:
        """Say whether its first bridge, which has its address, has a way to the LAN."""
        way = self.way((device.name, device.menus[BRIDGE][0]["name"]), LAN)
        return (
            way is not None
            and (len(way) == 1 or device.make.lan_over_trunks)
            and self._passes(None, way, None)
        )

    def reaches_the_lan(self, jack: Jack) -> bool:
        way = self.way(self.bridges[jack], LAN)
        return way is not None and self._passes(jack, way, None)

    def _passes(self, near: Jack | None, way: list[Step], far: Jack | None) -> bool:
        """Say whether VLANs let an untagged frame through.

        With no jack, the frame is the switch's own or the LAN's.
        """
        entries = [near, *(step.into for step in way)]
        exits = [*(step.out for step in way), far]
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
        """Say whether the chip forwards for this port. It takes the first bridge that asks."""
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
        if near not in self.bridges or far not in self.bridges:
            return None
        way = self.way(self.bridges[near], self.bridges[far])
        if way is None or not self._passes(near, way, far):
            return None
        entries = [near, *(step.into for step in way if step.into)]
        exits = [*(step.out for step in way if step.out), far]
        jacks = entries + exits
        detour = any(step.there == LAN for step in way)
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
        """Return the traffic class of unmarked packets that come in there."""
        device = self.devices[jack.switch]
        mapped = device.find(MAP, dscp="0") if self._qos(jack)["trust-l3"] != "ignore" else {}
        return device.find(PROFILE, name=mapped.get("profile", "default"))["traffic-class"]

    def _pauses(self, jack: Jack, queue: str) -> bool:
        device = self.devices[jack.switch]
        return bool(device.find(PFC, name=self._qos(jack)["pfc"], traffic_class=queue, tx="true"))
