"""Deals with what went down with a node: models return when it has power again, and jobs fail."""

from collections.abc import Collection

from cluster.models.serving import Deployment, DeploymentHealth
from cluster.results import Result
from cluster.serving.health import node_findings
from tasks.jobs import turns
from tasks.jobs.run import Run
from tasks.maintenance.pausing import PausingOutput
from tasks.power import absences
from tasks.serving import copies, deployments, relaunching, restarts
from tasks.serving.runtime import leavings

Down = DeploymentHealth.Down


def fail_jobs(run: Run, dead: Collection[str]) -> None:
    """End as failed each container's job that ran on one of these nodes, and alert."""
    for job in (each for each in deployments.reconcile(run, dead) if each.is_job):
        cause = node_findings.off([name for name in job.nodes if name in dead])
        copies.note_death(run, job, cause)
        leavings.copy_log(run, job, set(deployments.nodes_of(run, job)) - set(dead))
        run.report(*copies.take_down(run, "Stop", job, Deployment.State.FAILED)[1])
        summary = f"{job} has failed: {cause.summary}"
        run.report(Result("deployment.gone", "info", cause.nodes, summary, relaunching.advice(job)))


def mark_to_return(run: Run[PausingOutput], silent: Collection[str], action: str) -> None:
    """Give a restart to each model that died with one of these silent nodes."""
    turns.wait_for(run, deployments.clearing(run.cluster))
    absent = absences.of_cluster(run.cluster)
    incidents = [absent[name] for name in silent if name in absent]
    for model in run.cluster.deployments.filter(health__down=Down.DIED):
        if relaunching.died_with(model, incidents) and not model.why_no_relaunch():
            restarts.pause(model, f"It waits for {action} (job {run.job.pk}).")


def choose_to_relaunch(
    run: Run[PausingOutput], nodes: Collection[str], still_away: Collection[str]
) -> None:
    """Have the job launch these nodes' paused models, unless they need one that is away."""
    paused = run.cluster.deployments.filter(health__down=Down.PAUSED)
    run.output.paused = [
        model.pk for model in paused if model.is_on_any(nodes) and not model.is_on_any(still_away)
    ]
