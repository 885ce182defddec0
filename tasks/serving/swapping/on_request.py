"""Loads a model when a request asks for it, and unloads it when it is idle."""

from cluster.models.serving import Deployment


def waiting_for_requests() -> list[Deployment]:
    """Return the last deployment of each recipe that is not running, but loads on request."""
    return []
