"""Picks the build of an image that all nodes will run, when they hold different ones.

Docker's two image stores give one image different IDs. So builds are compared by their layers and
settings.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster.serving.node_launch_facts import NodeLaunchFacts, Reports
from cluster.serving.runtime import docker

OWN_TAG = "patchbay-"


class Held(NamedTuple):
    """An image on a node."""

    name: str
    image_id: str
    build: str


def agree(reports: Sequence[NodeLaunchFacts], pinned_id: str) -> bool:
    """Return whether the IDs alone show that every node with the image has the right build."""
    ids = {report.image_id for report in reports if report.image_id}
    return ids == {pinned_id} if pinned_id else len(ids) < 2


def repository_of(image: str) -> str:
    name = docker.copy_name(image)
    return name.rpartition(":")[0] if ":" in name.rpartition("/")[2] else name


def own_name(image: str, build: str) -> str:
    """Return the name for a copy that must leave the receiver's own tag as it is."""
    return f"{repository_of(image)}:{OWN_TAG}{build[:12]}"


def with_chosen_build(
    reports: Reports, held: Mapping[str, Sequence[Held]], pinned_id: str
) -> dict[str, NodeLaunchFacts]:
    """Return the reports, with the image counted as held only where it is the build to run.

    That is the pinned build, or else the first holder's.
    """
    builds = (
        image.build
        for node, report in reports.items()
        for image in held.get(node, ())
        if image.image_id == (pinned_id or report.image_id)
    )
    build = next(builds, "")
    updated = {}
    for node, report in reports.items():
        matching = (image for image in held.get(node, ()) if image.build == build)
        right = next(matching, Held("", "", ""))
        other = report.image_id if report.image_id != right.image_id else ""
        updated[node] = replace(
            report,
            image=right.name,
            image_id=right.image_id,
            build=right.build,
            other_image_id=other,
        )
    return updated
