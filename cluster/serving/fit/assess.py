"""Whether a recipe runs on a cluster, from what is on record. No node is asked."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cluster.recipes.fields import Geometry
from cluster.recipes.recipe import Recipe
from cluster.results import Problem, Result, causes_first, results_of, verdict_of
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
    layouts: tuple[Layout, ...] | None = (
        None  # all that the model allows on up to the cluster's nodes
    )

    @property
    def state(self) -> str:
        return STATES[verdict_of(self.results)]

    @property
    def problems(self) -> list[Result]:
        """What stops it, or else its caveats."""
        return [
            r
            for r in causes_first(self.results)
            if (r.status == "fail" if self.state == "no" else r.is_problem)
        ]

    @property
    def settings(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.overrides.items()]

    def plus(self, results: list[Result]) -> "Fit":
        return replace(self, results=(*self.results, *results))

    def to_json(self) -> dict[str, Any]:
        figures = ("node_gib", "weights_gib", "kv_gib", "kv_tokens")
        return {
            "state": self.state,
            "results": [result.to_json() for result in causes_first(self.results)],
            "nodes": list(self.nodes),
            "transport": self.transport or None,
            "layout": self.layout and self.layout._asdict(),
            "overrides": dict(self.overrides),
            "memory": (
                self.memory
                and {name: (n := getattr(self.memory, name)) and round(n, 1) for name in figures}
            ),
            "layouts": (
                None if self.layouts is None else [layout._asdict() for layout in self.layouts]
            ),
        }


def assess(
    recipe: Recipe,
    estate: ClusterSpecs,
    read: Geometry | None = None,
    secrets: Collection[str] = (),
) -> Fit:
    """`read` is from the model's config.json, and `secrets` names those that are stored."""
    try:
        service = resolve(recipe)
    except Problem as problem:
        return Fit(tuple(results_of(problem)))
    geometry = combined(read, recipe.geometry)
    by_size = [
        model.workable(geometry, service, size) for size in range(len(estate.wiring.nodes), 0, -1)
    ]
    layouts = (
        None if None in by_size else tuple(layout for some in by_size for layout in some or ())
    )
    fit = _try(recipe, estate, geometry, {})
    if _wants_another_layout(fit):
        fit = _otherwise(fit, service, estate, geometry, layouts or ())
    return replace(fit, layouts=layouts).plus(list(_supplies(recipe, secrets)))


def assess_briefly(recipe: Recipe, estate: ClusterSpecs) -> Fit:
    """Gives the same state as `assess`, without working out the layouts that the recipe does not list."""
    fit = _try(recipe, estate, recipe.geometry, {})
    if _wants_another_layout(fit) and recipe.layouts.good:
        fit = _otherwise(fit, resolve(recipe), estate, recipe.geometry, ())
    return fit.plus(list(_supplies(recipe, ())))


def _wants_another_layout(fit: Fit) -> bool:
    return any(result.status == "fail" and result.check in OF_LAYOUT for result in fit.results)


def _try(
    recipe: Recipe, estate: ClusterSpecs, geometry: Geometry, overrides: Mapping[str, str]
) -> Fit:
    avoided = {host.name for host in estate.hosts if host.serving}
    faults = kernel_findings(recipe.kernel, list(estate.hosts), estate.known_bad, alone=False)
    avoided.update(node for fault in faults if fault.status == "fail" for node in fault.nodes)
    try:
        way = route(recipe, estate.wiring, overrides, busy=avoided)
    except Problem as problem:
        return Fit(tuple(results_of(problem)))
    service, nodes = way.service, way.group.nodes
    node_gib = estate.memory_gib(nodes)
    results = (
        *service.obstacles(),
        *model.judge(geometry, service, node_gib),
        *_nodes(way, estate),
    )
    estimate = memory.estimate(geometry, service, node_gib)
    return Fit(results, nodes, way.transport.name, Layout.of(service), estimate, overrides)


def _otherwise(
    failed: Fit,
    service: Service,
    estate: ClusterSpecs,
    geometry: Geometry,
    valid: tuple[Layout, ...],
) -> Fit:
    """A layout that the recipe lists as good is offered. One that is only worked out is named in the fix."""
    recipe, cause = service.recipe, failed.problems[0]
    good = [Layout.from_good(layout) for layout in recipe.layouts.good]
    allowed = range(recipe.min_nodes, (recipe.max_nodes or len(estate.hosts)) + 1)
    # Data parallel saves a dense model nothing, and a pipeline is slower than a tensor split.
    worked_out = sorted(
        (one for one in valid if one.data == 1 and one.nodes in allowed),
        key=lambda one: one.pipeline,
    )
    for layout in [one for one in dict.fromkeys([*good, *worked_out]) if one != Layout.of(service)][
        :MAX_TRIES
    ]:
        fit = _try(recipe, estate, geometry, layout.overrides(service))
        if fit.state == "no":
            continue
        if layout in good:
            summary = f"{cause.summary} It runs as {layout}, which the recipe also lists."
            return fit.plus(
                [
                    Result(
                        "fit.other_layout",
                        "warn",
                        (),
                        summary,
                        f"Launch with {listed(fit.settings)}.",
                    )
                ]
            )
        if fit.memory and fit.memory.weights_gib:
            fix = (
                f"{cause.fix} By calculation it fits on {listed(fit.nodes)} with"
                f" {listed(fit.settings)}."
            )
            return replace(
                failed,
                results=tuple(replace(r, fix=fix) if r is cause else r for r in failed.results),
            )
    if cause.check == "launch.nodes" and recipe.min_nodes > len(estate.hosts):
        fix = f"It takes no fewer than {recipe.min_nodes}: add nodes, or choose a smaller recipe."
        return replace(failed, results=(replace(cause, fix=fix),))
    return failed


def _nodes(way: Route, estate: ClusterSpecs) -> Iterator[Result]:
    service, hosts = way.service, estate.among(way.group.nodes)
    busy = tuple(host.name for host in hosts if host.serving)
    if busy:
        models = listed(dict.fromkeys(name for host in hosts for name in host.serving))
        summary = f"Too few nodes are free: {models} runs on {listed(busy)}."
        yield Result(
            "fit.in_use",
            "fail",
            busy,
            summary,
            "Stop that, or launch by hand if both fit in memory.",
        )
    yield from kernel_findings(
        service.recipe.kernel, hosts, estate.known_bad, alone=len(hosts) == 1
    )
    if way.transport.caveat:
        yield way.transport.caveat
    if service.options.note:
        yield Result("fit.transport_note", "warn", (), service.options.note)
    if estate.faulty:
        yield Result(
            "fit.verdict",
            "warn",
            (),
            "The last validation found a fault.",
            "Mend it, and validate again.",
        )


def _supplies(recipe: Recipe, secrets: Collection[str]) -> Iterator[Result]:
    for wanted in (*recipe.supply, *launcher_defaults.own_build(recipe)):
        if wanted.secret and wanted.secret not in secrets:
            fix = f"{wanted.how} Store it as the secret {wanted.secret}.".strip()
            yield Result("fit.supply", "fail", (), f"You must supply {wanted.what}.", fix)
        elif not wanted.secret:  # only a node could say whether it is there
            yield Result("fit.supply", "unknown", (), f"You must supply {wanted.what}.", wanted.how)
