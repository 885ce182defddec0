"""The transports of NCCL as NVIDIA ships it: on a pair, through a switch, and on rings."""

from collections.abc import Mapping
from ipaddress import collapse_addresses

from cluster.recipes.fields import TransportOptions
from cluster.results import Result
from cluster.serving.placement import Group
from cluster.serving.transports.base import Env, Fabric, Mark, Transport

# With NCCL_NET set, NCCL fails instead of falling back to TCP.
# Given the version and family, it finds the GID itself.
ROCE = {
    "NCCL_NET": "IB",
    "NCCL_IB_DISABLE": "0",
    "NCCL_IB_ROCE_VERSION_NUM": "2",
    "NCCL_IB_ADDR_FAMILY": "AF_INET",
}
TUNING = {"NCCL_CUMEM_ENABLE": "0", "NCCL_IGNORE_CPU_AFFINITY": "1", "NCCL_IB_MERGE_NICS": "0"}
BY_SUBNET = ROCE | {
    "NCCL_NET_PLUGIN": "none",
    "NCCL_IB_SUBNET_AWARE_ROUTING": "1",
    "NCCL_IB_MERGE_NICS": "0",
}
# In the order in which PyTorch would find them.
LIBRARIES = (
    "/opt/*/lib/python3*/site-packages/nvidia/nccl/lib/libnccl.so.2"
    " /usr/local/lib/python3*/*-packages/nvidia/nccl/lib/libnccl.so.2"
    " /usr/local/lib/libnccl.so.2 /usr/lib/*/libnccl.so.2"
)


def is_long_ring(group: Group) -> bool:
    return group.shape == "ring" and len(group.nodes) > 3


def prefix_length(fabric: Fabric, node: str) -> Env:
    """Return the subnets' prefix length. NCCL takes every subnet for a /24 unless told."""
    longest = max(address.network.prefixlen for address in fabric.usable.values())
    return {"NCCL_IB_SUBNET_PREFIX_LEN": str(longest)}


def _address_range(fabric: Fabric, node: str) -> Env:
    """Return the node's address range, if one holds both halves. NCCL takes only one."""
    ranges = list(collapse_addresses(fabric.usable[half].network for half in fabric.halves(node)))
    return {"NCCL_IB_ADDR_RANGE": str(ranges[0])} if len(ranges) == 1 else {}


def _routes_by_subnet(options: TransportOptions, env: Mapping[str, str]) -> list[Mark]:
    """Return the mark of an NCCL that routes by subnet: it holds that variable's name."""
    named = options.library or env.get("VLLM_NCCL_SO_PATH")
    what = "an NCCL that picks the port by subnet (2.30u1 or later)"
    return [Mark(what, named or LIBRARIES, "IB_SUBNET_AWARE_ROUTING", certain=bool(named))]


SINGLE = Transport("single", "single node", "one node", lambda group: group.shape == "single")
PAIR = Transport(
    "pair",
    "pair",
    "two nodes with a cable between them",
    lambda group: group.shape == "pair",
    ROCE,
    TUNING | {"NCCL_CROSS_NIC": "1", "NCCL_IB_SUBNET_AWARE_ROUTING": "0"},
)
SWITCH = Transport(
    "switch",
    "switch",
    "nodes on one switch",
    lambda group: group.shape == "switch",
    ROCE,
    TUNING | {"NCCL_CROSS_NIC": "0", "NCCL_NVLS_ENABLE": "0"},
    per_rank=_address_range,
)
RING3 = Transport(
    "ring3",
    "ring of three",
    "a ring of three",
    lambda group: group.shape == "ring" and len(group.nodes) == 3,
    BY_SUBNET,
    TUNING,
    meets_on_fabric=False,
    per_rank=prefix_length,
    marks=_routes_by_subnet,
)
RING = Transport(
    "ring",
    "unpatched ring",
    "a ring of four or more",
    is_long_ring,
    BY_SUBNET | {"NCCL_ALGO": "Ring"},
    TUNING,
    meets_on_fabric=False,
    long_ring=True,
    caveat=Result(
        "launch.transport",
        "warn",
        (),
        "Unpatched NCCL on a ring of four or more is newer and less proven than the patched one.",
        "If the nodes hang while connecting, use a recipe for `ring-patched`,"
        " two neighbours or a switch.",
    ),
    per_rank=prefix_length,
    marks=_routes_by_subnet,
)
