"""Mounts the login user's Hugging Face models into a container, but never a token."""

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
    """Return Docker's options, and whether they let the container write to the user's cache.

    `writable` is about the models. `refs` gives, by a repository's folder, what is mounted over its
    refs.
    """
    cache = weights.cache_of(raw)
    text = " ".join([service.command.text, *service.env.values(), *service.steps])
    entries = set(_ENTRY.findall(text)) - {"hub", *TOKENS}
    named = sorted(name for name in entries if f"{cache}/{name}" in raw.links)
    own = {
        mount.target.rstrip("/"): posixpath.normpath(weights.expand_home(raw, mount.source))
        for mount in service.recipe.mounts
    }
    volumes: dict[str, Volume] = {}
    for place in (weights.MOUNTED_AT, weights.ROOTS_CACHE):
        # A mod's script may use root's cache without the recipe saying so.
        if place in own or (
            place == weights.ROOTS_CACHE and place not in text and not service.steps
        ):
            continue
        volumes[place] = Volume(_home_volume(service), False)
        volumes |= {f"{place}/{name}": Volume(f"{cache}/{name}", False) for name in named}
        # The whole hub folder, since a snapshot's links may lead into its shared store.
        if f"{place}/hub" not in own:
            volumes[f"{place}/hub"] = Volume(f"{cache}/hub", not writable)
            volumes |= {
                f"{place}/hub/{folder}/refs": Volume(source, True)
                for folder, source in refs.items()
            }
    volumes |= {folder: Volume(folder, True) for folder in _model_folders(service, raw)}
    # Docker refuses two at one place.
    volumes = {place: volume for place, volume in volumes.items() if place not in own}
    sources = {place: volume.source for place, volume in volumes.items()} | own
    volumes |= dict.fromkeys(_tokens_in(sources, raw), Volume("/dev/null", True))
    arguments = []
    for place, volume in volumes.items():
        arguments += ["--volume", f"{volume.source}:{place}{':ro' * volume.read_only}"]
    return arguments, writable or bool(named)


def _home_volume(service: Service) -> str:
    """Return the Docker volume for what a recipe writes beside the models.

    No other image shares it.
    """
    digest = hashlib.sha256(f"{service.image} {service.recipe.model}".encode()).hexdigest()
    return f"patchbay-home-{digest[:12]}"


def _model_folders(service: Service, raw: Raw) -> list[str]:
    named = filter(weights.is_path, service.weights)
    paths = {weights.expand_home(raw, model.name) for model in named} & raw.links.keys()
    # A GGUF file may be the first of several, so its folder is mounted.
    folders = {
        path.rpartition("/")[0] or path if path.endswith(".gguf") else path for path in paths
    }
    return sorted(folder for folder in folders if folder.startswith("/"))


def _tokens_in(sources: Mapping[str, str], raw: Raw) -> Iterator[str]:
    """Yield where a mount of the cache, or of a folder above it, would show a token file."""
    for path in (f"{weights.cache_of(raw)}/{name}" for name in TOKENS):
        for place, source in sources.items():
            top = f"{source.rstrip('/')}/"
            if path in raw.links and path.startswith(top):
                yield f"{place.rstrip('/')}/{path.removeprefix(top)}"
