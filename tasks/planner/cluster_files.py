"""Makes a cluster from a plan or a file, changes its plan, and writes it out again."""

from collections.abc import Mapping
from dataclasses import replace

from django.db import transaction

from cluster import access, audit
from cluster.access import Person
from cluster.models.network import store_switching
from cluster.models.nodes import Cluster
from cluster.models.planner import ClusterPlan
from cluster.planner.comparison import compare_layouts
from cluster.planner.design import Design, SwitchLogin
from cluster.planner.formats import read_design
from cluster.planner.writing import write_design
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.network import planned
from tasks.nodes import inventory
from tasks.team.notes import subject_of


class NoPlan(Problem):
    http_status = 404


def create_planned(user: Person, name: str, count: int, layout: str = "") -> Cluster:
    access.require(user, "admin")
    return _create(
        user, name, compare_layouts(count, layout, recipes=False).chosen.design, "cluster.plan"
    )


def import_cluster(
    user: Person, text: str, name: str = "", file_name: str = ""
) -> tuple[Cluster, list[Result]]:
    """Create a cluster from a file, without contacting any node.

    It is named `name`, else as the file says, else after the file.
    """
    access.require(user, "admin")
    design, remarks = read_design(text)
    stem = "-".join(file_name.replace("\\", "/").rpartition("/")[2].rsplit(".", 1)[0].split())
    name = name.strip() or design.name or stem
    if not name:
        raise Problem("cluster.name", "The file does not name its cluster.", "Give a name.")
    return _create(user, name, design, "cluster.import"), remarks


@transaction.atomic
def _create(user: Person, name: str, design: Design, action: str) -> Cluster:
    cluster = inventory.create_cluster(user, name, design.description)
    if design.units:
        ClusterPlan.objects.create(cluster=cluster, design=design.to_json())
    store_switching(cluster, design.switching)
    for switch, login in design.logins.items():
        cluster.switches.filter(name=switch).update(**login._asdict())
    audit.record(user, action, cluster, cluster, after=_outline(design))
    return cluster


def _outline(design: Design) -> dict[str, object]:
    return {
        "units": [unit.name for unit in design.units],
        "cables": [str(cable) for cable in design.wiring.cables],
    }


def progress_of(cluster: Cluster) -> planned.Progress:
    progress = planned.progress_of(cluster)
    if progress:
        return progress
    fix = "A cluster has one if it was planned or imported."
    raise NoPlan("plan.missing", f"{cluster} has no plan.", fix)


def assign(user: Person, cluster: Cluster, chosen: Mapping[str, str]) -> None:
    """Set which node each unit is. Units that are left out or empty are matched automatically."""
    access.require(user, "operator", cluster)
    with transaction.atomic():
        progress = progress_of(cluster)
        chosen = {unit: node for unit, node in chosen.items() if node}
        units = [unit.name for unit in progress.design.units]
        members = [node.name for node in progress.nodes]
        for noun, given, known in (
            ("unit", list(chosen), units),
            ("node", list(chosen.values()), members),
        ):
            for name in given:
                if name not in known:
                    fix = f"Choose from {listed(known)}." if known else "Add the nodes first."
                    raise Problem("plan.match", f"There is no {noun} named “{name[:80]}”.", fix)
                if given.count(name) > 1:
                    raise Problem(
                        "plan.match", f"{name} cannot be two units.", "Choose each node once."
                    )
        ClusterPlan.objects.filter(cluster=cluster).update(chosen=chosen, settled=False)
        planned.store_details(cluster)
        after = progress_of(cluster).matches
        audit.record(user, "plan.match", cluster, cluster, before=progress.matches, after=after)


def drop_plan(user: Person, cluster: Cluster) -> None:
    """Delete the cluster's plan. Its nodes, cables, switches and addresses stay as they are."""
    access.require(user, "operator", cluster)
    with transaction.atomic():
        progress = progress_of(cluster)
        progress.row.delete()
        audit.record(user, "plan.drop", cluster, cluster, before=_outline(progress.design))


def export_cluster(user: Person, cluster: Cluster) -> str:
    access.require(user, "viewer", cluster)
    design = _as_stored(cluster)
    progress = planned.progress_of(cluster)
    # A unit that is missing after all had been added was removed, and is not filled in.
    if progress and not design.cables and not (progress.row.settled and progress.awaited):
        design = _filled_in(design, progress)
    return write_design(replace(design, plan=design.plan or planned.addresses_of(cluster)))


def _as_stored(cluster: Cluster) -> Design:
    notes = dict(cluster.notes.values_list("subject", "text"))
    cables = cluster.wiring().cables
    logins = {
        name: SwitchLogin(*rest)
        for name, *rest in cluster.switches.values_list("name", *SwitchLogin._fields)
    }
    return Design(
        units=tuple(
            planned.unit_of(node)._replace(notes=notes.get(node.name, ""))
            for node in cluster.nodes.all()
        ),
        cables=cables,
        switching=cluster.switching(),
        plan=cluster.plan(),
        name=cluster.name,
        description=cluster.description,
        logins=logins,
        cable_notes={
            cable.a: notes[subject_of(cable)] for cable in cables if subject_of(cable) in notes
        },
    )


def _filled_in(stored: Design, progress: planned.Progress) -> Design:
    """Add the planned units and cables, which stand in until cables are recorded."""
    real = progress.real
    members = {unit.name: unit for unit in stored.units}
    units = []
    for unit in real.units:
        node = members.pop(unit.name, unit)
        units.append(
            node if progress.row.settled else node._replace(notes=node.notes or unit.notes)
        )
    switches = {switch.name for switch in stored.switching.switches}
    seats = stored.switching.seats or {
        end: at for end, at in real.switching.seats.items() if at.switch in switches
    }
    return replace(
        stored,
        units=(*units, *members.values()),
        cables=real.cables,
        switching=replace(stored.switching, seats=seats),
        plan=stored.plan or real.plan,
        cable_notes=real.cable_notes,
    )
