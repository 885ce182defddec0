"""What a launch needs, and which members already hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cluster.results import Result
from cluster.serving import weights
from cluster.serving.engines.base import Weights
from cluster.serving.service import Service
from cluster.serving.site import Site
from cluster.serving.weights import Snapshot

_OWN_CACHE = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")


@dataclass(frozen=True)
class Need:
    wanted: Weights
    revision: str  # to ask the hub for
    nodes: tuple[str, ...]  # that load it
    snapshot: Snapshot | None  # None while neither a member nor the hub has offered it
    holders: tuple[str, ...] = ()
    downloader: str = ""  # a node that reached the hub
    refusal: Result | None = None  # why none did

    @property
    def lacking(self) -> tuple[str, ...]:
        return tuple(node for node in self.nodes if node not in self.holders)

    @property
    def ref(self) -> str:
        """The name under which the engine will look for it."""
        return self.wanted.revision or "main"


@dataclass(frozen=True)
class Stock:
    sites: dict[str, Site]  # the ranks' first; other members' only if something is lacking
    needs: list[Need]
    image_bytes: int = 0  # 0 if no member holds it
    docker_rooms: dict[str, dict[str, int]] = field(default_factory=dict)  # free and device, where it is lacking


def supplied(service: Service) -> list[Weights]:
    """Those that the engine will look for in the login user's cache."""
    places = (weights.MOUNTED_AT, f"{weights.MOUNTED_AT}/hub")
    mounted = any(mount.target.rstrip("/") in places for mount in service.recipe.mounts)
    homes = (service.env.get("HF_HOME", weights.MOUNTED_AT), *(service.env.get(name) for name in _OWN_CACHE))
    elsewhere = any(home and not home.startswith((weights.MOUNTED_AT, f"/root/{weights.CACHE}")) for home in homes)
    if mounted or elsewhere or not service.recipe.distribution_config.models.enabled:
        return []
    return [one for one in service.weights if weights.is_repository(one.name)]


def need_of(service: Service, wanted: Weights, nodes: Sequence[str], sites: Mapping[str, Site]) -> Need:
    """All ranks get one commit: the pinned one, or else the first that a member holds whole."""
    recipe, raws = service.recipe, {node: site.facts.raw for node, site in sites.items()}
    pins = {one.model: one.revision for one in recipe.extra_weights}
    pins[recipe.model.partition(":")[0]] = recipe.model_revision
    revision = wanted.revision or pins.get(wanted.name) or "main"
    commits = [weights.commit_on(raw, wanted._replace(revision=revision)) for raw in raws.values()]
    if revision == "main":  # a pinned download leaves `main` absent, or pointing at nothing
        commits += [commit for raw in raws.values() for commit in weights.commits_on(raw, wanted)]
    for commit in dict.fromkeys(commits):
        found = {node: weights.snapshot_on(raw, wanted, commit) for node, raw in raws.items()}
        if whole := {node: one for node, one in found.items() if not one.faults}:
            fullest = max(whole.values(), key=lambda one: len(one.files))
            holders = tuple(node for node, one in whole.items() if _sizes(one) == _sizes(fullest))
            return Need(wanted, revision, tuple(nodes), fullest, holders)
    return Need(wanted, revision, tuple(nodes), None)


def _sizes(snapshot: Snapshot) -> dict[str, int]:
    return {file.name: file.size for file in snapshot.files}
