"""How a rank reaches the weights on its node."""

from dataclasses import dataclass

from cluster.facts.raw import Raw
from cluster.serving import weights
from cluster.serving.service import Service
from cluster.serving.shell import Command
from cluster.serving.site import Site

ROOTS_CACHE = f"/root/{weights.CACHE}"


@dataclass(frozen=True)
class Access:
    env: dict[str, str]
    options: list[str]  # for Docker
    folders: list[str]  # to make on the node first, or Docker would make them as root
    commits: dict[str, str]  # that it loads, by repository
    writes_cache: bool


def pointed(command: Command, service: Service, site: Site) -> Command:
    """Returns the command with the weights named as this node holds them."""
    for wanted in service.weights:
        if wanted.name.startswith("~/"):  # the login user's home, not the container's
            command = command.swapping(wanted.name, weights.path_on(site.facts.raw, wanted))
    return command


def on(service: Service, site: Site, needs_weights: bool) -> Access:
    """Returns the variables and mounts that lead a rank to its node's cache."""
    raw, in_docker = site.facts.raw, service.engine.runner == "docker"
    held = all(weights.is_held(raw, wanted) or weights.is_path(wanted) for wanted in service.weights)
    online = service.env.get("HF_HUB_OFFLINE", "1").lower() in ("0", "false", "no", "off", "")
    offline = (held and not online) or not needs_weights
    env = {"HF_HOME": weights.MOUNTED_AT if in_docker else weights.cache_of(raw)}
    env |= service.engine.offline_env if offline else {}
    commits = {one.name: commit for one in service.weights if (commit := weights.commit_on(raw, one))}
    return Access(env, _volumes(service, raw, offline), [weights.cache_of(raw)], commits, in_docker and not offline)


def _volumes(service: Service, raw: Raw, offline: bool) -> list[str]:
    """The whole cache, since snapshots are links into it; read-only if possible, so that root leaves nothing there."""
    places = [weights.MOUNTED_AT, *([ROOTS_CACHE] if ROOTS_CACHE in f"{service.command.text} {service.env}" else [])]
    volumes = {place: f"{weights.cache_of(raw)}:{place}{':ro' if offline else ''}" for place in places}
    paths = {weights.path_on(raw, w) for w in service.weights if weights.is_path(w) and weights.is_held(raw, w)}
    # A GGUF file may be the first of several, so its folder is mounted.
    folders = {path.rpartition("/")[0] or path if path.endswith(".gguf") else path for path in paths}
    volumes |= {folder: f"{folder}:{folder}:ro" for folder in sorted(folders) if folder.startswith("/")}
    own = {mount.target.rstrip("/") for mount in service.recipe.mounts}  # Docker refuses two at one place
    return [word for place, volume in volumes.items() if place not in own for word in ("--volume", volume)]
