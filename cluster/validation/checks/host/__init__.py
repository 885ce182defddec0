"""Checks of each node's operating system, which can stop a model although every link is healthy."""

from cluster.nodes.facts.host import REQUEST, ROOT_REQUEST
from cluster.validation.checks.host import collective, launching, nccl, resources, skew, versions

__all__ = ["MEASURED", "REQUEST", "ROOT_REQUEST", "THEMES"]

THEMES = (versions, skew, resources, nccl, launching)
MEASURED = (collective.ABOUT,)  # judged by the job that measures them
