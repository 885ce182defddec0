"""The `clear` job: finds out why a model died, removes all its ranks, and alerts.

A single rank is never repaired. The job runs beside others, and touches only nodes that no later
launch of the recipe has taken. A launch that takes one waits for it: see `copies.await_clearing`.
"""

from dataclasses import replace
from functools import partial

from django.contrib.auth.models import User
from pydantic import Field

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment, DeploymentHealth
from cluster.results import Result
from cluster.serving.health import node_findings
from cluster.serving.runtime.docker import Container
from cluster.text import listed
from tasks.jobs.kind import JobKind, Remedy
from tasks.jobs.output import JobOutput
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.nodes.boots import boot_of
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable
from tasks.serving import copies, deployments
from tasks.serving.kinds import stop
from tasks.serving.launch import finishing
from tasks.serving.launch.rank_logs import KEPT_LINES, RankLogs
from tasks.serving.model_alerts import alert
from tasks.serving.runtime import leavings
from tasks.serving.runtime.log_follower import LAST_LINES, ended
from tasks.serving.runtime.ranks import Ranks

State = Deployment.State
PARTLY_DONE = "partly done"


@register(deployments.CLEAR_KIND)
class Clear(JobKind[JobOutput]):
    """Removes what is left of a dead model. The panel starts it by itself."""

    label = "Clear away a dead model"
    is_cleanup = True
    stops_models = True
    minutes = 15

    deployment: int
    reason: str = Field(default="", max_length=1000)
    leftovers: bool = Field(
        default=False, description="Only remove what a stop has left on a node that was away."
    )

    finished: bool = Field(default=False, description="It is a job that has run to its end.")

    @property
    def title(self) -> str:
        if self.finished:
            return "Clean up after a finished job"
        return "Remove what is left of a model" if self.leftovers else self.label

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        """Return the model's nodes if a person starts it. The panel's own waits for nobody."""
        deployment = cluster.deployments.filter(pk=self.deployment).first()
        return deployment.nodes if user and deployment else []

    def run(self, run: Run[JobOutput]) -> None:
        deployment = run.cluster.deployments.filter(pk=self.deployment).first()
        health = DeploymentHealth.objects.filter(deployment=self.deployment, settled=False).first()
        with run.shielded():
            if deployment and deployment.uncleared and self.leftovers:
                _remove_leftovers(run, deployment)
            elif deployment and health and deployment.has_finished:
                leavings.copy_log(run, deployment, copies.nodes_held(run, deployment))
                finishing.finish(run, deployment)
            elif deployment and health and not self.leftovers:
                _clear_away(run, deployment, health, self.reason)
            else:
                summary = "It has been stopped or cleared away already."
                run.report(Result("deployment.gone", "info", (), summary))

    @classmethod
    def outcome_of(cls, job: Job) -> str:
        """Judge the clearing. The job also reports why the model died, so it ends as `failed`."""
        removals = {r.status for r in job.as_results() if r.check == "deployment.stop"}
        if job.state != Job.State.FAILED or "fail" in removals:
            return job.state
        return PARTLY_DONE if "warn" in removals else Job.State.PASSED.value

    @classmethod
    def remedy(cls, job: Job, original: Job) -> Remedy | None:
        return stop.remedy_for_deployment(job, original.params.get("deployment"))


def _clear_away(run: Run, deployment: Deployment, health: DeploymentHealth, reason: str) -> None:
    run.recorder.hide(*deployment.secrets)
    deployments.set_state(deployment, State.FAILED)
    diagnosis = _diagnose(run, deployment, health, reason)
    run.report(*diagnosis)
    if not deployment.is_model:
        leavings.note_log(run, deployment, deployment.nodes)
    outlook = copies.note_death(run, deployment, diagnosis[0])
    if not deployment.adopted:
        run.report(*copies.take_down(run, "Stop the rest", deployment, State.FAILED)[1])
    run.report(Result("deployment.restart", "info", (), outlook))


def _diagnose(
    run: Run, deployment: Deployment, health: DeploymentHealth, reason: str
) -> list[Result]:
    """Return why it died, the root cause first.

    A node that is off or rebooted explains the rest.
    """
    logs = RankLogs(run, deployment)
    boots, failed = run.attempt("", boot_of, copies.nodes_held(run, deployment))
    off = [node for node, problem in failed.items() if isinstance(problem, Unreachable)]
    rebooted = [node for node, boot in boots.items() if health.boots.get(node, boot) != boot]
    seen, _ = run.attempt("Read logs", partial(_read_ending, run, logs, deployment), boots)
    endings = [ending for node, ending in seen.items() if ending and node not in rebooted]
    outages = [node_findings.off(off)] if off else []
    if rebooted:
        outages.append(node_findings.rebooted(rebooted))
    if outages:
        return [*outages, *(replace(ending, caused_by=outages[0].key) for ending in endings)]
    summary = f"{deployment} has died. {reason}".strip()
    unexplained = Result(
        "deployment.dead", "fail", tuple(deployment.nodes), summary, "Read the model's logs."
    )
    return logs.explain(endings or [unexplained])


def _read_ending(run: Run, logs: RankLogs, deployment: Deployment, remote: Remote) -> Result | None:
    """Copy the end of this node's log into the job. Return how its rank ended, if it has."""
    if deployment.adopted:
        rank = deployments.adopted_rank(deployment, remote)
        lines, runs = rank.tail(KEPT_LINES), rank.runs()
        container: Container | None = Container("exited", "its exit code is not known")
    else:
        name, here = deployment.ranks_by_node[remote.name]["container"], Ranks.on(remote)
        lines, runs, container = here.tail(name, KEPT_LINES), here.runs(name), here.found.get(name)
    lines = run.recorder.clean(lines)
    for line in lines:
        remote.log(line)
        logs.keep(remote.name, line)
    if runs or (deployment.is_job and container and container.has_succeeded):
        return None
    last = [line[:400] for line in lines[-LAST_LINES:]]
    if deployment.adopted and not last:
        summary = f"The model's process on {remote.name} has ended, and left no log."
        return Result("deployment.rank", "fail", (remote.name,), summary)
    return ended(remote.name, container, last, deployment.is_job)


def _remove_leftovers(run: Run, deployment: Deployment) -> None:
    """Finish a stop that could not reach a node, or that was interrupted."""
    state = State.STOPPED if deployment.state in LIVE else State(deployment.state)
    if not deployment.is_model:
        leavings.copy_log(run, deployment, copies.nodes_held(run, deployment))
    removed, left = copies.take_down(run, "Remove", deployment, state)
    if removed or not left:
        where = f"Removed what was left of {deployment} on {listed(removed)}."
        summary = where if removed else f"Nothing was left of {deployment}."
        run.report(Result("deployment.stop", "pass", tuple(removed), summary))
    run.report(*left)
    failures = [result.with_fix for result in left if result.status == "fail"]
    if failures:
        alert(deployment, "warn", "could not be removed", *run.recorder.clean(failures))
