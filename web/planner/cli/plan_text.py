"""Renders the planner's comparison of layouts as text for the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import fill

from cluster.planner import guidance, parts
from cluster.planner.comparison import Comparison, Option
from cluster.text import counted
from web.core.cli import text
from web.core.cli.report import Report

WIDTH = 100


def render(study: Comparison, report: Report) -> str:
    chosen = study.chosen
    sections = {
        f"Layouts for {counted(study.count, 'unit')}": _layouts(study),
        f"Cables for --layout {chosen.name}; Port 0 is next to the RJ45": _table(chosen.cable_list),
        "Addresses (half A, half B)": _addresses(chosen),
        f"Parts, at US list prices of {parts.PRICES_OF}": _parts(chosen),
        "Recipes that fit, and other people's speeds for one stream": _recipes(chosen),
        "Ring or switch": map(_wrapped, guidance.RING_OR_SWITCH if study.count >= 3 else ()),
    }
    blocks = [
        "\n".join([title, *lines]) for title, body in sections.items() if (lines := list(body))
    ]
    blocks.append(fill(guidance.CREDIT, WIDTH))
    if report["results"]:
        blocks.append("\n".join([*text.passes(report), text.render(report)]))
    return "\n\n".join(blocks)


def _wrapped(words: str, mark: str = "  - ") -> str:
    return fill(
        words, WIDTH, initial_indent=mark, subsequent_indent=" " * len(mark), break_on_hyphens=False
    )


def _table(rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def _layouts(study: Comparison) -> Iterator[str]:
    for option in study.options:
        is_best = option is study.options[0] and len(study.options) > 1
        line = f"  {option.name}{' (recommended)' if is_best else ''}: {option.cost}"
        if option.recipe_fits:
            line += f", {len(option.running)} of {len(option.recipe_fits)} recipes"
        yield line
        for mark, points in zip("+-", option.trade, strict=True):
            yield from (_wrapped(point, f"    {mark} ") for point in points)


def _addresses(option: Option) -> list[str]:
    plan = option.design.plan
    if not plan:
        return []
    rows = _table(
        (end, *(plan.addresses[half] for half in end.halves)) for end in option.design.wiring.ends
    )
    routes = f", and {len(plan.routes)} routes to non-neighbours" if plan.routes else ""
    return [*rows, f"  MTU {plan.mtu}{routes}"]


def _parts(option: Option) -> Iterator[str]:
    for part in option.parts:
        price = "no price given"
        if part.usd is not None:
            price = f"${part.usd:,}"
        elif part.estimated_usd:
            price = f"about ${part.estimated_usd:,}"
        yield f"  {part.quantity} x {part.name}: {price}"
        yield _wrapped(part.note, " " * 6)


def _recipes(option: Option) -> Iterator[str]:
    for fitting in option.running:
        yield f"  {fitting.entry.name}, on {counted(len(fitting.fit.nodes), 'unit')}"
        yield from (_wrapped(note, "      ! ") for note in fitting.notes)
        for speed in fitting.published:
            yield _wrapped(f"{speed.figure} by {speed.credit}", " " * 6)
