"""Tells the planner which catalogue recipes, and which LLMs that a buyer wants, fit a wiring."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cluster.network.wiring import Wiring
from cluster.nodes.facts.system.known_bad import KnownBad
from cluster.recipes import catalogue
from cluster.recipes.fields import Speed
from cluster.results import Problem
from cluster.serving.fit.assess import Fit, assess_briefly
from cluster.serving.fit.cluster_specs import ClusterSpecs, Host
from cluster.serving.fit.config import GIB
from cluster.serving.fit.groups import SIZES
from cluster.serving.fit.memory import GB10_GIB
from cluster.text import counted, listed, tidy

MAX_WANTED = 12
WEIGHTS_SHARE = 0.9  # of a unit's memory; the rest is for the cache and the system
# Bytes a parameter, by a word in the model's name. Four-bit formats also store their scales.
# A bare count, such as 405B, is taken at four bits, as NVIDIA's own figures are.
FOUR_BITS = 0.56
PRECISIONS = (
    (r"fp8|int8|q8|w8a|(?<!\d)8.?bit", "8 bits", 1),
    (r"fp4|int4|awq|gptq|q4|w4a|(?<!\d)4.?bit|^[\d. ]+[bt]$", "4 bits", FOUR_BITS),
    (r"bf16|fp16|16.?bit", "16 bits", 2),
    ("", "16 bits", 2),
)
_VARIANT = re.compile(r"-(nvfp4|fp8|int4|mtp|gguf|\d{4})\b.*", re.IGNORECASE)


class Published(NamedTuple):
    figure: str
    credit: str
    url: str


@dataclass(frozen=True)
class RecipeFit:
    """A recipe of the catalogue, and how it fits a wiring."""

    entry: catalogue.Entry
    fit: Fit

    @property
    def family(self) -> str:
        return family_of(self.entry)

    @property
    def runs(self) -> bool:
        return self.fit.state != "no"

    @property
    def notes(self) -> list[str]:
        return [result.summary for result in self.fit.problems]

    @property
    def published(self) -> list[Published]:
        """Return each author's range of speeds for one stream, with the wiring that they used."""
        by_source: dict[tuple[str, str], list[Speed]] = {}
        for speed in self.entry.recipe.speeds:
            if speed.streams == 1:
                by_source.setdefault((speed.credit, speed.transport or ""), []).append(speed)
        published = []
        for (credit, transport), speeds in by_source.items():
            rates = [speed.tokens_per_second for speed in speeds]
            low = f"{min(rates):.0f}"
            high = f"{max(rates):.0f}"
            figure = f"{low} tok/s" if low == high else f"{low} to {high} tok/s"
            if transport:
                figure += f" ({transport})"
            published.append(Published(figure, credit, speeds[0].url))
        return published

    def to_json(self) -> dict[str, Any]:
        recipe = self.entry.recipe
        return {
            "name": self.entry.name,
            "model": recipe.model,
            "family": self.family,
            "state": self.fit.state,
            "nodes": len(self.fit.nodes) or recipe.min_nodes,
            "transport": self.fit.transport or None,
            "notes": self.notes,
            "speeds": [speed.model_dump() for speed in recipe.speeds],
        }


@dataclass(frozen=True)
class WantedModel:
    """A model that is wanted: the catalogue's recipes for it, or else an estimate by its size."""

    name: str
    recipes: tuple[str, ...] = ()
    min_nodes: int = 1
    estimate: str = ""

    def is_met(self, wiring: Wiring, recipe_fits: Iterable[RecipeFit]) -> bool:
        if self.recipes:
            return any(fit.runs and fit.entry.name in self.recipes for fit in recipe_fits)
        # On a ring, stock NCCL joins only two neighbours.
        return self.min_nodes <= (2 if wiring.layout == "ring" else len(wiring.nodes))


def family_of(entry: catalogue.Entry) -> str:
    """Return the model's name without its variant: GLM-5.3-Flash for `org/GLM-5.3-Flash-NVFP4`."""
    return _VARIANT.sub("", entry.recipe.model.rpartition("/")[2])


