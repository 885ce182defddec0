"""Tracks a cluster that began as a plan or a file: which units are added, and how they differ."""

from dataclasses import dataclass, replace
from functools import cached_property

from django.db import transaction

from cluster.models.network import store_switching
from cluster.models.nodes import Cluster, Node
from cluster.models.planner import ClusterPlan
from cluster.models.team import Note
from cluster.network.cabling import rewiring
from cluster.network.plan import Plan
from cluster.network.wiring import Wiring
from cluster.nodes.fingerprints import fingerprint
from cluster.planner import matching
from cluster.planner.design import Design, Unit
from cluster.results import Problem, Result
from tasks.team.notes import subject_of

NOTES_BY = "the cluster file"


@dataclass(frozen=True)
class Progress:
    """A cluster's plan, and the nodes that have been matched to its units."""

    row: ClusterPlan
    design: Design
    nodes: tuple[Unit, ...]
    matches: dict[str, str]  # the node of each unit that has come

    @property
    def awaited(self) -> list[Unit]:
        return [unit for unit in self.design.units if unit.name not in self.matches]

    @property
    def unplanned(self) -> list[str]:
        return [node.name for node in self.nodes if node.name not in self.matches.values()]

    @property
    def units(self) -> list[tuple[Unit, str]]:
        return [(unit, self.matches.get(unit.name, "")) for unit in self.design.units]

    @cached_property
    def real(self) -> Design:
        """Return the design, with the nodes' own names."""
        return matching.in_real_names(self.design, self.matches, [node.name for node in self.nodes])

    @property
    def wiring(self) -> Wiring | None:
        """Return the planned cables, if any, once the nodes are exactly the planned units."""
        if self.awaited or self.unplanned or not self.design.cables:
            return None
        planned = self.real.wiring
        return Wiring(tuple(node.name for node in self.nodes), planned.cables, planned.trunks)

    def differences(self, seen: Wiring) -> list[Result]:
        wiring = self.wiring
        if not wiring:
            return []
        cables = rewiring.differences(wiring, seen)
        ports = list(matching.port_differences(self.real.switching, self.row.cluster.switching()))
        return [result for result in cables if result.is_problem or not ports] + ports


def unit_of(node: Node) -> Unit:
    return Unit(node.name, node.address, node.port, node.user, node.host_key)


def progress_of(cluster: Cluster) -> Progress | None:
    row = ClusterPlan.objects.filter(cluster=cluster).first()
    if not row:
        return None
    design = Design.from_json(row.design)
    nodes = tuple(map(unit_of, cluster.nodes.all()))
    return Progress(
        row, design, nodes, matching.match(design, nodes, row.chosen, cluster.seen_wiring())
    )


def addresses_of(cluster: Cluster) -> Plan | None:
    """Return the planned addresses, if the recorded cables are the planned ones."""
    progress = progress_of(cluster)
    return progress.real.plan if progress and progress.wiring == cluster.wiring() else None


def differences(cluster: Cluster, seen: Wiring) -> list[Result]:
    progress = progress_of(cluster)
    return progress.differences(seen) if progress else []


def still_to_add(cluster: Cluster) -> dict[str, str]:
    """Return the initial values of the form for adding nodes."""
    progress = progress_of(cluster)
    if not progress:
        return {}
    return {"hosts": "\n".join(unit.host for unit in progress.awaited if unit.address)}


def knows_host_key(cluster: Cluster, address: str, port: int, key: str) -> bool:
    """Return whether the cluster file has this key. Raise if it has another for that address."""
    progress = progress_of(cluster)
    keyed = [unit for unit in progress.awaited if unit.host_key] if progress else []
    if any(unit.host_key == key for unit in keyed):
        return True
    unit = next((unit for unit in keyed if (unit.address, unit.port) == (address, port)), None)
    if unit:
        summary = (
            f"{address} has the host key {fingerprint(key)};"
            f" the cluster file has {fingerprint(unit.host_key)}."
        )
        fix = (
            f"If {unit.name} was reinstalled, drop the cluster's plan and add the node again."
            " To keep the plan, run `patchbay add CLUSTER HOST --fingerprint FINGERPRINT`."
        )
        raise Problem("node.host_key", summary, fix, [address])
    return False


def follow_host_key(node: Node, key: str) -> None:
    """Put a node's new host key in the cluster's file, which knows its units by their keys."""
    progress = progress_of(node.cluster)
    if progress:
        units = (
            unit._replace(host_key=key) if unit.host_key and own == node.name else unit
            for unit, own in progress.units
        )
        progress.row.design = replace(progress.design, units=tuple(units)).to_json()
        progress.row.save(update_fields=["design"])


@transaction.atomic
def store_details(cluster: Cluster) -> None:
    """Store the plan's switch ports and notes, once every unit has been added.

    An exported file's cables had been recorded, so they are recorded again.
    """
    progress = progress_of(cluster)
    if not progress or progress.row.settled or progress.awaited:
        return
    real = progress.real
    if real.switching.seats:
        store_switching(cluster, real.switching)
    notes = {unit.name: unit.notes for unit in real.units}
    notes |= {subject_of(cable): real.notes_on(cable) for cable in real.cables}
    cluster.notes.filter(saved_by=NOTES_BY).delete()
    rows = (
        Note(cluster=cluster, subject=key, text=text, saved_by=NOTES_BY)
        for key, text in notes.items()
        if text
    )
    Note.objects.bulk_create(rows, ignore_conflicts=True)
    if (
        progress.wiring
        and all(unit.host_key for unit in real.units)
        and not cluster.cables.exists()
    ):
        cluster.set_wiring(progress.wiring)
    ClusterPlan.objects.filter(pk=progress.row.pk).update(settled=True)
