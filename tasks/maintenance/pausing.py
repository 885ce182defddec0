"""Stops the models on nodes that are about to reboot, and brings them back afterwards.

A paused model has a restart waiting. So if the job ends before it has brought the model back, the watcher does.
"""

from collections.abc import Collection

from django.utils import timezone

from cluster.models.jobs import Job
from cluster.models.serving import Deployment, DeploymentHealth
from cluster.results import Problems, Result
from cluster.text import listed
from tasks import pubsub
from tasks.jobs import runner
from tasks.jobs.run import Run
from tasks.kinds import Launch
from tasks.maintenance import updates
from tasks.serving import copies, deployments, relaunching, restarts
from tasks.serving.model_alerts import tell

STEP = "Relaunch"


class _Nested(Launch):
    """The job around it has the cluster to itself, so there is nothing to wait for."""

    @property
    def exclusive(self) -> bool:
        return False


def announce(run: Run, nodes: Collection[str], act: str) -> None:
    """Say which models will be stopped and brought back, before any is."""
    deployments.reconcile(run, nodes)
    for result in updates.effect_on_models(run.cluster, nodes, act):
        run.log(f"{result.summary} {result.fix}".strip())


def pause(run: Run, nodes: Collection[str], act: str) -> None:
    """Stop every model that has a rank on these nodes."""
    for deployment in deployments.reconcile(run, nodes):
        run.output.setdefault("paused", []).append(deployment.pk)
        run.save_output()
        _, left = copies.stop(run, deployment, f"It was stopped for {act} (job {run.job.pk}).")
        if any(result.status == "fail" for result in left):
            raise Problems(left)
        run.report(*left)
        if not hasattr(deployment, "source"):
            restarts.let_go(deployment)
            summary = (
                f"{deployment} was stopped for {act}, and the recipe that it ran from is no longer"
                " stored."
            )
            run.report(
                Result(
                    "update.stopped",
                    "warn",
                    tuple(deployment.nodes),
                    summary,
                    "Launch a recipe anew.",
                )
            )


def bring_back(run: Run) -> None:
    """Launch each model that this job has stopped again, and report how that went."""
    for deployment in _still_paused(run):
        nodes, job = deployments.members_of(run, deployment), _relaunch(run, deployment)
        if job.state == Job.State.PASSED:
            summary = (
                f"{deployment} is back on {listed(nodes)} with the same key, at"
                f" {job.output['endpoint']}."
            )
            run.log(summary)
            run.report(Result("deployment.relaunch", "pass", tuple(nodes), summary))
            run.output.setdefault("relaunched", []).append(job.output["deployment"])
        elif job.cancel_requested:
            summary = f"{deployment} is left stopped: its relaunch (job {job.pk}) was cancelled."
            run.report(
                Result(
                    "deployment.relaunch",
                    "warn",
                    tuple(nodes),
                    summary,
                    relaunching.advice(deployment),
                )
            )
        else:
            summary = (
                f"{deployment} did not come back (job {job.pk}). {relaunching.failure_of(job)}"
            )
            fix = f"Patchbay tries up to {restarts.MAX_RESTARTS} more times, once its nodes answer."
            run.report(Result("deployment.relaunch", "fail", tuple(nodes), summary, fix))
            DeploymentHealth.objects.filter(deployment=deployment).update(alerted=True)
            tell(deployment, "fail", "did not come back", relaunching.failure_of(job), fix)


def leave_to_watcher(run: Run) -> None:
    """Report the models that stay down until their nodes answer."""
    for deployment in _still_paused(run):
        summary = (
            f"{deployment} is still stopped. Patchbay launches it again once its nodes answer."
        )
        run.report(Result("deployment.relaunch", "warn", tuple(deployment.nodes), summary))


def _still_paused(run: Run) -> list[Deployment]:
    own = run.cluster.deployments.filter(pk__in=run.output.get("paused", ()))
    return list(
        own.filter(
            health__down=DeploymentHealth.Down.PAUSED, health__restart_at__isnull=False
        ).order_by("pk")
    )


def _relaunch(run: Run, deployment: Deployment) -> Job:
    """Run the launch as a job of its own, which has its own log and can be cancelled alone."""
    params = _Nested(**relaunching.launch_of(deployment).model_dump())
    job = run.cluster.jobs.create(
        kind=params.kind,
        title=f"{params.title}, for job {run.job.pk}"[:200],
        params=params.model_dump(mode="json"),
        sealed_secrets=run.job.sealed_secrets,  # the sudo password, if it was given for this job
        state=Job.State.RUNNING,
        worker_id=run.job.worker_id,
        started_at=timezone.now(),
    )
    pubsub.publish()
    nodes = deployments.members_of(run, deployment)
    run.log(f"launching {deployment} again, in job {job.pk}")
    run.mark(STEP, nodes, "running")
    runner.run_claimed(job, params)
    job.refresh_from_db()
    run.mark(STEP, nodes, "done" if job.state == Job.State.PASSED else "failed")
    return job
