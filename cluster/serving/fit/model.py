"""One service's layout and memory, judged by its model's geometry and its author's word."""

from dataclasses import replace

from cluster.recipes.fields import Geometry
from cluster.results import Problem, Result
from cluster.serving.fit import layouts, memory
from cluster.serving.fit.config import GIB, combined, read_config
from cluster.serving.fit.layouts import Layout
from cluster.serving.service.service import Service
from cluster.text import listed


def preflight(
    config: str | bytes | None,
    size_bytes: int | None,
    service: Service,
    node_gib: float | None = None,
) -> list[Result]:
    """`config` is the text of config.json, and `node_gib` the least MemTotal of the ranks. Each may be unknown."""
    read, unread = Geometry(size_gib=size_bytes / GIB if size_bytes else None), []
    try:
        read = read_config(config, size_bytes) if config else read
    except Problem as problem:
        unread = [replace(problem.result, status="unknown")]
    found = judge(combined(read, service.recipe.geometry), service, node_gib or memory.GB10_GIB)
    # Weights that are still to be fetched are no fault of a launch, and the list's fix would lead back here.
    return unread + [
        replace(r, status="info", fix="") if r.status == "unknown" else r for r in found
    ]


def judge(model: Geometry, service: Service, node_gib: float) -> list[Result]:
    return [
        *_layout(model, service),
        *memory.findings(model, service, memory.estimate(model, service, node_gib)),
    ]


def workable(model: Geometry, service: Service, nodes: int) -> list[Layout] | None:
    """The valid layouts, less those that the recipe knows to fail."""
    found = layouts.valid(model, nodes, service.engine.name)
    return found and [one for one in found if not any(map(one.matches, service.recipe.layouts.bad))]


def _layout(model: Geometry, service: Service) -> list[Result]:
    recipe, layout, engine = service.recipe, Layout.of(service), service.engine.name
    if any(map(layout.matches, recipe.layouts.bad)):
        return []  # it is among the service's obstacles
    if layout in map(
        Layout.from_good, recipe.layouts.good
    ):  # its image may pad what a stock engine cannot divide
        return [Result("fit.layout", "pass", (), f"The recipe lists {layout} as good.")]
    found = layouts.faults(model, layout, engine, service.command.get("--moe-backend") or "")
    if recipe.mods or recipe.pre_exec:
        found = [
            replace(r, status="warn", summary=f"{r.summary} The recipe's patches may mend that.")
            for r in found
        ]
    if found:
        others = [
            other for other in workable(model, service, layout.nodes) or () if other != layout
        ]
        fix = (
            f"On as many nodes, these divide evenly: {listed(others[:4])}."
            if others
            else "Use another layout."
        )
        return [replace(result, fix=fix) for result in found]
    if layout.nodes == 1 or engine not in layouts.SHARDING:
        return []
    if not model.heads:
        summary = f"Whether the model divides as {layout} is unknown."
        fix = memory.UNKNOWN_FIX if model.size_gib else ""  # else the memory's finding gives it
        return [Result("fit.layout", "unknown", (), summary, fix)]
    return [Result("fit.layout", "pass", (), f"The model divides as {layout}.")]
