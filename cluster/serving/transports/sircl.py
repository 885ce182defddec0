"""A transport for a ring of four, with its own all-reduce and patched NCCL: SparkRing's SIRCL."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace

from cluster.recipes.fields import TransportOptions
from cluster.serving.transports import patched
from cluster.serving.transports.base import Env, Fabric, Mark

LIBRARY = "/opt/spark-sircl/libspark_transport_capi.so"


def _libraries(options: TransportOptions, env: Mapping[str, str]) -> Env:
    library = env.get("SPARK_TP4_LIBRARY", LIBRARY)
    own = {
        "SPARK_TP4_LIBRARY": library,
        "PYTHONPATH": env.get("PYTHONPATH") or posixpath.dirname(library),
    }
    return patched.libraries(options, env) | own


def _marks(options: TransportOptions, env: Mapping[str, str]) -> list[Mark]:
    digest = env.get("SPARKRING_SIRCL_NATIVE_SHA256", "")
    return [
        *patched.marks(options, env),
        Mark("SIRCL", env.get("SPARK_TP4_LIBRARY", LIBRARY), sha256=digest),
    ]


def _per_rank(fabric: Fabric, node: str) -> Env:
    """Return the variables that name the rank's two peers.

    SIRCL's rounds pair ranks 0-1 and 2-3, then 0-3 and 1-2. So slot 0 is not always Port 0.
    """
    nodes = fabric.group.nodes
    env = patched.per_rank(fabric, node)
    for slot, flip in enumerate((1, 3)):
        near, far = fabric.between(node, nodes[nodes.index(node) ^ flip])[0]
        env[f"SPARK_TP4_PEER{slot}"] = str(fabric.usable[far].ip)
        env[f"SPARK_TP4_DEVICE{slot}"] = fabric.function(near).rdma
        env[f"SPARK_TP4_GID{slot}"] = str(fabric.gid(near))
    return env


TRANSPORT = replace(
    patched.TRANSPORT,
    name="sircl",
    label="SIRCL",
    needs="a ring of four",
    fits=lambda group: group.shape == "ring" and len(group.nodes) == 4,
    required=patched.REQUIRED | {"SIRCL_ENABLED": "1"},
    advised=patched.ADVISED | {"VLLM_SPARK_TP4_MODE": "custom"},
    libraries=_libraries,
    per_rank=_per_rank,
    marks=_marks,
)
