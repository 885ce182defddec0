"""Compares the layouts for a number of units: their parts, cost and the models that they run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cluster.network.wiring import Wiring
from cluster.nodes.host_lists import MAX_NODES
from cluster.planner import files, guidance, layouts, parts
from cluster.planner.design import Design
from cluster.results import Problem, Result, causes_first, verdict_of
from cluster.text import counted, listed

# The recipe reader is slow to import, and a plan without recipes does not need it.
if TYPE_CHECKING:
    from cluster.planner.models import RecipeFit, WantedModel


@dataclass(frozen=True)
class Option:
    name: str
    design: Design
    fittings: tuple["RecipeFit", ...]
    unmet: tuple["WantedModel", ...]

    @property
    def title(self) -> str:
        return layouts.title_of(self.name, len(self.design.units))

    @cached_property
    def cable_list(self) -> list[parts.CableRow]:
        return parts.cable_list(self.design)

    @cached_property
    def parts(self) -> list[parts.Part]:
        return parts.parts_of(self.design)

    @property
    def usd(self) -> int:
        """Return the cost of the parts that have a price."""
        return sum(part.usd or 0 for part in self.parts)

    @property
    def total_usd(self) -> int | None:
        """Return the cost with estimates, or None if a part has neither price nor estimate."""
        if any(part.usd is None and part.estimated_usd is None for part in self.parts):
            return None
        return self.usd + sum(part.estimated_usd or 0 for part in self.parts)

    @property
    def cost(self) -> str:
        """Return the total in words. A sum that leaves out the switch is never given as a total."""
        switches = ("", "the switch", "two switches")[len(self.design.switching.switches)]
        if self.total_usd is None:
            return f"No total: no price is known for {switches}"
        return f"About ${self.total_usd:,} with {switches}" if switches else f"${self.total_usd:,}"

    @property
    def trade(self) -> tuple[list[str], list[str]]:
        return guidance.pros_and_cons(self.name, self.design)

    @property
    def running(self) -> list["RecipeFit"]:
        return [fitting for fitting in self.fittings if fitting.runs]

    @cached_property
    def files(self) -> dict[str, str]:
        return files.files_of(self.design)

    def to_json(self) -> dict[str, Any]:
        wiring, plan = self.design.wiring, self.design.plan
        pros, cons = self.trade
        return {
            "layout": self.name,
            "title": self.title,
            "topology": wiring.layout,
            "cables": [cable.to_json() for cable in wiring.cables],
            "cable_list": [row._asdict() for row in self.cable_list],
            "switches": [switch._asdict() for switch in self.design.switching.switches],
            "addresses": plan.to_json()["addresses"] if plan else [],
            "mtu": plan and plan.mtu,
            "parts": [part._asdict() for part in self.parts],
            "usd": self.usd,
            "total_usd": self.total_usd,
            "pros": pros,
            "cons": cons,
            "recipes": [fitting.to_json() for fitting in self.fittings],
            "unmet": [wish.name for wish in self.unmet],
        }


@dataclass(frozen=True)
class Comparison:
    count: int
    options: tuple[Option, ...]  # the recommended one first
    chosen: Option
    wishes: tuple["WantedModel", ...]

    @property
    def results(self) -> list[Result]:
        """Return whether the chosen layout runs each wanted model."""
        return causes_first([*map(self._judge, self.wishes), *self._crowding()])

    def _judge(self, wish: "WantedModel") -> Result:
        if wish not in self.chosen.unmet and wish.estimate:
            summary = f"{wish.name} should fit. {wish.estimate}"
            fix = "The catalogue has no recipe for it: bring your own."
            return Result("plan.model", "unknown", (), summary, fix)
        if wish not in self.chosen.unmet:
            recipes = listed(
                fitting.entry.name
                for fitting in self.chosen.running
                if fitting.entry.name in wish.recipes
            )
            return Result("plan.model", "pass", (), f"{wish.name} runs, by {recipes}.")
        if wish.min_nodes > self.count:
            summary = f"{wish.name} needs at least {wish.min_nodes} units. {wish.estimate}".strip()
            fix = (
                f"Plan for {wish.min_nodes}."
                if wish.min_nodes <= MAX_NODES
                else "Choose smaller weights."
            )
            return Result("plan.model", "fail", (), summary, fix)
        why = next(
            (
                fitting.notes[0]
                for fitting in self.chosen.fittings
                if fitting.entry.name in wish.recipes
            ),
            wish.estimate,
        )
        others = [option.name for option in self.options if wish not in option.unmet]
        fix = f"Choose {' or '.join(others)}." if others else f"Plan for {wish.min_nodes}."
        return Result(
            "plan.model", "fail", (), f"{wish.name} does not run on this layout. {why}", fix
        )

    def _crowding(self) -> Iterator[Result]:
        together = sum(wish.min_nodes for wish in self.wishes)
        if together > self.count and not self.chosen.unmet:
            summary = f"Running them all at once, each on its own units, takes {together} units."
            fix = f"On {counted(self.count, 'unit')}, they take turns."
            yield Result("plan.together", "info", (), summary, fix)

    def to_json(self) -> dict[str, Any]:
        results = self.results
        return {
            "verdict": verdict_of(results),
            "results": [result.to_json() for result in results],
            "nodes": [unit.name for unit in self.chosen.design.units],
            **self.chosen.to_json(),
            "files": self.chosen.files,
            "recommended": self.options[0].name,
            "layouts": [option.to_json() for option in self.options],
            "prices": {"currency": "USD", "date": parts.PRICES_OF, "source": parts.PRICES_BY},
            "ring_or_switch": list(guidance.RING_OR_SWITCH),
            "fabrics": [fabric._asdict() for fabric in guidance.FABRICS],
            "credit": guidance.CREDIT,
        }


def compare_layouts(
    count: int | None, layout: str = "", wanted: Sequence[str] = (), recipes: bool = True
) -> Comparison:
    """Compare the layouts. With no count, take the fewest units that run each wanted model."""
    name = layouts.read_name(layout) if layout.strip() else ""
    wishes: tuple[WantedModel, ...] = ()
    if wanted:
        from cluster.planner.models import read_wanted_models

        wishes = read_wanted_models(wanted)
    if count is None:
        count = _fewest(name, wishes)
    if name:
        layouts.require(name, count)
    assessed: dict[Wiring, tuple[RecipeFit, ...]] = {}  # to a recipe, two switches are one
    options = []
    for layout_name in layouts.names_for(count):
        design = layouts.design_of(layout_name, count)
        wiring = design.wiring
        if (recipes or wishes) and wiring not in assessed:
            from cluster.planner.models import fittings_on

            assessed[wiring] = fittings_on(wiring)
        fittings = assessed.get(wiring, ())
        unmet = tuple(wish for wish in wishes if not wish.is_met(wiring, fittings))
        options.append(Option(layout_name, design, fittings, unmet))
    options.sort(key=lambda option: len(option.unmet))
    chosen = next((option for option in options if option.name == name), options[0])
    return Comparison(count, tuple(options), chosen, wishes)


def _fewest(name: str, wishes: Sequence["WantedModel"]) -> int:
    if not wishes:
        raise Problem(
            "plan.nodes", "Neither a number of units nor a model was given.", "Give one, or both."
        )
    least = min(max(wish.min_nodes for wish in wishes), MAX_NODES)
    counts = [
        count for count in range(1, MAX_NODES + 1) if not name or name in layouts.names_for(count)
    ]
    return next((count for count in counts if count >= least), counts[-1])
