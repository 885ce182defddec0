"""Judges whether a recipe can run on a cluster, from stored facts. No node is asked."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cluster.recipes.fields import Geometry
from cluster.recipes.recipe import Recipe
from cluster.results import Problem, Result, causes_first, verdict_of
from cluster.serving.fit import memory, model
from cluster.serving.fit.cluster_specs import ClusterSpecs, kernel_findings
from cluster.serving.fit.config import combined
from cluster.serving.fit.layouts import Layout
from cluster.serving.fit.memory import Memory
from cluster.serving.route import Route, route
from cluster.serving.service import launcher_defaults
from cluster.serving.service.service import Service, resolve
from cluster.text import listed

STATES = {"pass": "runs", "warn": "caveat", "fail": "no"}
MAX_TRIES = 12  # of layouts other than the recipe's own
# What another layout may cure, unlike a missing file or a node in use.
OF_LAYOUT = {"launch.nodes", "launch.transport", "fit.layout", "fit.memory"}


@dataclass(frozen=True)
class Fit:
    results: tuple[Result, ...]
    nodes: tuple[str, ...] = ()  # suggested, by rank
    transport: str = ""
    layout: Layout | None = None
    memory: Memory | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)  # that a launch needs
    # All that the model allows on up to the cluster's nodes.
    layouts: tuple[Layout, ...] | None = None

    @property
    def state(self) -> str:
        return STATES[verdict_of(self.results)]

    @property
    def order(self) -> int:
        """Return a sort key that puts what runs first."""
        return [*STATES.values()].index(self.state)

    @property
    def problems(self) -> list[Result]:
        """Return what stops it, or else its caveats."""
        problems = [result for result in causes_first(self.results) if result.is_problem]
        return [result for result in problems if result.status == "fail"] or problems

    @property
    def settings(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.overrides.items()]

    def plus(self, results: list[Result]) -> "Fit":
        return replace(self, results=(*self.results, *results))

    def to_json(self) -> dict[str, Any]:
        return {
            "state": self.state,
            "results": [result.to_json() for result in causes_first(self.results)],
            "nodes": list(self.nodes),
            "transport": self.transport or None,
            "layout": self.layout and self.layout._asdict(),
            "overrides": dict(self.overrides),
            "memory": self.memory and self.memory.to_json(),
            "layouts": (
                None if self.layouts is None else [layout._asdict() for layout in self.layouts]
            ),
        }


def assess(
    recipe: Recipe, specs: ClusterSpecs, read: Geometry | None = None, secrets: Collection[str] = ()
) -> Fit:
    """Judge a recipe, and list the layouts that its model allows.

    `read` is from the model's config.json, and `secrets` names those that are stored.
    """
    try:
        service = resolve(recipe)
    except Problem as problem:
        return Fit(tuple(problem.results))
    geometry = combined(read, recipe.geometry)
    by_size = [
        model.workable(geometry, service, size) for size in range(len(specs.wiring.nodes), 0, -1)
    ]
    layouts = None
    if None not in by_size:
        layouts = tuple(layout for some in by_size for layout in some or ())
    fit = _try_layout(recipe, specs, geometry, {})
    if _wants_another_layout(fit):
        fit = _try_other_layouts(fit, service, specs, geometry, layouts or ())
    return replace(fit, layouts=layouts).plus(list(_supplies(recipe, secrets)))


def assess_briefly(recipe: Recipe, specs: ClusterSpecs) -> Fit:
    """Return the same state as `assess`, but try only the layouts that the recipe lists."""
    fit = _try_layout(recipe, specs, recipe.geometry, {})
    if _wants_another_layout(fit) and recipe.layouts.good:
        fit = _try_other_layouts(fit, resolve(recipe), specs, recipe.geometry, ())
    return fit.plus(list(_supplies(recipe, ())))


def _wants_another_layout(fit: Fit) -> bool:
    return any(result.status == "fail" and result.check in OF_LAYOUT for result in fit.results)


def _try_layout(
    recipe: Recipe, specs: ClusterSpecs, geometry: Geometry, overrides: Mapping[str, str]
) -> Fit:
    avoided = {host.name for host in specs.hosts if host.serving}
    faults = kernel_findings(recipe.kernel, list(specs.hosts), specs.known_bad, alone=False)
    avoided.update(node for fault in faults if fault.status == "fail" for node in fault.nodes)
    try:
        chosen = route(recipe, specs.wiring, overrides, busy=avoided)
    except Problem as problem:
        return Fit(tuple(problem.results))
    service, nodes = chosen.service, chosen.group.nodes
    node_gib = specs.memory_gib(nodes)
    results = (
        *service.obstacles(),
        *model.judge(geometry, service, node_gib),
        *_node_findings(chosen, specs),
    )
    estimate = memory.estimate(geometry, service, node_gib)
    return Fit(results, nodes, chosen.transport.name, Layout.of(service), estimate, overrides)


def _try_other_layouts(
    failed: Fit,
    service: Service,
    specs: ClusterSpecs,
    geometry: Geometry,
    valid: tuple[Layout, ...],
) -> Fit:
    """Return a fit with another layout that the recipe lists as good, or else the failed one.

    A layout that is only worked out is not offered, but named in the fix.
    """
    recipe, cause = service.recipe, failed.problems[0]
    good = [Layout.from_good(layout) for layout in recipe.layouts.good]
    allowed = range(recipe.min_nodes, (recipe.max_nodes or len(specs.hosts)) + 1)
    # Data parallel saves a dense model nothing, and a pipeline is slower than a tensor split.
    worked_out = sorted(
        (other for other in valid if other.data == 1 and other.nodes in allowed),
        key=lambda other: other.pipeline,
    )
    others = [other for other in dict.fromkeys([*good, *worked_out]) if other != Layout.of(service)]
    for layout in others[:MAX_TRIES]:
        fit = _try_layout(recipe, specs, geometry, layout.overrides(service))
        if fit.state == "no":
            continue
        if layout in good:
            summary = f"{cause.summary} It runs as {layout}, which the recipe also lists."
            fix = f"Launch with {listed(fit.settings)}."
            return fit.plus([Result("fit.other_layout", "warn", (), summary, fix)])
        if fit.memory and fit.memory.weights_gib:
            fix = (
                f"{cause.fix} By calculation it fits on {listed(fit.nodes)}"
                f" with {listed(fit.settings)}."
            )
            results = tuple(replace(r, fix=fix) if r is cause else r for r in failed.results)
            return replace(failed, results=results)
    if cause.check == "launch.nodes" and recipe.min_nodes > len(specs.hosts):
        fix = f"It takes no fewer than {recipe.min_nodes}: add nodes, or choose a smaller recipe."
        return replace(failed, results=(replace(cause, fix=fix),))
    return failed


def _node_findings(chosen: Route, specs: ClusterSpecs) -> Iterator[Result]:
    service = chosen.service
    hosts = specs.among(chosen.group.nodes)
    busy = tuple(host.name for host in hosts if host.serving)
    if busy:
        models = dict.fromkeys(name for host in hosts for name in host.serving)
        verb = "runs" if len(models) == 1 else "run"
        summary = f"Too few nodes are free: {listed(models)} {verb} on {listed(busy)}."
        fix = "Stop or replace that model. If both fit in memory, use the Launch step of Set-up."
        yield Result("fit.in_use", "fail", busy, summary, fix)
    yield from kernel_findings(service.recipe.kernel, hosts, specs.known_bad, alone=len(hosts) == 1)
    if chosen.transport.caveat:
        yield chosen.transport.caveat
    if service.options.note:
        yield Result("fit.transport_note", "warn", (), service.options.note)
    if specs.faulty:
        summary = "The last validation found a fault."
        yield Result("fit.verdict", "warn", (), summary, "Fix it, and validate again.")


def _supplies(recipe: Recipe, secrets: Collection[str]) -> Iterator[Result]:
    for wanted in (*recipe.supply, *launcher_defaults.own_build(recipe)):
        summary = f"You must supply {wanted.what}."
        if not wanted.secret:  # only a node could say whether it is there
            yield Result("fit.supply", "unknown", (), summary, wanted.how)
        elif wanted.secret not in secrets:
            fix = f"{wanted.how} Store it as the secret {wanted.secret}.".strip()
            yield Result("fit.supply", "fail", (), summary, fix)
