"""Checks of each node's operating system: what spoils a launch although every link is healthy."""

from cluster.nodes.facts.host import REQUEST, ROOT_REQUEST
from cluster.validation.checks.host import collective, launching, nccl, resources, skew, versions

__all__ = ["MEASURED", "REQUEST", "ROOT_REQUEST", "THEMES"]

THEMES = (versions, skew, resources, nccl, launching)
MEASURED = (collective.ABOUT,)  # judged by the flow that measures them
