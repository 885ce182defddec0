"""Stops an adopted model on its nodes, and checks that nothing starts it again."""

from collections.abc import Collection

from cluster.models.serving import Deployment
from cluster.results import Problem
from cluster.serving.adoption.found import Found, models_of
from tasks import intervals
from tasks.jobs.run import Run
from tasks.remote.node import Remote
from tasks.serving.adoption import adopting, sightings
from tasks.serving.adoption.control import AdoptedRank

RESTART_SECONDS = intervals.LOOK / 2  # systemd and a shell's loop start a program again at once


def stop(
    run: Run, step: str, deployment: Deployment, nodes: list[str]
) -> tuple[list[str], dict[str, Problem]]:
    """Return the nodes on which it ran, and those that failed."""
    deployment.refresh_from_db(fields=["adoption"])
    if (deployment.adoption or {})["ended"]:
        return [], {}
    own = sightings.found_of(deployment)
    running, failed = _models_on(run, nodes)

    def stop_member(remote: Remote) -> bool:
        member = own.member_on(remote.name)
        return AdoptedRank(remote, member).stop(own.control_of(member, running))

    ran, refused = run.attempt(step, stop_member, [node for node in nodes if node not in failed])
    failed |= refused
    if not failed:
        run.sleep(RESTART_SECONDS)
    for found in _models_on(run, ran)[0]:
        if found.is_same_as(own) and found.state != "headless":
            summary = f"Something has started it again, as {found.head.place}."
            fix = "Stop what starts it, such as a service, a script's loop or llama-swap."
            failed[found.head.node] = Problem("deployment.stop", summary, fix, [found.head.node])
    if not failed:
        adopting.let_go(deployment)
    return [node for node, did in ran.items() if did and node not in failed], failed


def _models_on(run: Run, nodes: Collection[str]) -> tuple[list[Found], dict[str, Problem]]:
    """Return the models there, and the nodes that do not answer."""
    seen, failed = sightings.look(run, "", nodes)
    # A process that is stuck in a driver keeps the list from being read, and must still be stopped.
    away = {node: one for node, one in failed.items() if one.result.check != "node.operation"}
    return models_of(one.member for one in seen), away
