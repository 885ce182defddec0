"""What a container sees of the login user's Hugging Face folder: the models, and never a token."""

import hashlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cluster.nodes.facts.raw import Raw
from cluster.serving import weights
from cluster.serving.service.service import Service
from cluster.serving.service.wanted_weights import IN_CONTAINER

TOKENS = ("token", "stored_tokens")
_ENTRY = re.compile(rf"(?<![\w./-]){IN_CONTAINER}/(\w[\w.-]*)")


class Volume(NamedTuple):
    source: str
    read_only: bool


def options(
    service: Service, raw: Raw, writable: bool, refs: Mapping[str, str]
) -> tuple[list[str], bool]:
    """Returns Docker's options, and whether they let the container write into the login user's folder.

    `writable` is about the models. `refs` gives, by a repository's folder, what is mounted over its refs.
    """
    cache, text = (
        weights.cache_of(raw),
        " ".join([service.command.text, *service.env.values(), *service.steps]),
    )
    named = sorted(
        {name for name in _ENTRY.findall(text) if f"{cache}/{name}" in raw.links} - {"hub", *TOKENS}
    )
    own = {mount.target.rstrip("/"): _on_node(mount.source, raw) for mount in service.recipe.mounts}
    volumes: dict[str, Volume] = {}
    for place in (weights.MOUNTED_AT, weights.ROOTS_CACHE):
        # A mod's script may use root's cache without the recipe saying so.
        if place in own or (
            place == weights.ROOTS_CACHE and place not in text and not service.steps
        ):
            continue
        volumes[place] = Volume(_home_volume(service), False)
        volumes |= {f"{place}/{name}": Volume(f"{cache}/{name}", False) for name in named}
        if (
            f"{place}/hub" not in own
        ):  # all of it, since a snapshot's links may lead into the shared store
            volumes[f"{place}/hub"] = Volume(f"{cache}/hub", not writable)
            volumes |= {
                f"{place}/hub/{folder}/refs": Volume(source, True)
                for folder, source in refs.items()
            }
    volumes |= {folder: Volume(folder, True) for folder in _model_folders(service, raw)}
    volumes = {
        place: volume for place, volume in volumes.items() if place not in own
    }  # Docker refuses two at one place
    sources = {place: volume.source for place, volume in volumes.items()} | own
    volumes |= dict.fromkeys(_tokens_in(sources, raw), Volume("/dev/null", True))
    words = [
        f"{volume.source}:{place}{':ro' * volume.read_only}" for place, volume in volumes.items()
    ]
    return [word for volume in words for word in ("--volume", volume)], writable or bool(named)


def _home_volume(service: Service) -> str:
    """Returns the Docker volume for what a recipe writes beside the models. Other images do not share it."""
    return f"patchbay-home-{hashlib.sha256(f'{service.image} {service.recipe.model}'.encode()).hexdigest()[:12]}"


def _model_folders(service: Service, raw: Raw) -> list[str]:
    paths = {
        weights.path_on(raw, one)
        for one in service.weights
        if weights.is_path(one) and weights.is_held(raw, one)
    }
    # A GGUF file may be the first of several, so its folder is mounted.
    folders = {
        path.rpartition("/")[0] or path if path.endswith(".gguf") else path for path in paths
    }
    return sorted(folder for folder in folders if folder.startswith("/"))


def _tokens_in(sources: Mapping[str, str], raw: Raw) -> Iterator[str]:
    """Yields where a mount of the cache, or of a folder above it, would show a token file."""
    for path in (f"{weights.cache_of(raw)}/{name}" for name in TOKENS):
        for place, source in sources.items():
            if path in raw.links and path.startswith(top := f"{source.rstrip('/')}/"):
                yield f"{place.rstrip('/')}/{path.removeprefix(top)}"


def _on_node(path: str, raw: Raw) -> str:
    return posixpath.normpath(raw.login["home"] + path[1:] if path.startswith("~") else path)
