"""Judges whether a model fits its nodes, by what its files say."""

from collections.abc import Iterator
from contextlib import suppress

from cluster.nodes.facts.system.meminfo import GIB
from cluster.recipes.fields import Geometry
from cluster.results import Problem, Result
from cluster.serving.artifacts.inventory import ArtifactInventory
from cluster.serving.fit import config, model
from cluster.serving.launch import capacity
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.service.service import Service
from tasks.serving import fit

Sites = dict[str, NodeLaunchFacts]


def findings(
    name: str, service: Service, stock: ArtifactInventory, sites: Sites
) -> Iterator[Result]:
    need = stock.main_need(service)
    main = need.snapshot if need else None
    text, size = (main.config or None, main.weight_bytes or None) if main else (None, None)
    if main and service.weights[0].name == service.recipe.model.partition(":")[0]:
        fit.remember(service.recipe, text, size)
    totals = [site.memory.total_kb / GIB for site in sites.values() if site.memory.total_kb]
    yield from model.preflight(text, size, service, min(totals, default=None))
    read = Geometry(size_gib=size / config.GIB if size else None)
    with suppress(Problem):  # reported just above
        read = config.read_config(text, size) if text else read
    yield from capacity.memory_findings(
        name, service, config.combined(read, service.recipe.geometry), sites
    )
