"""Picks the one build of an image that every rank runs.

Docker's two image stores give one image different IDs, so builds are compared by their layers and settings.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.runtime import docker

OWN_TAG = "patchbay-"


class Held(NamedTuple):
    """An image on a node."""

    name: str
    image_id: str
    build: str


def agree(sites: Sequence[NodeLaunchFacts], pinned_id: str) -> bool:
    """Returns whether the IDs alone show that those which hold the image hold the right build."""
    ids = {site.image_id for site in sites if site.image_id}
    return ids == {pinned_id} if pinned_id else len(ids) < 2


def repository_of(image: str) -> str:
    name = docker.copy_name(image)
    return name.rpartition(":")[0] if ":" in name.rpartition("/")[2] else name


def own_name(image: str, build: str) -> str:
    """Returns the name for a copy that must leave the receiver's own tag as it is."""
    return f"{repository_of(image)}:{OWN_TAG}{build[:12]}"


def settled(
    sites: Mapping[str, NodeLaunchFacts], held: Mapping[str, Sequence[Held]], pinned_id: str
) -> dict[str, NodeLaunchFacts]:
    """Returns the sites, each holding the image only if it has the pinned build, or else the first holder's."""
    wanted = [(node, pinned_id or site.image_id) for node, site in sites.items()]
    build = next(
        (
            one.build
            for node, image_id in wanted
            for one in held.get(node, ())
            if one.image_id == image_id
        ),
        "",
    )
    found = {}
    for node, site in sites.items():
        right = next((one for one in held.get(node, ()) if one.build == build), Held("", "", ""))
        other = site.image_id if site.image_id != right.image_id else ""
        found[node] = replace(
            site, image=right.name, image_id=right.image_id, build=right.build, other_image_id=other
        )
    return found
