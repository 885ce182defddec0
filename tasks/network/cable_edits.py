"""Adds and removes recorded cables. Nothing here touches a node."""

import re

from cluster import audit
from cluster.access import Person
from cluster.models.nodes import Cable, Cluster
from cluster.network import wiring
from cluster.network.wiring import SWITCH, End, Wiring, nodes_of
from cluster.results import Problem
from cluster.text import listed
from tasks.jobs import claims
from tasks.nodes.inventory import editing


def _free_end(current: Wiring, text: str) -> End:
    parts = re.fullmatch(r"(.+?)\s*(?::|\sport)\s*([01])", text.strip(), re.IGNORECASE)
    node = next(
        (name for name in current.nodes if parts and name.lower() == parts[1].lower()), None
    )
    if not (parts and node):
        fix = f"Write a node ({listed(current.nodes)}) and port 0 or 1, like spark1:0."
        raise Problem("cable.end", f"“{text[:80]}” is not a port of this cluster.", fix)
    end = End(node, int(parts[2]))
    cable = current.cable_at(end)
    if cable:
        raise Problem(
            "cable.end", f"{end} already holds a cable ({cable}).", "Remove that one first.", [node]
        )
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
        claims.respect_on(nodes_of(cable.ends), user, cluster, f"Add the cable {cable}", override)
        cluster.set_wiring(Wiring(current.nodes, (*current.cables, cable)))
        audit.record(user, "cable.add", cable, cluster, after={"ends": cable.to_json()})


def remove_cable(user: Person, cable: Cable, override: str = "") -> None:
    with editing(user, cable.cluster):
        nodes = [end.node for end in cable.as_wiring().ends]
        claims.respect_on(nodes, user, cable.cluster, f"Remove the cable {cable}", override)
        audit.record(
            user, "cable.remove", cable, cable.cluster, before={"ends": cable.as_wiring().to_json()}
        )
        cable.delete()
        cable.cluster.mark_changed()
