"""Finds what went wrong in any program's log, for `explain`, a launch and a dead model's report."""

from cluster.validation.explain.logs.lines import READY, VLLM
from cluster.validation.explain.logs.reader import (
    Log,
    causes_in,
    fold,
    is_named,
    named_in,
    read_log,
)

__all__ = ["READY", "VLLM", "Log", "causes_in", "fold", "is_named", "named_in", "read_log"]
