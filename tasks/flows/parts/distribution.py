"""Brings an image and weights to the nodes that lack them: fetched once, then copied over the fabric."""

import hashlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from cluster.facts.raw import Request
from cluster.results import Problem
from cluster.serving import transfers, weights
from cluster.serving.site import Site
from cluster.serving.stock import Need
from cluster.serving.transfers import Hop, Way
from tasks.flows.parts import stocktaking, store, trust
from tasks.flows.parts.containers import Docker
from tasks.remote.node import Remote
from tasks.run import Run, raise_any

ARCHIVES = ".cache/patchbay/images"
DOWNLOAD, COPY_MODEL, COPY_IMAGE = "Download the model", "Copy the model", "Copy the image"


def _archive_of(image: str, build: str) -> str:
    """Its folder, from the login user's home."""
    return f"{ARCHIVES}/{hashlib.sha256(f'{image} {build}'.encode()).hexdigest()[:32]}"


class Distribution:
    def __init__(self, run: Run, sites: dict[str, Site]) -> None:
        self.run, self.sites = run, sites
        self.facts = {node: site.facts for node, site in sites.items()}
        self.raws = {node: site.facts.raw for node, site in sites.items()}
        self.links = transfers.hops(run.cluster.wiring(), self.facts)
        self.tried: set[Hop] = set()

    def bring_model(self, need: Need) -> None:
        run, name, snapshot = self.run, need.wanted.name, need.snapshot
        if not snapshot:
            return
        folders = {node: weights.folder_on(raw, name) for node, raw in self.raws.items()}
        what: dict[str, Any] = {"commit": snapshot.commit, "ref": need.ref, "files": snapshot.files}
        access: dict[str, Any] = stocktaking.hub_access(run) | {"model": name}

        def download(remote: Remote) -> None:
            doing, folder = f"download {name}", folders[remote.name]
            store.ask(remote, doing, "hub.download", show=self._cell(DOWNLOAD, remote), folder=folder, **access, **what)

        def point(remote: Remote) -> None:
            remote.call("write", path=f"{folders[remote.name]}/refs/{need.ref}", text=snapshot.commit, mode=0o644)

        stale = [node for node in need.nodes if weights.commit_on(self.raws[node], need.wanted) != snapshot.commit]
        first = [need.downloader] if need.downloader else []
        run.each("", self._unlock, {*need.lacking, *stale, *first})
        run.each(DOWNLOAD, download, first)
        copy = self._copier(COPY_MODEL, name, "peer.copy_model", folders, **what)
        uncabled = self._spread(COPY_MODEL, [*need.holders, *first], need.nodes, copy)
        run.each(DOWNLOAD, download, uncabled)
        run.each("", point, [node for node in stale if node in need.holders])

    def bring_image(self, image: str, nodes: Collection[str]) -> None:
        run = self.run
        ids = {node: site.image_id for node, site in self.sites.items() if site.image_id}
        lacking = [node for node in nodes if node not in ids]

        def pull(remote: Remote) -> str:
            return Docker.on(remote).pull(image)

        if not lacking:
            self._sweep(_archive_of(image, next(iter(ids.values()))), nodes)
        else:
            failures: list[Problem] = []
            for node in () if ids else self.sites:  # until one reaches the registry
                ids, failed = run.attempt("Pull the image", pull, [node])
                failures += failed.values()
                if ids:
                    break
            raise_any([] if ids else failures[:1])
            if lacking := [node for node in lacking if node not in ids]:
                build = next(iter(ids.values()))  # a rank's, if any has one
                lacking = self._copy_image(image, build, [node for node in ids if ids[node] == build], lacking)
        run.each("Pull the image", pull, lacking)

    def _copy_image(self, image: str, build: str, holders: list[str], lacking: list[str]) -> list[str]:
        """As an archive, since a file can be resumed and checked. It is kept until the image has arrived."""
        run, archive = self.run, _archive_of(image, build)
        folders = {node: f"{raw.login['home']}/{archive}" for node, raw in self.raws.items()}
        if not (wave := transfers.next_wave(self.links, holders, lacking)):
            return lacking
        source = next(iter(wave.values()))[-1].end

        def docker(what: str, verb: str, remote: Remote, **arguments: str) -> Any:
            remote.run(["mkdir", "-p", folders[remote.name]])  # or root would own it
            path = f"{folders[remote.name]}/image.tar"
            return store.ask(
                remote, f"{what} {image}", verb, Docker.on(remote).root, remote.log, path=path, **arguments
            )

        name = Docker.on(run.remotes[source]).name_for_copying(image)
        packed = run.each("Pack the image", partial(docker, "save", "shelf.pack_image", image=name), [source])[source]
        files = [("image.tar", packed["size"], packed["digest"])]
        copy = self._copier(COPY_IMAGE, image, "peer.copy_file", folders, files=files)
        try:
            uncabled = self._spread(COPY_IMAGE, [source], lacking, copy)
        except Problem as problem:
            if problem.result.check == "storage.corrupt":
                self._discard(archive, [source])
            raise
        reached = [node for node in lacking if node not in uncabled]
        run.each("Load the image", partial(docker, "load", "shelf.unpack_image"), reached)
        if self._discard(archive, [source]):  # first, since only an archive on a rank leads a later launch to it
            self._discard(archive, reached)
        return uncabled

    def _sweep(self, archive: str, ranks: Collection[str]) -> None:
        """Docker may finish loading an image after its job was interrupted, and the archives then outlast their use."""
        found, _ = self.run.attempt("", lambda remote: remote.gather(Request(links=(f"~/{archive}",))).links, ranks)
        if any(found.values()):
            self._discard(archive, self.run.nodes)

    def _discard(self, archive: str, nodes: Iterable[str]) -> bool:
        """Whether they all answered."""

        def remove(remote: Remote) -> None:
            remote.run(["rm", "-rf", f"{remote.gather(Request()).login['home']}/{archive}"], timeout=120)

        return not self.run.attempt("", remove, nodes)[1]

    def _spread(
        self, step: str, holders: list[str], nodes: Collection[str], copy: Callable[[Remote, Way], None]
    ) -> list[str]:
        """Returns the nodes to which no cable leads. A holder whose copy proves corrupt is mended from another."""
        run, lacking, corrupt = self.run, [node for node in nodes if node not in holders], list[Problem]()
        mended: set[str] = set()
        while wave := transfers.next_wave(self.links, holders, lacking):
            self._trust({hop for way in wave.values() for hop in way})
            done, failed = run.spread(step, {node: partial(copy, run.remotes[node], way) for node, way in wave.items()})
            raise_any(problem for problem in failed.values() if problem.result.check != "storage.corrupt")
            corrupt += failed.values()
            sources = {wave[node][-1].end for node in failed}
            raise_any(failed.values() if sources & mended else ())  # then the fault is not the holder's
            mended |= sources
            holders = [node for node in holders if node not in sources] + list(done)
            lacking = [node for node in nodes if node not in holders]
        raise_any(corrupt if lacking else ())
        run.report(*(replace(problem.result, status="warn") for problem in corrupt))
        return lacking

    def _copier(
        self, step: str, name: str, operation: str, folders: dict[str, str], **what: Any
    ) -> Callable[[Remote, Way], None]:
        def copy(remote: Remote, way: Way) -> None:
            holder, show = way[-1].end, self._cell(step, remote)
            ends: dict[str, Any] = {"source": folders[holder], "folder": folders[remote.name], **what}
            store.ask(remote, f"copy {name} from {holder}", operation, show=show, argv=transfers.command(way), **ends)

        return copy

    def _cell(self, step: str, remote: Remote) -> Callable[[str], None]:
        return partial(self.run.mark, step, [remote.name], "running")

    def _trust(self, hops: set[Hop]) -> None:
        def refused(remote: Remote) -> bool:
            return not all(remote.run(hop.ssh(["true"])).ok for hop in untried if hop.start == remote.name)

        untried = hops - self.tried
        self.tried |= hops
        if any(self.run.each("", refused, {hop.start for hop in untried}).values()):
            trust.introduce(self.run, self.facts, None)

    def _unlock(self, remote: Remote) -> None:
        """A container that downloaded as root leaves a cache that its owner cannot write to."""
        raw = self.raws[remote.name]
        if weights.measured(raw).get("locked"):
            remote.log(f"Giving root's files in ~/{weights.CACHE} to {raw.login['user']}")
            remote.run(weights.reclaiming(raw), True, timeout=120)
