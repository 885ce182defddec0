"""Reads the configuration of NVIDIA's `spark_cluster_setup` script, from its Spark playbooks."""

import re

from cluster.nodes import host_lists
from cluster.planner.design import Design, Unit
from cluster.planner.formats.place import Place
from cluster.planner.formats.units import named
from cluster.results import Result


def read(file: Place) -> tuple[Design, list[Result]]:
    nodes = file["nodes_info"].items(host_lists.MAX_NODES)
    design = Design(named(((node, _unit(node)) for node in nodes), file["nodes_info"]))
    if all(node["password"].is_empty for node in nodes):
        return design, []
    summary = "The passwords in the file were not kept."
    fix = "Give the password when you add the nodes."
    return design, [Result("import.passwords", "info", (), summary, fix)]


def _unit(node: Place) -> Unit:
    address = node["ip_address"]
    if re.fullmatch(r"<?NODE_\d+_\w+>?", address.text()):
        raise address.fault(
            f"{address.text()} is NVIDIA's placeholder", "Put the unit's address in its place."
        )
    port = node["port"].read(host_lists.read_port, 22)
    user = node["user"].read(host_lists.read_user, "")
    return Unit("", address.read(host_lists.read_address), port, user)
