"""Starts and stops each rank's memory guard, which kills it before the node runs out of memory.

`tasks.agent.memory` is the guard itself.
"""

import json
from collections.abc import Collection

from cluster.models.serving import Deployment
from cluster.nodes.facts.raw import Request
from cluster.nodes.facts.system.meminfo import GIB
from cluster.results import Problem, Result
from cluster.serving.runtime import rank_commands, units
from cluster.text import last_line
from tasks.agent import guard, memory
from tasks.jobs.run import Run
from tasks.remote import agent_client
from tasks.remote.node import Remote

# It must go on running when the node has no memory left.
PROPERTIES = ("OOMScoreAdjust=-1000", "MemorySwapMax=0", "MemoryMin=32M")


def _unit(rank: rank_commands.Recorded) -> str:
    return f"memory-guard-{rank['container']}"


def set_on(run: Run, deployment: Deployment, floor_gib: float) -> None:
    """Start a guard for each rank. With a floor of 0 it never acts."""
    ranks = deployment.ranks_by_node
    floor_kb = round(floor_gib * GIB)

    def start(remote: Remote) -> None:
        rank = ranks[remote.name]
        orders = json.dumps(
            [rank["container"], floor_kb, rank_commands.process_id(rank), rank_commands.kill(rank)]
        )
        remote.call("guard.install", True, code=agent_client.sources())
        remote.run(["systemctl", "stop", _unit(rank)], True)
        argv = [*guard.COMMAND, "memory", orders]
        output = remote.run(units.run_service(_unit(rank), PROPERTIES, argv), True)
        if not output.ok:
            fix = "Check that systemd answers on the node, and launch again."
            raise Problem("memory.guard", last_line(output.err), fix)

    for node, problem in run.attempt("", start, ranks)[1].items():
        summary = (
            f"{node} has no memory guard, so a model that takes all memory would freeze it."
            f" {problem}"
        )
        run.report(Result("memory.guard", "warn", (node,), summary, problem.result.fix))


def lift(run: Run, deployment: Deployment, nodes: Collection[str]) -> None:
    ranks = deployment.ranks_by_node
    run.attempt(
        "", lambda remote: remote.run(["systemctl", "stop", _unit(ranks[remote.name])], True), nodes
    )


def kills(run: Run, deployment: Deployment) -> list[Result]:
    """Return a failure for each rank that its guard has killed."""

    def read_note(remote: Remote) -> str:
        path = memory.note_path(deployment.ranks_by_node[remote.name]["container"])
        return remote.gather(Request(files=(path,))).text(path)

    notes, _ = run.attempt("", read_note, [node for node in deployment.nodes if node in run.nodes])
    return [_killed(deployment, node, **json.loads(note)) for node, note in notes.items() if note]


def _killed(deployment: Deployment, node: str, available_kb: int, floor_kb: int) -> Result:
    summary = (
        f"The memory guard on {node} killed {deployment}:"
        f" {available_kb / GIB:.1f} GiB was left, and its floor is {floor_kb / GIB:.1f}."
    )
    fix = (
        "Lower the memory share or the context length,"
        " stop other work there, or lower memory_floor_gib."
    )
    return Result(
        "memory.guard", "fail", (node,), summary, fix, "A node that runs out of memory freezes."
    )
