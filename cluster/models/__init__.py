"""What the panel stores, one module a feature. Django finds the models through this module."""

from cluster.models import (  # noqa: F401
    jobs,
    monitoring,
    network,
    nodes,
    planner,
    recipes,
    serving,
    team,
    validation,
)
