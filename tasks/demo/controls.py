"""Puts faults into a demo cluster and takes them out, for the Faults page and the API."""

from cluster import access, pubsub
from cluster.models.nodes import Cluster
from cluster.results import Problem
from tasks.demo import cluster_setup, faults
from tasks.demo.routeros import switch_faults
from tasks.demo.unit import Unit


def units_of(cluster: Cluster) -> list[Unit]:
    if not cluster.simulated:
        fix = "`patchbay up --demo` adds clusters that are."
        raise Problem("demo.cluster", f"{cluster} is not simulated.", fix)
    return cluster_setup.units_of(cluster)


def inject(user: access.Person, cluster: Cluster, unit: str, fault: str) -> None:
    faults.inject(_chosen(user, cluster, unit), fault)
    pubsub.publish()


def clear(user: access.Person, cluster: Cluster, unit: str, fault: str) -> None:
    faults.clear(_chosen(user, cluster, unit), fault)
    pubsub.publish()


def inject_into_switches(user: access.Person, cluster: Cluster, fault: str) -> None:
    access.require(user, "operator", cluster)
    switch_faults.inject(cluster_setup.switches_of(cluster_setup.units_of(cluster)), fault)


def _chosen(user: access.Person, cluster: Cluster, name: str) -> Unit:
    access.require(user, "operator", cluster)
    for unit in units_of(cluster):
        if unit.name == name:
            return unit
    raise Problem("demo.unit", f"{cluster} has no such simulated unit.", "Name one of its nodes.")
