"""What a launch needs on its nodes: looks for it, judges it and brings it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from cluster.results import Problem, Problems, Result
from cluster.serving import weights
from cluster.serving.artifacts import findings as stock_findings
from cluster.serving.artifacts import revisions
from cluster.serving.artifacts.inventory import ArtifactInventory, loaders
from cluster.serving.fit import cluster_specs
from cluster.serving.launch import preflight as checks
from cluster.serving.launch.plan import LaunchPlan
from cluster.serving.node_launch_facts import CMDLINE, KERNEL, NodeLaunchFacts
from cluster.serving.service.service import Service
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.nodes import known_bad
from tasks.recipes import secrets
from tasks.remote.node import Remote
from tasks.serving.artifacts import images, locate_artifacts, model_fit, store_client, transfer_lock
from tasks.serving.artifacts import weights as fetching
from tasks.serving.storage import TransferOutput

Sites = dict[str, NodeLaunchFacts]
ROUNDS = 3  # of bringing what is lacking and looking again


def survey(
    run: Run,
    service: Service,
    nodes: Sequence[str],
    step: str,
    earlier: ArtifactInventory | None = None,
) -> ArtifactInventory:
    """Returns what the ranks' nodes hold and lack. Changes nothing."""
    return locate_artifacts.take(
        run, service, run.each(step, partial(locate_artifacts.look, service), nodes), earlier
    )


def findings(service: Service, nodes: Sequence[str], stock: ArtifactInventory) -> list[Result]:
    """Returns how the image, the weights and the disks stand."""
    return [
        *stock_findings.image_findings(service, nodes, stock),
        *(
            result
            for need in stock.needs
            for result in stock_findings.model_findings(service, need, stock.sites)
        ),
        *stock_findings.pin_findings(service, loaders(service, nodes), stock.sites),
        *stock_findings.disk_findings(service, stock),
    ]


def preflight(run: Run, name: str, plan: LaunchPlan, stock: ArtifactInventory) -> list[Result]:
    """Changes nothing. A failure among them ends the launch."""
    service, sites = plan.service, {rank.node: stock.sites[rank.node] for rank in plan.ranks}
    raws = {node: site.facts.raw for node, site in sites.items()}
    hosts = [
        cluster_specs.Host(node, raw.text(KERNEL), raw.text(CMDLINE)) for node, raw in raws.items()
    ]
    return [
        *checks.preflight(name, plan, sites),
        *cluster_specs.kernel_findings(
            service.recipe.kernel, hosts, known_bad.load(), alone=service.nodes == 1
        ),
        *findings(service, list(sites), stock),
        *model_fit.findings(name, service, stock, sites),
        *_secrets(service),
    ]


def bring(
    run: Run[TransferOutput], service: Service, nodes: Sequence[str], stock: ArtifactInventory
) -> None:
    """Puts the image and the weights on the nodes. A step may take hours, so each looks at the nodes again first."""

    def afresh() -> ArtifactInventory:
        nonlocal stock
        run.prepare()
        stock = survey(run, service, run.node_names(nodes), "", stock)
        failures = [result for result in findings(service, nodes, stock) if result.status == "fail"]
        failures = failures + [
            need.refusal for need in stock.needs if need.refusal and need.waits_for_hub
        ]
        if failures:
            raise Problems(failures)
        return stock

    if stock.without_image:
        with transfer_lock.hold(run, service.image):
            if not any(site.image_id for site in afresh().sites.values()):
                images.pull_once(run, service, stock)
                afresh()
            images.copy(run, service, stock)
    for index in [index for index, need in enumerate(stock.needs) if need.is_to_arrive]:
        with transfer_lock.hold(run, stock.needs[index].wanted.name):
            need = afresh().needs[index]
            if need.downloader:
                fetching.download(run, service, need, stock, [need.downloader])
                need = afresh().needs[index]
            if need.holders:
                fetching.copy(run, service, need, stock)


def still_lacking(service: Service, stock: ArtifactInventory) -> Problem:
    """Returns the failure for files that were brought several times, and did not stay."""
    lacks = {need.wanted.name: need.lacking for need in stock.needs if need.is_to_arrive}
    lacks |= {service.image: stock.without_image} if stock.without_image else {}
    summary = " ".join(
        f"{name} is still not whole on {listed(nodes)}." for name, nodes in lacks.items()
    )
    return Problem(
        "storage.lacking",
        summary,
        "See that nothing else changes or deletes it there, and try again.",
    )


def arrange(run: Run, plan: LaunchPlan, stock: ArtifactInventory) -> None:
    """Writes on each node what leads its rank to the chosen commits."""
    ranks = {rank.node: rank for rank in plan.ranks}

    def write(remote: Remote) -> None:
        raw = stock.sites[remote.name].facts.raw
        view = ranks[remote.name].access.view
        if view:
            what: dict[str, Any] = {"cache": weights.cache_of(raw), **view._asdict()}
            try:
                store_client.ask(remote, "prepare the model", "local_cache.write_view", **what)
            except store_client.StoreFailure:
                fetching.unlock(remote, raw)
                store_client.ask(remote, "prepare the model", "local_cache.write_view", **what)
        for need in stock.needs:
            known = revisions.candidates(need.wanted, need.revision, [raw])
            if need.snapshot and remote.name in need.holders and need.snapshot.commit not in known:
                what = {
                    "folder": weights.folder_on(raw, need.wanted.name),
                    "commit": need.snapshot.commit,
                }
                with suppress(
                    store_client.StoreFailure
                ):  # the note only saves asking the hub next time
                    store_client.ask(
                        remote, "note the commit", "layout.name_commit", ref=need.revision, **what
                    )

    run.each("", write, ranks)
    if plan.service.image:
        images.sweep(run, plan.service.image, ranks)


def _secrets(service: Service) -> Iterator[Result]:
    for one in service.recipe.supply:
        if one.secret and one.secret not in secrets.names():
            summary = f"The recipe needs {one.what}, and no stored secret is named {one.secret}."
            yield Result(
                "launch.secret",
                "warn",
                (),
                summary,
                one.how or f"Run: patchbay secret set {one.secret}",
            )
