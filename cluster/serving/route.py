"""Which nodes and which transport a recipe gets on a wiring, or why none. No node is asked."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cluster.network.wiring import Wiring
from cluster.recipes.recipe import Recipe
from cluster.results import Problem
from cluster.serving import placement
from cluster.serving.engines import engine_of
from cluster.serving.placement import Group
from cluster.serving.service.service import Service, resolve
from cluster.serving.service.settings import DEGREES
from cluster.serving.transports import STOCK, TRANSPORTS, Transport, stock

CHECK = "launch.transport"


class _NotCarried(Problem):
    """A long ring cannot carry this engine or layout."""


@dataclass(frozen=True)
class Route:
    service: Service  # with what the recipe changes for this transport
    group: Group
    transport: Transport


def route(
    recipe: Recipe,
    wiring: Wiring,
    overrides: Mapping[str, str] | None = None,
    nodes: Sequence[str] = (),
    busy: Collection[str] = (),
    stored: Mapping[str, str] | None = None,
) -> Route:
    """Return the first of the recipe's transports that fits. The override `transport` leaves only that one.

    A refusal names other parallel sizes only if the recipe allows them and these nodes can carry them.
    """
    overrides = dict(overrides or {})
    try:
        return _route(recipe, wiring, overrides, nodes, busy, stored)
    except (placement.NoGroup, _NotCarried) as problem:
        found = problem.result
        other = _other_sizes(recipe, wiring, overrides, nodes, stored)
        fix = f"{found.fix} Or set {other}, if the model fits that way." if other else found.fix
        raise Problem(found.check, found.summary, fix, found.nodes) from None


def _other_sizes(
    recipe: Recipe,
    wiring: Wiring,
    overrides: Mapping[str, str],
    nodes: Sequence[str],
    stored: Mapping[str, str] | None,
) -> str:
    """Return the settings of the largest layout that could be launched here, or "" if there is none."""
    most = min(len(wiring.nodes), recipe.max_nodes or len(wiring.nodes))
    listed_good = [
        (one.tensor or 1, one.pipeline or 1, one.data or 1) for one in recipe.layouts.good
    ]
    # Attention heads nearly always divide by a power of two, and seldom by anything else.
    usual = [(size, 1, 1) for size in (16, 8, 4, 2, 1)]
    for sizes in sorted(listed_good or usual, key=math.prod, reverse=True):
        if not recipe.min_nodes <= math.prod(sizes) <= most or len(nodes) not in (
            0,
            math.prod(sizes),
        ):
            continue
        with suppress(Problem):
            now = resolve(
                recipe, {k: v for k, v in overrides.items() if k != "transport"}, stored
            ).parallel
            changed = {
                key: str(new)
                for key, new, old in zip(DEGREES, sizes, now, strict=True)
                if new != old
            }
            service = _route(recipe, wiring, {**overrides, **changed}, nodes, (), stored).service
            if changed and service.parallel == sizes and not service.obstacles():
                return " and ".join(f"{key}={value}" for key, value in changed.items())
    return ""


def _route(
    recipe: Recipe,
    wiring: Wiring,
    given: Mapping[str, str],
    nodes: Sequence[str],
    busy: Collection[str],
    stored: Mapping[str, str] | None,
) -> Route:
    overrides = dict(given)
    offered = _offered(recipe, overrides.pop("transport", "").strip().lower())
    problems, unfit = [], None
    for transport, options in offered:
        service = resolve(recipe, overrides, stored, options)
        try:
            group = placement.choose(wiring, service.nodes, nodes, busy)
            if group.shape == "single":
                return Route(service, group, stock.SINGLE)
            if transport.fits(group):
                _check_carries(transport, service)
                return Route(service, group, transport)
            unfit = group
        except Problem as problem:
            problems.append(problem)
    refused = next((problem for problem in problems if problem.result.check == CHECK), None)
    if refused:
        raise refused
    if not unfit:
        raise problems[0]
    wanted = [transport for transport, options in offered if options in ("", transport.name)]
    wiring_is = (
        f"a ring of {len(unfit.nodes)}" if unfit.shape == "ring" else TRANSPORTS[unfit.shape].needs
    )
    summary = (
        f"It runs over {' or '.join(one.label for one in wanted)}, but here it would have"
        f" {wiring_is}."
    )
    fix = f"It needs {', or '.join(dict.fromkeys(one.needs for one in wanted))}."
    raise Problem(CHECK, summary, fix, unfit.nodes)


def _offered(recipe: Recipe, chosen: str) -> list[tuple[Transport, str]]:
    """Each transport, with the name under which the recipe has options for it."""
    engine = engine_of(recipe)
    own = [one for one in TRANSPORTS.values() if one.uses_nccl == (engine.talks != "verbs")]
    named: list[tuple[Transport, str]] = [(TRANSPORTS[name], name) for name in recipe.transports]
    offered = [(one, name) for one, name in named if one in own]
    if not offered:
        patched = recipe.env.keys() & {"NCCL_SKIP_TREE_CONNECT", "NCCL_SWITCHLESS_RING_ONLY"}
        usual = [TRANSPORTS["ring-patched"], *STOCK] if patched else STOCK
        offered = (
            [(one, "") for one in own if chosen]
            or [(one, "") for one in usual if one in own]
            or [(own[0], "")]
        )
    # On a pair and on a switch alike, every rank is every other's neighbour.
    for one, twin in ((stock.PAIR, stock.SWITCH), (stock.SWITCH, stock.PAIR)):
        offered += [(twin, one.name)] if one.name in recipe.transports and one in own else []
    if chosen and not any(one.name == chosen for one, _ in offered):
        choices = ", ".join(dict.fromkeys(one.name for one, _ in offered))
        raise Problem(
            "launch.override",
            f"The recipe has no transport “{chosen[:40]}”.",
            f"Choose from {choices}.",
        )
    return [(one, name) for one, name in offered if chosen in ("", one.name)]


def _check_carries(transport: Transport, service: Service) -> None:
    if not transport.long_ring:
        return
    engine = service.engine
    if engine.talks == "rpc":
        summary = (
            f"{engine.label} needs a cable from the first node to each other, which a ring of four"
            " or more lacks."
        )
        raise _NotCarried(CHECK, summary, "Cable the nodes through a switch.")
    if not engine.follows_cables:
        summary = (
            f"{engine.label} numbers the ranks itself, and on a ring of four or more they must"
            " follow the cables."
        )
        raise _NotCarried(
            CHECK, summary, "Use `runtime: vllm`, or cable the nodes through a switch."
        )
    if service.parallel.tensor != service.nodes:
        summary = (
            "A ring of four or more carries only tensor parallel: other layouts join nodes that"
            " share no cable."
        )
        raise _NotCarried(CHECK, summary, "Cable the nodes through a switch.")
