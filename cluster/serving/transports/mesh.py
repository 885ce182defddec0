"""A transport for a ring of four: the virtual mesh (RoCEnante) of the SparkRing project.

Each NIC forwards in hardware between its two neighbours.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from cluster.network.wiring import HALVES, PORTS, End, Half
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Raw, Request
from cluster.recipes.fields import TransportOptions
from cluster.results import Problem, Result
from cluster.serving.placement import Group
from cluster.serving.transports import patched, standard
from cluster.serving.transports.base import APPLY_FIX, Env, Fabric, Mark
from cluster.text import listed

# By rank: for each peer, two places in B12X_ROCE_HCA.
# The hosts' forwarding rules are made for just these paths.
PEER_MAPS = ("1=0/2,2=0/3,3=1/3", "0=1/3,2=0/2,3=0/3", "0=1/2,1=1/3,3=0/2", "0=0/2,1=1/2,2=1/3")
SMALLEST_MTU = 4200  # for a RoCE MTU of 4096
SET_UP = "Set the nodes up by hand, as SparkRing's guide GLM53_SPARK_MESH_HOST_SETUP.md says."
PACKAGES = "/opt/*/lib/python3*/site-packages /usr/local/lib/python3*/*-packages"


def _fits(group: Group) -> bool:
    cables = {frozenset(segment.ends) for segment in group.segments}
    onward = zip(group.nodes, (*group.nodes[1:], group.nodes[0]), strict=True)
    return len(group.nodes) == 4 and all(
        frozenset({End(a, 0), End(b, 1)}) in cables for a, b in onward
    )


def _per_rank(fabric: Fabric, node: str) -> Env:
    halves = [Half(node, port, side) for side in HALVES for port in PORTS]
    idle = [half for half in halves if half not in fabric.usable]
    if idle:
        summary = (
            f"The virtual mesh needs both halves of both ports, but {listed(idle)} cannot be used."
        )
        raise Problem("launch.network", summary, APPLY_FIX, [node])
    indexes = {fabric.gid(half) for half in halves}
    if len(indexes) > 1:
        summary = (
            "The virtual mesh takes one GID index a node,"
            f" but {node} has {listed(sorted(indexes))}."
        )
        raise Problem(
            "launch.network", summary, "Leave each half one address, and reboot the node.", [node]
        )
    devices = ",".join(fabric.function(half).rdma for half in halves)
    index = str(indexes.pop())
    return standard.prefix_length(fabric, node) | {
        **dict.fromkeys(("NCCL_IB_HCA", "B12X_ROCE_HCA"), devices),
        **dict.fromkeys(("NCCL_IB_GID_INDEX", "B12X_ROCE_GID_INDEX"), index),
        "B12X_ROCE_PEER_HCA_MAP": PEER_MAPS[fabric.group.nodes.index(node)],
    }


def _marks(options: TransportOptions, env: Mapping[str, str]) -> list[Mark]:
    paths = " ".join(f"{folder}/b12x/comm/roce*" for folder in PACKAGES.split())
    return [*patched.marks(options, env), Mark("RoCEnante", paths, certain=False)]


def _request(facts: NodeFacts) -> Request:
    commands = {}
    for function in facts.functions.values():
        name = function.name
        steering = f"devlink dev param show pci/{function.pci} name flow_steering_mode"
        commands[f"steering {name}"] = steering.split()
        commands[f"rules {name}"] = ["tc", "filter", "show", "dev", name, "ingress"]
    return Request(commands=commands)


def _prerequisites(facts: NodeFacts, raw: Raw) -> Iterator[Result]:
    node = facts.name
    names = sorted(facts.fabric_names)
    small = [name for name in names if facts.interfaces[name].mtu < SMALLEST_MTU]
    if small:
        summary = (
            f"The virtual mesh needs jumbo frames, which {listed(small)} on {node} cannot carry."
        )
        yield Result(
            "transport.mesh_mtu", "fail", (node,), summary, "Apply the network plan with MTU 9000."
        )
    steering, rules = (
        [raw.stdout(f"{kind} {name}") for name in names] for kind in ("steering", "rules")
    )
    if None in steering:
        summary = f"{node} could not say how its NIC steers flows."
        fix = "Run there: devlink dev param show"
        yield Result("transport.mesh_steering", "unknown", (node,), summary, fix)
    elif not all("hmfs" in str(text) for text in steering):
        summary = f"The NIC of {node} does not steer flows by hmfs, which the virtual mesh needs."
        yield Result("transport.mesh_steering", "fail", (node,), summary, SET_UP)
    if None in rules:
        summary = f"{node} could not list its forwarding rules."
        fix = "Run there: sudo apt install iproute2"
        yield Result("transport.mesh_rules", "unknown", (node,), summary, fix)
    elif not any("in_hw" in str(text).split() for text in rules):
        summary = (
            f"The NIC of {node} has no forwarding rule, so its neighbours cannot reach each other."
        )
        yield Result("transport.mesh_rules", "fail", (node,), summary, SET_UP)


TRANSPORT = replace(
    patched.TRANSPORT,
    name="mesh",
    label="virtual mesh",
    needs="a ring of four, with each Port 0 cabled to the next node's Port 1",
    fits=_fits,
    required=standard.RING.required
    | {"NCCL_SWITCHLESS_RING_ONLY": "1", "VLLM_ENABLE_ROCE_ALLREDUCE": "1"},
    advised=patched.RING_TUNING
    | {
        "NCCL_IB_EXTENDED_IPV4_GIDS": "1",
        "NCCL_IB_PRESERVE_PCI_DOMAIN": "1",
        "NCCL_IB_ROUTE_DIAGNOSTICS": "1",
        "VLLM_ROCE_ALLREDUCE_MAX_SIZE": "2097152",
        "B12X_ROCE_OPPOSITE_PATHS": "2",
    },
    per_rank=_per_rank,
    marks=_marks,
    request=_request,
    prerequisites=_prerequisites,
)
