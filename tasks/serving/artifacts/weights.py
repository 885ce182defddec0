"""Downloads a model once, and copies it over the 200G network to the nodes that lack it."""

from collections.abc import Iterable

from cluster.nodes.facts.raw import Raw
from cluster.results import Problem
from cluster.serving import weights
from cluster.serving.artifacts.inventory import ArtifactInventory, Need
from cluster.serving.service.service import Service
from cluster.text import listed
from tasks.jobs.output import Json
from tasks.jobs.run import Run
from tasks.remote.node import Remote
from tasks.serving.artifacts import locate_artifacts, store_client
from tasks.serving.artifacts.peer_copy import PeerCopier, cell

DOWNLOAD, COPY = "Download the model", "Copy the model"


def download(
    run: Run, service: Service, need: Need, inventory: ArtifactInventory, nodes: Iterable[str]
) -> None:
    """Download with the hub's own client if a node has one. Ours checks that, and does the rest."""
    assert need.snapshot
    snapshot = need.snapshot
    doing = f"download {need.wanted.name}"
    access = locate_artifacts.hub_access(run, need.wanted.name)

    def fetch(remote: Remote) -> None:
        report = inventory.reports[remote.name]
        files = snapshot.files
        raw = report.raw
        # The holder's are plain files, whose hashes only the hub knows.
        if not all(file.digest for file in files):
            listing = store_client.ask(
                remote, doing, "hub.describe", revision=need.commit, **access
            )
            offer = weights.offered(listing, need.wanted)
            if offer.faults:
                summary = f"On the hub, {listed(offer.faults[:3])}."
                raise Problem("storage.refused", summary, store_client.FIXES["refused"])
            files = offer.files
        unlock(remote, raw)
        folder = weights.folder_on(raw, need.wanted.name)
        what: Json = access | {"commit": need.commit, "files": files, "folder": folder}
        what["show"] = cell(run, DOWNLOAD, remote.name)
        if not store_client.ask(remote, doing, "client.on_node", **what) and report.image:
            # An image gets no token but the one that its recipe gives it anyway.
            token = service.env.get("HF_TOKEN", "")
            inside: Json = {"image": report.image, "token": token, "user": weights.owner_of(raw)}
            store_client.ask_docker(remote, doing, "client.in_image", **what | inside)
        store_client.ask(remote, doing, "hub.download", ref=need.revision, **what)

    run.each(DOWNLOAD, fetch, nodes)


def copy(run: Run, service: Service, need: Need, inventory: ArtifactInventory) -> None:
    """Copy the model to the nodes that load it. One that no cable reaches downloads its own."""
    assert need.snapshot
    name = need.wanted.name
    peers = PeerCopier(run, inventory.reports)
    raws = {node: report.raw for node, report in inventory.reports.items()}
    folders = {node: weights.folder_on(raw, name) for node, raw in raws.items()}
    what = {"commit": need.commit, "ref": need.revision, "files": need.snapshot.files}
    run.each("", lambda remote: unlock(remote, raws[remote.name]), need.lacking)
    uncabled = peers.distribute(
        COPY, name, "peer.copy_model", folders, list(need.holders), need.nodes, **what
    )
    download(run, service, need, inventory, uncabled)


def unlock(remote: Remote, raw: Raw) -> None:
    """Make the cache writable for the login user, taking back what a container left as root."""
    if weights.measured(raw).get("locked"):
        remote.log(f"Giving root's files in ~/{weights.CACHE} to {raw.login['user']}")
        remote.run(weights.chown_command(raw), True, timeout=120)
    store_client.make_folder(remote, raw, f"{weights.cache_of(raw)}/hub")
