"""The transport for a ring with a patched NCCL.

The patch keeps NCCL from connecting its trees, which would join nodes that share no cable.
"""

import re
from collections.abc import Mapping

from cluster.recipes.fields import TransportOptions
from cluster.serving.transports import standard
from cluster.serving.transports.base import Env, Fabric, Mark, Transport

LIBRARY = "/opt/sparkring/nccl/libnccl.so.2"
# Older patches read the first and newer ones the second.
SWITCHES = {"NCCL_SKIP_TREE_CONNECT": "1", "NCCL_SWITCHLESS_RING_ONLY": "1"}
REQUIRED = standard.RING.required | SWITCHES
RING_TUNING = standard.TUNING | {
    "NCCL_CROSS_NIC": "1",
    "NCCL_MIN_NCHANNELS": "4",
    "NCCL_MAX_NCHANNELS": "4",
    "NCCL_PROTO": "LL,LL128,Simple",
    "NCCL_P2P_LEVEL": "SYS",
}
ADVISED = RING_TUNING | {"TORCH_USE_RTLD_GLOBAL": "1"}


def _library(options: TransportOptions, env: Mapping[str, str]) -> str:
    preloaded = (path for path in _preloaded(env) if "libnccl" in path)
    return options.library or env.get("VLLM_NCCL_SO_PATH") or next(preloaded, LIBRARY)


def _preloaded(env: Mapping[str, str]) -> list[str]:
    return re.findall(r"[^\s:]+", env.get("LD_PRELOAD", ""))


def libraries(options: TransportOptions, env: Mapping[str, str]) -> Env:
    """Return the variables that load the library: vLLM opens it by path, and PyTorch by name."""
    library = _library(options, env)
    others = (path for path in _preloaded(env) if "libnccl" not in path)
    return {
        "VLLM_NCCL_SO_PATH": library,
        "LD_PRELOAD": ":".join(dict.fromkeys([*options.preload, *others, library])),
    }


def marks(options: TransportOptions, env: Mapping[str, str]) -> list[Mark]:
    text = "|".join(SWITCHES).replace("NCCL_", "")
    return [
        Mark("NCCL patched for rings", _library(options, env), text, options.sha256),
        *(Mark("a library to preload", path) for path in options.preload),
    ]


def per_rank(fabric: Fabric, node: str) -> Env:
    """Return the variables that use one half of each port, as the published set-ups do."""
    halves = {half.port: half for half in reversed(fabric.halves(node))}
    devices = ",".join(fabric.function(halves[port]).rdma for port in sorted(halves))
    return standard.prefix_length(fabric, node) | {"NCCL_IB_HCA": devices}


TRANSPORT = Transport(
    "ring-patched",
    "ring with patched NCCL",
    "a ring of four or more",
    standard.is_long_ring,
    REQUIRED,
    ADVISED,
    meets_on_fabric=False,
    long_ring=True,
    libraries=libraries,
    per_rank=per_rank,
    marks=marks,
)
