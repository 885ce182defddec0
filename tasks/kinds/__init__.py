"""Every kind of job: what it takes and who may start it. Its flow is `run` in the module `tasks.flows.KIND`."""

from tasks.jobs.kind import Params
from tasks.kinds import (
    benchmarks,
    keys,
    matrix,
    network,
    nodes,
    repair,
    running,
    serving,
    storage,
    switches,
    upkeep,
    validation,
)
from tasks.kinds.network import Apply, Discover, Preview, Recover, Rollback, Watch
from tasks.kinds.nodes import MAX_HOST_TEXT, Enrol, Find, Remove
from tasks.kinds.serving import Launch, Logs, Stop
from tasks.kinds.upkeep import Reboot
from tasks.kinds.validation import Validate

__all__ = [
    "KINDS",
    "MAX_HOST_TEXT",
    "Apply",
    "Discover",
    "Enrol",
    "Find",
    "Launch",
    "Logs",
    "Params",
    "Preview",
    "Reboot",
    "Recover",
    "Remove",
    "Rollback",
    "Stop",
    "Validate",
    "Watch",
]

KINDS: dict[str, type[Params]] = {
    value.kind: value
    for module in (
        nodes,
        network,
        validation,
        repair,
        upkeep,
        serving,
        storage,
        running,
        benchmarks,
        switches,
        matrix,
        keys,
    )
    for value in vars(module).values()
    if isinstance(value, type) and issubclass(value, Params) and value is not Params
}
