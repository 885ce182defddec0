"""What a launch needs on its nodes: looks for it, judges it and brings it."""

from collections.abc import Iterator, Sequence
from functools import partial

from cluster.results import Result
from cluster.serving import preflight as checks
from cluster.serving import stock_findings
from cluster.serving.fit import estate
from cluster.serving.plan import LaunchPlan
from cluster.serving.service import Service
from cluster.serving.site import CMDLINE, KERNEL, Site
from tasks import known_bad, secrets
from tasks.flows.parts import fitting, stocktaking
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
        *stock_findings.image_findings(plan, stock),
        *(result for need in stock.needs for result in stock_findings.model_findings(service, need, sites)),
        *stock_findings.disk_findings(stock),
        *fitting.findings(name, service, stock, sites),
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
        run.report(*stock_findings.unequal_images(service.image, {node: site.image_id for node, site in after.items()}))
    return after


def _secrets(service: Service) -> Iterator[Result]:
    for one in service.recipe.supply:
        if one.secret and one.secret not in secrets.names():
            summary = f"The recipe needs {one.what}, and no stored secret is named {one.secret}."
            yield Result("launch.secret", "warn", (), summary, one.how or f"Run: patchbay secret set {one.secret}")
