"""Judges whether a model fits its nodes, from its config.json and the size of its weights."""

from collections.abc import Iterator

from cluster.nodes.facts.system.meminfo import GIB
from cluster.results import Result
from cluster.serving.artifacts.inventory import ArtifactInventory
from cluster.serving.fit import config, model
from cluster.serving.launch import capacity
from cluster.serving.node_launch_facts import Reports
from cluster.serving.service.service import Service
from tasks.serving import fit


def findings(
    name: str, service: Service, inventory: ArtifactInventory, reports: Reports
) -> Iterator[Result]:
    need = inventory.main_need(service)
    main = need.snapshot if need else None
    text, size = (main.config or None, main.weight_bytes or None) if main else (None, None)
    if main and service.weights[0].name == service.recipe.model.partition(":")[0]:
        fit.remember(service.recipe, text, size)
    totals = [report.memory.total_kb / GIB for report in reports.values() if report.memory.total_kb]
    yield from model.preflight(text, size, service, min(totals, default=None))
    geometry = config.combined(config.known_geometry(text, size)[0], service.recipe.geometry)
    yield from capacity.memory_findings(name, service, geometry, reports)
