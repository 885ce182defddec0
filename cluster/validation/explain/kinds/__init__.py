"""The readers, one module for each group of tools.

Importing a module registers its kinds. Of two equally severe outputs, the earlier kind is named
first.
"""

from cluster.validation.explain.kind import KINDS
from cluster.validation.explain.kinds import (  # noqa: F401
    collective,
    endpoint,
    ethtool,
    gids,
    gpu,
    ip,
    kernel,
    logs,
    machine,
    neighbours,
    netplan,
    network,
    perftest,
    rdma,
)

__all__ = ["KINDS"]
