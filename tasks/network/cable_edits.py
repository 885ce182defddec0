"""Adds and removes recorded cables. Nothing here touches a node."""

from cluster import audit
from cluster.access import Person
from cluster.models.nodes import Cable, Cluster
from cluster.network import wiring
from cluster.network.wiring import SWITCH, End, Wiring, nodes_of
from cluster.results import Problem
from tasks.jobs import claims
from tasks.nodes.inventory import editing


def _free_end(current: Wiring, text: str) -> End:
    end = wiring.read_end(text, current.nodes, "cable.end")
    cable = current.cable_at(end)
    if cable:
        summary = f"{end} already holds a cable ({cable})."
        raise Problem("cable.end", summary, "Remove that one first.", [end.node])
    return end


def add_cable(user: Person, cluster: Cluster, a: str, b: str, override: str = "") -> None:
    with editing(user, cluster):
        current = cluster.wiring()
        near = _free_end(current, a)
        far = None if b.strip().lower() == SWITCH else _free_end(current, b)
        if far and far.node == near.node:
            raise Problem(
                "cable.end", f"A cable cannot join {near.node} to itself.", "Choose another node."
            )
        cable = wiring.Cable(near, far, "" if far else SWITCH)
        claims.enforce_on(nodes_of(cable.ends), user, cluster, f"Add the cable {cable}", override)
        cluster.set_wiring(Wiring(current.nodes, (*current.cables, cable)))
        audit.record(user, "cable.add", cable, cluster, after={"ends": cable.to_json()})


def remove_cable(user: Person, cable: Cable, override: str = "") -> None:
    cluster = cable.cluster
    with editing(user, cluster):
        wired = cable.as_wiring()
        claims.enforce_on(
            nodes_of(wired.ends), user, cluster, f"Remove the cable {cable}", override
        )
        audit.record(user, "cable.remove", cable, cluster, before={"ends": wired.to_json()})
        cable.delete()
        cluster.mark_changed()