def families() -> list[str]:
    return sorted(set(map(family_of, catalogue.entries().values())))


def fittings_on(wiring: Wiring) -> tuple[RecipeFit, ...]:
    """Return every recipe's fit, those that run first.

    Limits on the kernel are left out, since the units are still to be bought.
    """
    specs = ClusterSpecs(wiring, tuple(map(Host, wiring.nodes)), KnownBad())
    matching = []
    for entry in catalogue.entries().values():
        fit = assess_briefly(entry.recipe, specs)
        results = tuple(result for result in fit.results if result.check != "fit.kernel")
        matching.append(RecipeFit(entry, replace(fit, results=results)))
    return tuple(sorted(matching, key=lambda fit: fit.fit.order))


def read_wanted_models(texts: Iterable[str]) -> tuple[WantedModel, ...]:
    """Parse the wanted models. A text may name several, between commas, semicolons or lines."""
    parts = (part for text in texts for part in re.split(r"[,;\n]", tidy(text)))
    names = list(filter(None, (part.strip(" \t\"'") for part in parts)))
    if len(names) > MAX_WANTED:
        summary = f"{len(names)} models were named, and a plan takes at most {MAX_WANTED}."
        raise Problem("plan.model", summary, "Name fewer.")
    return tuple(dict.fromkeys(_wanted_model(name[:200]) for name in names))


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _wanted_model(name: str) -> WantedModel:
    entries = list(catalogue.entries().values())
    word = _plain(name.rstrip("/").rpartition("/")[2])
    matching = [
        entry for entry in entries if word in (_plain(entry.name), _plain(family_of(entry)))
    ]
    if not matching and word[:1].isalpha():  # a bare size, such as 7B, is not part of a name
        names = ((entry, _plain(entry.recipe.model.rpartition("/")[2])) for entry in entries)
        matching = [
            entry for entry, model in names if word in model or _plain(entry.name).startswith(word)
        ]
    if not matching:
        return _by_size(name)
    kinds = sorted(set(map(family_of, matching)))
    if len(kinds) > 1:
        raise Problem("plan.model", f"“{name}” could be {' or '.join(kinds)}.", "Name one of them.")
    recipes = tuple(entry.name for entry in matching)
    title = recipes[0] if word == _plain(recipes[0]) else kinds[0]
    return WantedModel(title, recipes, min(entry.recipe.min_nodes for entry in matching))


def _by_size(name: str) -> WantedModel:
    size = re.search(
        r"(?<![a-z0-9.])(?:(\d{1,2})x)?(\d{1,4}(?:\.\d{1,2})?) ?(gib|gb|b|t)(?![a-z])", name.lower()
    )
    if not size:
        fix = f"Choose from {listed(families())}, or give a size, such as “70B FP8” or “180 GB”."
        raise Problem("plan.model", f"The catalogue has no model named “{name}”.", fix)
    amount = int(size[1] or 1) * float(size[2])
    basis = ""
    caveat = ""
    gib = amount * {"gib": GIB, "t": 1e12}.get(size[3], 1e9) / GIB
    if size[3] in ("b", "t"):
        words, bits, each = next(row for row in PRECISIONS if re.search(row[0], name.lower()))
        fewer = _units_for(gib * FOUR_BITS)
        if not words and fewer < _units_for(gib * each):
            caveat = (
                f" Its name gives no precision: at 4 bits it takes {counted(fewer, 'unit')}."
                " If so, add “FP4”."
            )
        gib, basis = gib * each, f" at {bits}"
    nodes = _units_for(gib)
    estimate = (
        f"About {gib:.0f} GiB of weights{basis} take {counted(nodes, 'unit')},"
        f" by size alone.{caveat}"
    )
    return WantedModel(name, (), nodes, estimate)


def _units_for(gib: float) -> int:
    least = math.ceil(gib / (GB10_GIB * WEIGHTS_SHARE))
    return min((count for count in (2 * SIZES[0], *SIZES) if count >= least), default=least)
