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
    recipe_fits: tuple["RecipeFit", ...]
    unmet: tuple["WantedModel", ...]

    @property
    def title(self) -> str:
        return layouts.KINDS[self.name].title.format(count=len(self.design.units))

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
        return [fit for fit in self.recipe_fits if fit.runs]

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
            "recipes": [fit.to_json() for fit in self.recipe_fits],
            "unmet": [model.name for model in self.unmet],
        }


@dataclass(frozen=True)
class Comparison:
    count: int
    options: tuple[Option, ...]  # the recommended one first
    chosen: Option
    wanted_models: tuple["WantedModel", ...]

    @property
    def results(self) -> list[Result]:
        """Return whether the chosen layout runs each wanted model."""
        return causes_first([*map(self._judge, self.wanted_models), *self._crowding()])

    def _judge(self, model: "WantedModel") -> Result:
        is_met = model not in self.chosen.unmet
        if is_met and model.estimate:
            summary = f"{model.name} should fit. {model.estimate}"
            fix = "The catalogue has no recipe for it: bring your own."
            return Result("plan.model", "unknown", (), summary, fix)
        if is_met:
            recipes = listed(
                fit.entry.name for fit in self.chosen.running if fit.entry.name in model.recipes
            )
            return Result("plan.model", "pass", (), f"{model.name} runs, by {recipes}.")
        if model.min_nodes > self.count:
            summary = (
                f"{model.name} needs at least {model.min_nodes} units. {model.estimate}".strip()
            )
            fix = (
                f"Plan for {model.min_nodes}."
                if model.min_nodes <= MAX_NODES
                else "Choose smaller weights."
            )
            return Result("plan.model", "fail", (), summary, fix)
        why = next(
            (fit.notes[0] for fit in self.chosen.recipe_fits if fit.entry.name in model.recipes),
            model.estimate,
        )
        others = [option.name for option in self.options if model not in option.unmet]
        fix = f"Choose {' or '.join(others)}." if others else f"Plan for {model.min_nodes}."
        return Result(
            "plan.model", "fail", (), f"{model.name} does not run on this layout. {why}", fix
        )

    def _crowding(self) -> Iterator[Result]:
        together = sum(model.min_nodes for model in self.wanted_models)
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
    wanted_models: tuple[WantedModel, ...] = ()
    if wanted:
        from cluster.planner.models import read_wanted_models

        wanted_models = read_wanted_models(wanted)
    if count is None:
        count = _fewest(name, wanted_models)
    if name:
        layouts.require(name, count)
    assessed: dict[Wiring, tuple[RecipeFit, ...]] = {}  # to a recipe, two switches are one
    options = []
    for layout_name in layouts.names_for(count):
        design = layouts.design_of(layout_name, count)
        wiring = design.wiring
        if (recipes or wanted_models) and wiring not in assessed:
            from cluster.planner.models import fittings_on

            assessed[wiring] = fittings_on(wiring)
        recipe_fits = assessed.get(wiring, ())
        unmet = tuple(model for model in wanted_models if not model.is_met(wiring, recipe_fits))
        options.append(Option(layout_name, design, recipe_fits, unmet))
    options.sort(key=lambda option: len(option.unmet))
    chosen = next((option for option in options if option.name == name), options[0])
    return Comparison(count, tuple(options), chosen, wanted_models)


def _fewest(name: str, wanted_models: Sequence["WantedModel"]) -> int:
    if not wanted_models:
        raise Problem(
            "plan.nodes", "Neither a number of units nor a model was given.", "Give one, or both."
        )
    least = min(max(model.min_nodes for model in wanted_models), MAX_NODES)
    counts = [
        count for count in range(1, MAX_NODES + 1) if not name or name in layouts.names_for(count)
    ]
    return next((count for count in counts if count >= least), counts[-1])
