"""What the Cables step shows: the wiring to aim for, what is plugged in, and how to get from one to the other."""

from dataclasses import replace
from functools import cached_property

from cluster.network import ports
from cluster.network.cabling import rewiring
from cluster.network.cabling.advice import advise
from cluster.network.growth import present_layout
from cluster.network.layouts import layouts_for
from cluster.network.wiring import Cable, End, Layout, Wiring
from cluster.results import Result
from cluster.validation.checks.network.cables import record_faults
from tasks.network import growth, planned
from web.monitoring.cluster_status import ClusterStatus
from web.network.picture import marks


class Cabling:
    def __init__(self, cluster_status: ClusterStatus, wish: str | None) -> None:
        """`wish` is the layout that the reader chose, if any."""
        self.cluster_status, self.wish = cluster_status, wish
        self.cluster, self.recorded = cluster_status.cluster, cluster_status.wiring
        self.seen = growth.plugged_in(self.cluster)
        self.ports = growth.port_states(self.cluster) if self.seen else {}
        self.layouts = layouts_for(len(self.recorded.nodes))
        self.progress = planned.progress_of(self.cluster)
        self.switching = self.cluster.switching()

    @cached_property
    def follows_record(self) -> bool:
        """Say whether the recorded wiring is the one to aim for, as it is for validation."""
        if self.wish or not self.recorded.cables or len(self.recorded.islands) > 1:
            return False
        return self.cluster_status.is_unplugged or self.recorded.layout != "other"

    @cached_property
    def plan(self) -> Wiring | None:
        """The planner's wiring, if that is the one to aim for."""
        plan = self.progress.wiring if self.progress else None
        if (
            not plan
            or self.wish not in (None, plan.layout)
            or (self.follows_record and plan != self.recorded)
        ):
            return None
        return plan

    @cached_property
    def layout(self) -> Layout | None:
        if self.plan or self.follows_record:
            return (self.plan or self.recorded).layout
        current = self.seen or self.recorded
        expected = (
            "switch"
            if self.switching.switches and not current.segments
            else present_layout(current)
        )
        return next(
            (
                one
                for wish in (self.wish, expected, *self.layouts)
                for one in self.layouts
                if one == wish
            ),
            None,
        )

    @cached_property
    def _current(self) -> Wiring:
        """On the way to a switch, a cable without a link is taken to lead there."""
        current = self.seen or self.recorded
        return (
            ports.with_dark_cables(current, self.ports, to_switch=True)
            if self.layout == "switch"
            else current
        )

    @cached_property
    def wanted(self) -> Wiring | None:
        if self.plan or self.follows_record:
            return self.plan or self.recorded
        if self.layout == "switch":
            return rewiring.nearest(
                self._current.seated(self.switching.seats, self.switching.links), "switch"
            )
        return rewiring.nearest(self._current, self.layout) if self.layout else None

    @property
    def wanted_marks(self) -> dict[Cable, marks.Mark]:
        return marks.planned(self.wanted) if self.wanted else {}

    @property
    def is_kept(self) -> bool:
        """Say whether the wiring to aim for is a recorded one that differs from the standard."""
        return self.follows_record and any(
            result.check == "cables.cage" for result in advise(self.recorded)
        )

    @cached_property
    def moves(self) -> list[rewiring.Move]:
        """Empty where the record is the aim: its findings say what to do."""
        if not (self.seen and self.wanted) or self.follows_record:
            return []
        return rewiring.moves(self._current, self.wanted)

    @cached_property
    def _flaws(self) -> list[Result]:
        """Of what is plugged in, whatever is recorded or planned."""
        return advise(self.seen, ports.dark_ends(self.ports)) if self.seen else []

    @cached_property
    def advice(self) -> list[Result]:
        if not self.seen:
            return []
        results = [result for result in self._flaws if result.status != "pass"]
        if self.follows_record:
            results = [
                result for result in results if result.check in ("cables.loop", "cables.stranger")
            ]
            results += [
                replace(r, repair="") for r in record_faults(self.recorded, self.seen, self.ports)
            ]
        elif (
            self.plan and self.progress
        ):  # the plan's moves replace those towards the standard wiring
            results = [result for result in results if result.check != "cables.cage"]
            results += self.progress.differences(self._current) if self.seen.cables else []
        return [self._in_step(result) for result in results if result.status != "pass"]

    def _in_step(self, result: Result) -> Result:
        """Make a fix agree with the moves: the quickest way to join an island need not lead to the wiring shown."""
        if result.status == "fail" and any(
            self.ports.get(End.from_key(key)) == "dark" for key in result.ends
        ):
            return replace(result, repair="switch") if self._manages_switch else result
        if result.check != "cables.missing" or not (self.seen and self.seen.cables):
            return result
        if all(move.text.rstrip(".") in result.fix for move in self.moves):
            return result
        return replace(
            result,
            fix=(
                self.moves[0].text
                if len(self.moves) == 1
                else "Make the moves that are listed below."
            ),
        )

    @cached_property
    def _manages_switch(self) -> bool:
        return self.layout == "switch" and self.cluster.switches.exclude(address="").exists()

    @property
    def is_usable(self) -> bool:
        return bool(self.seen) and not any(result.status == "fail" for result in self._flaws)

    @property
    def is_unusual(self) -> bool:
        """Say whether recording what is plugged in would depart from the standard, the plan or the record."""
        departs = any(
            r.check in ("cables.cage", "cables.planned") and r.is_problem for r in self.advice
        )
        return departs or (self.follows_record and self.cluster_status.is_unplugged)

    @cached_property
    def drawn(self) -> Wiring | None:
        """What is plugged in, with the cables that have no link."""
        return self.seen and ports.with_dark_cables(self.seen, self.ports, to_switch=False)

    @property
    def drawn_marks(self) -> dict[Cable, marks.Mark]:
        return (
            marks.plugged(self.drawn, self.advice, ports.dark_ends(self.ports))
            if self.drawn
            else {}
        )
