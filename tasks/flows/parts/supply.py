"""What a launch needs on its nodes: looks for it, judges it and brings it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from cluster.facts.meminfo import GIB
from cluster.results import Problem, Result
from cluster.serving import preflight as checks
from cluster.serving import room
from cluster.serving.fields import Geometry
from cluster.serving.fit import config, estate, model
from cluster.serving.plan import LaunchPlan
from cluster.serving.service import Service
from cluster.serving.site import CMDLINE, KERNEL, Site
from cluster.serving.stock import Stock
from tasks import fit, known_bad, secrets
from tasks.flows.parts import stocktaking
from tasks.flows.parts.distribution import Distribution
from tasks.run import Run

Sites = dict[str, Site]


def survey(run: Run, service: Service, nodes: Sequence[str], step: str = "Preflight") -> Sites:
    return run.each(step, partial(stocktaking.look, service), nodes)


def preflight(run: Run, name: str, plan: LaunchPlan, sites: Sites) -> list[Result]:
    """Changes nothing. A failure among them ends the launch."""
    service, stock = plan.service, stocktaking.take(run, plan, sites)
    raws = {node: site.facts.raw for node, site in sites.items()}
    hosts = [estate.Host(node, raw.text(KERNEL), raw.text(CMDLINE)) for node, raw in raws.items()]
    return [
        *checks.preflight(name, plan, sites),
        *estate.kernel_findings(service.recipe.kernel, hosts, known_bad.load(), alone=service.nodes == 1),
        *checks.image_findings(plan, stock),
        *(result for need in stock.needs for result in checks.model_findings(service, need, sites)),
        *room.disk_findings(stock),
        *_fit(name, service, stock, sites),
        *_secrets(service),
    ]


def provide(run: Run, plan: LaunchPlan, sites: Sites) -> Sites:
    """Puts the image and the weights on the ranks' nodes, and says how those then stand."""
    service, stock = plan.service, stocktaking.take(run, plan, sites)
    run.output["models"] = [one.name for one in service.weights]
    distribution = Distribution(run, stock.sites)
    if service.image:
        distribution.bring_image(service.image, sites)
    for need in stock.needs:
        distribution.bring_model(need)
    after = survey(run, service, list(sites), "")
    if not all(site.image_id for site in sites.values()):
        run.report(*checks.unequal_images(service.image, {node: site.image_id for node, site in after.items()}))
    return after


def _fit(name: str, service: Service, stock: Stock, sites: Sites) -> Iterator[Result]:
    main = next((need.snapshot for need in stock.needs if need.wanted == service.weights[0]), None)
    text, size = (main.config or None, main.weight_bytes or None) if main else (None, None)
    if main and service.weights[0].name == service.recipe.model.partition(":")[0]:
        fit.remember(service.recipe, text, size)
    totals = [site.memory.total_kb / GIB for site in sites.values() if site.memory.total_kb]
    yield from model.preflight(text, size, service, min(totals, default=None))
    read = Geometry(size_gib=size / config.GIB if size else None)
    with suppress(Problem):  # reported just above
        read = config.read_config(text, size) if text else read
    yield from room.memory_findings(name, service, config.combined(read, service.recipe.geometry), sites)


def _secrets(service: Service) -> Iterator[Result]:
    for one in service.recipe.supply:
        if one.secret and one.secret not in secrets.names():
            summary = f"The recipe needs {one.what}, and no stored secret is named {one.secret}."
            yield Result("launch.secret", "warn", (), summary, one.how or f"Run: patchbay secret set {one.secret}")
