"""What the panel stores."""

from cluster.models import (
    acceptance,
    audit,
    benchmarks,
    catalogue,
    history,
    imports,
    planner,
    running,
    sharing,
    switches,
)
from cluster.models.imports import Recipe
from cluster.models.inventory import Cable, Cluster, Node, Plug
from cluster.models.jobs import Event, Job, Observation, Worker
from cluster.models.network import AddressPlan
from cluster.models.people import Invitation, Token
from cluster.models.serving import Deployment

__all__ = [
    "AddressPlan",
    "Cable",
    "Cluster",
    "Deployment",
    "Event",
    "Invitation",
    "Job",
    "Node",
    "Observation",
    "Plug",
    "Recipe",
    "Token",
    "Worker",
    "acceptance",
    "audit",
    "benchmarks",
    "catalogue",
    "history",
    "imports",
    "planner",
    "running",
    "sharing",
    "switches",
]
