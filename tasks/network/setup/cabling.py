"""Compares the cables that are plugged in with the wiring to aim for, for the Cables step."""

from dataclasses import replace
from functools import cached_property

from cluster.network import ports
from cluster.network.cabling import rewiring
from cluster.network.cabling.advice import advise
from cluster.network.growth import current_layout
from cluster.network.layouts import layouts_for
from cluster.network.wiring import End, Layout, Wiring
from cluster.results import Result
from cluster.validation.checks.network.cables import record_faults
from tasks.network import growth, planned
from tasks.network.setup.network_status import NetworkStatus


class Cabling:
    def __init__(self, network: NetworkStatus, wish: str | None) -> None:
        """Take the network's state, and the layout that the reader chose, if any."""
        self.network, self.wish = network, wish
        self.cluster, self.recorded = network.cluster, network.wiring
        self.seen = growth.plugged_in(self.cluster)
        self.ports = growth.port_states(self.cluster) if self.seen else {}
        self.layouts = layouts_for(len(self.recorded.nodes))
        self.progress = planned.progress_of(self.cluster)
        self.switching = self.cluster.switching()

    @cached_property
    def follows_record(self) -> bool:
        """Return whether the recorded wiring is the one to aim for, as it is for validation."""
        if self.wish or not self.recorded.cables or len(self.recorded.islands) > 1:
            return False
        return self.network.is_unplugged or self.recorded.layout != "other"

    @cached_property
    def plan(self) -> Wiring | None:
        """Return the planner's wiring, if that is the one to aim for."""
        plan = self.progress.wiring if self.progress else None
        if not plan or self.wish not in (None, plan.layout):
            return None
        return None if self.follows_record and plan != self.recorded else plan

    @cached_property
    def layout(self) -> Layout | None:
        if self.plan or self.follows_record:
            return (self.plan or self.recorded).layout
        current = self.seen or self.recorded
        awaits_switch = self.switching.switches and not current.segments
        expected = "switch" if awaits_switch else current_layout(current)
        choices = (self.wish, expected, *self.layouts)
        return next((choice for choice in choices if choice in self.layouts), None)

    @cached_property
    def _current(self) -> Wiring:
        """Return the present wiring. If a switch is the aim, a cable with no link leads there."""
        current = self.seen or self.recorded
        if self.layout == "switch":
            return ports.with_unlinked_cables(current, self.ports, to_switch=True)
        return current

    @cached_property
    def wanted(self) -> Wiring | None:
        if self.plan or self.follows_record:
            return self.plan or self.recorded
        current = self._current
        if self.layout == "switch":
            current = current.with_sockets(self.switching.seats, self.switching.links)
        return rewiring.nearest(current, self.layout) if self.layout else None

    @property
    def is_kept(self) -> bool:
        """Return whether the wiring to aim for is a recorded one that differs from the standard."""
        if not self.follows_record:
            return False
        return any(result.check == "cables.cage" for result in advise(self.recorded))

    @cached_property
    def moves(self) -> list[rewiring.Move]:
        """Return the plugs to move. Where the record is the aim, its findings say that instead."""
        if not (self.seen and self.wanted) or self.follows_record:
            return []
        return rewiring.moves(self._current, self.wanted)

    @cached_property
    def _flaws(self) -> list[Result]:
        """Return what is wrong with what is plugged in, whatever is recorded or planned."""
        return advise(self.seen, ports.cabled_without_link(self.ports)) if self.seen else []

    @cached_property
    def advice(self) -> list[Result]:
        if not self.seen:
            return []
        results = self._flaws
        if self.follows_record:
            results = [r for r in results if r.check in ("cables.loop", "cables.stranger")]
            faults = record_faults(self.recorded, self.seen, self.ports)
            results += [replace(fault, repair="") for fault in faults]
        elif self.plan and self.progress:
            # The plan's moves replace those towards the standard wiring.
            results = [result for result in results if result.check != "cables.cage"]
            results += self.progress.differences(self._current) if self.seen.cables else []
        return [self._with_matching_fix(result) for result in results if result.status != "pass"]

    def _with_matching_fix(self, result: Result) -> Result:
        """Make a fix agree with the moves, since the quickest fix may lead to another wiring."""
        has_no_link = any(self.ports.get(End.from_key(key)) == "dark" for key in result.ends)
        if result.status == "fail" and has_no_link:
            return replace(result, repair="switch") if self._manages_switch else result
        if result.check != "cables.missing" or not (self.seen and self.seen.cables):
            return result
        if all(move.text.rstrip(".") in result.fix for move in self.moves):
            return result
        fix = (
            self.moves[0].text if len(self.moves) == 1 else "Make the moves that are listed below."
        )
        return replace(result, fix=fix)

    @cached_property
    def _manages_switch(self) -> bool:
        return self.layout == "switch" and self.cluster.switches.exclude(address="").exists()

    @property
    def is_usable(self) -> bool:
        return bool(self.seen) and not any(result.status == "fail" for result in self._flaws)

    @property
    def is_unusual(self) -> bool:
        """Return whether what is plugged in departs from the standard, the plan or the record."""
        problems = {result.check for result in self.advice if result.is_problem}
        if problems & {"cables.cage", "cables.planned"}:
            return True
        return self.follows_record and self.network.is_unplugged

    @cached_property
    def drawn(self) -> Wiring | None:
        """Return what is plugged in, with the cables that have no link."""
        return self.seen and ports.with_unlinked_cables(self.seen, self.ports, to_switch=False)
