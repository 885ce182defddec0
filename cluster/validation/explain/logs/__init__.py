"""Reads any program's log for what went wrong. `explain`, a launch and the report of a dead model all use it."""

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
