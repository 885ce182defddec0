"""Refuses work that would disturb a running model, whoever started that model."""

from cluster.nodes.facts.system import gpu
from cluster.results import Problems, Result
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.serving import deployments
from tasks.serving.adoption import sightings


def running_models(run: Run, nodes: list[str], act: str, instead: str = "") -> list[Result]:
    """Return a failure for each model that `act` would disturb on these nodes.

    `instead` is the advice for work that cannot be forced.
    """
    fix = f"Stop it first, or {instead or f'force {act}'}."
    results = []
    for deployment in deployments.reconcile(run, nodes):
        shared = [name for name in deployment.nodes if name in nodes]
        if shared:
            summary = f"{deployment} is running on {listed(shared)}, and {act} would disturb it."
            results.append(Result("deployment.running", "fail", tuple(shared), summary, fix))
    others = [name for name in nodes if not any(name in result.nodes for result in results)]
    reports, _ = run.attempt("", lambda remote: remote.gather(gpu.PROCESS_REQUEST), others)
    unknown = []
    for name, raw in reports.items():
        processes = gpu.likely_models(raw)
        if processes:
            named = listed(f"{process.name} (pid {process.pid})" for process in processes)
            summary = f"A model is running on {name}'s GPU, and {act} would disturb it: {named}."
            unknown.append(Result("deployment.running", "fail", (name,), summary, fix))
    return results + sightings.with_causes(run, unknown)


def refuse_if_serving(run: Run, nodes: list[str], act: str, force: bool) -> None:
    results = [] if force else running_models(run, nodes, act)
    if results:
        raise Problems(results)
