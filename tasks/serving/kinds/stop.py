"""The `stop` job: removes a model from its nodes, and later from any that is away now."""

from django.contrib.auth.models import User

from cluster.models.jobs import Job, under_way
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment
from cluster.results import Problem, Problems, Result
from cluster.serving.adoption import findings
from cluster.text import listed
from tasks.jobs import claims, dispatch, turns
from tasks.jobs.claims import Claim
from tasks.jobs.kind import JobKind, Remedy, node_names
from tasks.jobs.output import JobOutput, Json
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.recipes import queries
from tasks.serving import copies, deployments, relaunching, restarts
from tasks.serving.adoption import sightings
from tasks.serving.copies import CopyChoice
from tasks.serving.swapping import draining, on_request

STOPPED = Deployment.State.STOPPED


class StopOutput(JobOutput):
    called_off: list[int] = []  # the launches that it cancelled while they were downloading


@register("stop")
class Stop(CopyChoice, JobKind[StopOutput]):
    """Stops a model on all its nodes."""

    label = "Stop"
    changes_cluster = True
    frees_space = True
    stops_models = True
    minutes = 15

    @property
    def title(self) -> str:
        return f"Stop {self.recipe}"

    def blocking_claims(self, cluster: Cluster, user: User | None) -> list[Claim]:
        """Return no claim against one's own model, even on nodes that were reserved since."""
        chosen = self.chosen_copies(cluster)
        if not chosen:
            last = cluster.deployments.filter(recipe__iexact=self.recipe.strip()).first()
            # The job then removes ranks by their name alone.
            if not (last and claims.is_same(last.owner, user)):
                return claims.reserved(cluster, node_names(cluster, self.nodes), user)
        others = [copy for copy in chosen if not claims.is_same(copy.owner, user)]
        models = [claim for copy in others for claim in claims.of_model(copy, user)]
        nodes = [node for copy in others for node in copy.nodes]
        return models + claims.reserved(cluster, nodes, user)

    def on_queued(self, job: Job) -> None:
        """Cancel the launches of these copies that are still downloading."""
        nodes = self.nodes
        if self.deployment is not None:
            deployment = job.cluster.deployments.filter(pk=self.deployment).first()
            if not deployment:
                return
            nodes = deployment.nodes
        launches = relaunching.downloading_launches(job.cluster, self.recipe, nodes)
        for launch in launches:
            dispatch.request_cancel(job.started_by, launch)
        if launches:
            job.output = StopOutput(called_off=[launch.pk for launch in launches]).to_json()
            job.save(update_fields=["output"])

    def run(self, run: Run[StopOutput]) -> None:
        _wait_for_cancelled_launches(run)
        found = list(copies.chosen(run, self.recipe, self.nodes, self.deployment))
        known = next(iter(copies.nodes_by_copy(run, self.recipe)), None)
        recipe = queries.named(self.recipe)
        name = str(known or recipe or self.recipe)
        serving = [copy for copy in found if copy.state in LIVE]
        draining.before_stop(run, serving, draining.BRIEF_SECONDS)
        named = run.node_names(self.nodes)
        called_off = restarts.cancel_restarts(run.cluster, name, named, self.deployment)
        unloaded = on_request.call_off(run.cluster, name, named, self.deployment)
        stopped: list[str] = []
        left: list[Result] = []
        for deployment in [copy for copy in found if copy.state != STOPPED] or found[:1]:
            nodes, problems = copies.stop(run, deployment)
            stopped += nodes
            left += problems
        # Ranks of which there is no record can still be found by their names.
        if self.deployment is None and not (stopped or left):
            recorded = {node for copy in found for node in copy.nodes}
            others = [node for node in named if node not in recorded]
            with run.shielded():
                stopped, failed = copies.remove(run, "" if found else "Stop", name, others)
            left = [
                deployments.still_there(name, node, problem)
                for node, problem in failed.items()
                if not found
            ]
        if stopped:
            summary = f"Stopped {name} on {listed(stopped)}."
            run.report(Result("deployment.stop", "pass", tuple(stopped), summary))
        for deployment in called_off:
            summary = f"{name} will not be restarted."
            run.report(Result("deployment.restart", "info", tuple(deployment.nodes), summary))
        if unloaded or any(copy.load_on_request for copy in serving):
            summary = f"Requests will not load {name} until somebody launches it again."
            run.report(Result("deployment.unload", "info", (), summary))
        if any(result.status == "fail" for result in left):
            raise Problems(left)
        if left:
            run.report(*left)
            if not called_off:
                summary = f"{name} now counts as stopped, and will not be restarted."
                run.report(Result("deployment.restart", "info", (), summary))
            return
        if not stopped and self.deployment is None:
            _refuse_if_not_adopted(run, name, named)
        if not (stopped or known or recipe):
            summary = f"Nothing named “{name[:130]}” is stored or running."
            raise Problem("recipe.name", summary, "Check the recipe's name.")
        if not stopped:
            where = f" on {listed(self.nodes)}" if self.nodes else ""
            run.report(Result("deployment.stop", "pass", (), f"{name} was not running{where}."))

    @classmethod
    def remedy(cls, job: Job, original: Job) -> Remedy | None:
        nodes = _nodes_still_running(job)
        if not nodes:
            return None
        params = cls.model_validate(original.params)
        return Remedy(f"Stop {params.recipe} on {listed(nodes)}", params)

    def is_covered_by(self, later: Json) -> bool:
        if str(later["recipe"]).lower() != self.recipe.lower():
            return False
        return later.get("deployment") in (None, self.deployment) and super().is_covered_by(later)


def _refuse_if_not_adopted(run: Run[StopOutput], name: str, nodes: list[str]) -> None:
    """Raise for a model of that name that runs, and is not Patchbay's to stop."""
    for found in sightings.strangers(run.cluster):
        if found.name.lower() == name.strip().lower() and set(found.nodes) & set(nodes):
            summary = f"{findings.described(found)} is not adopted, so it was left running."
            fix = "Adopt it first, or stop it with the tool that started it."
            raise Problem("adopt.stop", summary, fix, found.nodes)


def remedy_for_deployment(job: Job, number: int | None) -> Remedy | None:
    """Return the stop of a deployment, if the job could not remove it from every node."""
    nodes = _nodes_still_running(job)
    deployment = job.cluster.deployments.filter(pk=number or 0).first() if nodes else None
    if not deployment:
        return None
    params = Stop(recipe=deployment.recipe, deployment=deployment.pk)
    return Remedy(f"Stop {params.recipe} on {listed(nodes)}", params)


def _nodes_still_running(job: Job) -> list[str]:
    """Return the nodes that refused a stop. The watcher clears one that was only away."""
    failures = (r for r in job.as_results() if (r.check, r.status) == ("deployment.stop", "fail"))
    return list(dict.fromkeys(node for result in failures for node in result.nodes))


def _wait_for_cancelled_launches(run: Run) -> None:
    numbers = Stop.output_of(run.job).called_off
    if not numbers:
        return
    turns.wait_for(run, under_way([run.cluster]).filter(pk__in=numbers))
    for job in run.cluster.jobs.filter(pk__in=numbers):
        summary = (
            f"Cancelled “{job.title}” (job {job.pk}), which was downloading."
            " What has arrived is kept."
        )
        run.report(Result("deployment.stop", "pass", (), summary))
