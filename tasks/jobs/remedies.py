"""The one job that mends the nodes which an earlier job has left unlike the others."""

from typing import Any, NamedTuple

from cluster.models.jobs import Job
from cluster.text import listed
from tasks.kinds import Apply, Params, Recover, Remove, Rollback, Stop
from tasks.kinds.upkeep import Update


class Remedy(NamedTuple):
    label: str
    params: Params
    question: str = ""  # asked first


def remedy_for(job: Job) -> Remedy | None:
    """None if nothing differs, or if a job of the remedy's kind has since put it right."""
    if job.is_active or not (
        remedy := _reapply(job) or _stop(job) or _go_on(job) or _remove_uncleaned(job)
    ):
        return None
    later = job.cluster.jobs.filter(pk__gt=job.pk, kind=remedy.params.kind, state=Job.State.PASSED)
    return (
        None
        if any(_covers(params, remedy.params) for params in later.values_list("params", flat=True))
        else remedy
    )


def _covers(done: dict[str, Any], wanted: Params) -> bool:
    if isinstance(wanted, Stop) and str(done["recipe"]).lower() != wanted.recipe.lower():
        return False
    values = wanted.model_dump()
    if isinstance(wanted, Remove) and str(done["node"]).lower() != wanted.node.lower():
        return False
    if done.get("deployment") not in (None, values.get("deployment")):
        return False
    reached, asked = (
        {name.lower() for name in params.get("nodes", ())} for params in (done, values)
    )
    return not reached or bool(asked and asked <= reached)


def _troubled(job: Job, check: str) -> list[str]:
    results = (result for result in job.as_results() if result.check == check and result.is_problem)
    return list(dict.fromkeys(node for result in results for node in result.nodes))


def _origin(job: Job) -> Job:
    """The interrupted job that a recovery speaks for."""
    while job.kind == Recover.kind and (
        earlier := job.cluster.jobs.filter(pk=job.params["job"], pk__lt=job.pk).first()
    ):
        job = earlier
    return job


def _reapply(job: Job) -> Remedy | None:
    nodes = _troubled(job, "network.restore")
    if nodes and _origin(job).kind in (Apply.kind, Rollback.kind):
        return Remedy(f"Bring {listed(nodes)} to the address plan", Apply.model_validate({}))
    return None


def _stop(job: Job) -> Remedy | None:
    failures = (
        result
        for result in job.as_results()
        if (result.check, result.status) == ("deployment.stop", "fail")
    )
    nodes = list(dict.fromkeys(node for result in failures for node in result.nodes))
    if not nodes:
        return None  # a node that was only away is cleared by the watcher
    origin = _origin(job)
    if origin.kind == Stop.kind:
        params = Stop.model_validate(origin.params)
    elif model := job.cluster.deployments.filter(
        pk=(origin.params | origin.output).get("deployment") or 0
    ).first():
        params = Stop(recipe=model.recipe, deployment=model.pk)
    else:
        return None
    return Remedy(f"Stop {params.recipe} on {listed(nodes)}", params)


def _remove_uncleaned(job: Job) -> Remedy | None:
    if job.kind != Remove.kind or not job.params.get("clean"):
        return None
    away = job.cluster.nodes.filter(name__in=_troubled(job, "node.reachable"))
    node = away.filter(name__iexact=job.params["node"]).first()
    if not node:
        return None
    question = f"Remove {node}? It keeps Patchbay's network files and keys."
    return Remedy(
        f"Remove {node} without cleaning up", Remove(node=node.name, clean=False), question
    )


def _go_on(job: Job) -> Remedy | None:
    left = next(
        (list(result.nodes) for result in job.as_results() if result.check == "update.left"), None
    )
    if not left or _troubled(
        job, "update.regression"
    ):  # one click must not spread what made a node worse
        return None
    later = job.cluster.jobs.filter(pk__gt=job.pk, kind__in=(Update.kind, Recover.kind))
    updated = {
        name for names in later.values_list("output__updated", flat=True) for name in names or ()
    }
    left = [name for name in left if name not in updated]
    if not left:
        return None
    chosen = {
        key: value for key, value in _origin(job).params.items() if key in ("skip_firmware", "full")
    }
    label = f"Update and reboot {listed(left)}"
    return Remedy(label, Update(nodes=left, **chosen), f"{label} now?")
