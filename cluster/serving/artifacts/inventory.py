"""Lists the image and the weights that a launch needs, and which nodes already hold them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cluster.results import Result
from cluster.serving import weights
from cluster.serving.artifacts import revisions
from cluster.serving.engines.base import Seat, Weights
from cluster.serving.node_launch_facts import NodeLaunchFacts, Reports
from cluster.serving.service.service import Service
from cluster.serving.weight_files import needed
from cluster.serving.weights import Snapshot

_OWN_CACHE = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")


@dataclass(frozen=True)
class Need:
    """One repository that a launch loads, with the nodes that need it and those that hold it."""

    wanted: Weights
    revision: str  # to ask the hub for
    nodes: tuple[str, ...]  # that load it
    snapshot: Snapshot | None  # None while neither a node nor the hub has offered it
    holders: tuple[str, ...] = ()
    downloader: str = ""  # a node that reached the hub
    refusal: Result | None = None  # why none did

    @property
    def commit(self) -> str:
        return self.snapshot.commit if self.snapshot else ""

    @property
    def lacking(self) -> tuple[str, ...]:
        return tuple(node for node in self.nodes if node not in self.holders)

    @property
    def waits_for_hub(self) -> bool:
        """Return whether the hub was reached, but was busy."""
        return self.refusal is not None and self.refusal.check == "storage.later"

    @property
    def is_to_arrive(self) -> bool:
        return bool(self.snapshot and self.lacking) or self.waits_for_hub


@dataclass(frozen=True)
class ArtifactInventory:
    # The launch's own nodes come first. The others are asked only if something is lacking.
    reports: dict[str, NodeLaunchFacts]
    needs: list[Need]
    image_bytes: int = 0  # 0 if no node holds it
    # The `free` bytes and the `device` of Docker's disk, on the nodes that lack the image.
    docker_disks: dict[str, dict[str, int]] = field(default_factory=dict)
    without_image: tuple[str, ...] = ()  # the ranks' nodes that lack the build to run

    @property
    def is_complete(self) -> bool:
        """Return whether nothing is left to download or copy."""
        return not (self.without_image or any(need.is_to_arrive for need in self.needs))

    def main_need(self, service: Service) -> Need | None:
        """Return the need for the main model, if Patchbay fetches it."""
        return next((need for need in self.needs if need.wanted == service.weights[0]), None)


def has_own_cache(service: Service) -> bool:
    """Return whether the recipe leads its engine to another cache than the login user's."""
    places = (weights.MOUNTED_AT, f"{weights.MOUNTED_AT}/hub")
    mounted = any(mount.target.rstrip("/") in places for mount in service.recipe.mounts)
    homes = (
        service.env.get("HF_HOME", weights.MOUNTED_AT),
        *(service.env.get(name) for name in _OWN_CACHE),
    )
    return mounted or any(
        home and not home.startswith((weights.MOUNTED_AT, weights.ROOTS_CACHE)) for home in homes
    )


def repositories(service: Service) -> list[Weights]:
    return [wanted for wanted in service.weights if weights.is_repository(wanted.name)]


def managed_repositories(service: Service) -> list[Weights]:
    """Return the repositories that Patchbay puts into the login user's cache."""
    enabled = service.recipe.distribution_config.models.enabled
    return repositories(service) if enabled and not has_own_cache(service) else []


def loaders(service: Service, nodes: Sequence[str]) -> list[str]:
    """Return the nodes, given in the order of their ranks, whose ranks read the weights."""
    blank = ("",) * len(nodes)
    engine = service.engine
    seats = {
        node: Seat(rank, blank, engine.meeting_ports, blank) for rank, node in enumerate(nodes)
    }
    return [
        node for node, seat in seats.items() if engine.part(service.command, seat).needs_weights
    ]


def need_of(
    service: Service, wanted: Weights, nodes: Sequence[str], reports: Reports, commit: str = ""
) -> Need:
    """Choose one commit for all nodes: the first that the revision names and a node holds whole.

    `commit` is one that has been chosen already.
    """
    revision = revisions.revision_of(service, wanted)
    raws = {node: report.raw for node, report in reports.items()}
    for candidate in [commit] if commit else revisions.candidates(wanted, revision, raws.values()):
        snapshots = {
            node: weights.snapshot_on(raw, wanted, candidate) for node, raw in raws.items()
        }
        whole = {node: snapshot for node, snapshot in snapshots.items() if not snapshot.faults}
        if whole:
            # Nodes may hold different formats. All get the one that the engine would pick.
            picked = set(needed({name for held in whole.values() for name in _sizes(held)}, wanted))
            best = max(
                whole.values(), key=lambda held: (_sizes(held).keys() <= picked, len(held.files))
            )
            holders = tuple(node for node, held in whole.items() if _sizes(held) == _sizes(best))
            return Need(wanted, revision, tuple(nodes), best, holders)
    return Need(wanted, revision, tuple(nodes), None)


def _sizes(snapshot: Snapshot) -> dict[str, int]:
    return {file.name: file.size for file in snapshot.files}
