"""The `unload` job: stops a model that has been idle, unless a request or a person is first."""

from django.contrib.auth.models import User
from django.db import transaction

from cluster.models.nodes import Cluster
from cluster.models.serving import Deployment, Traffic
from cluster.results import Problem, Problems, Result
from cluster.text import listed
from tasks.jobs.kind import JobKind
from tasks.jobs.output import JobOutput
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.serving import copies, restarts
from tasks.serving.swapping import draining, occupants

CHECK = "deployment.unload"


@register("unload")
class Unload(JobKind[JobOutput]):
    """Stops an idle model whose recipe asks for that. The panel starts it by itself."""

    label = "Unload an idle model"
    changes_cluster = True
    frees_space = True
    stops_models = True
    minutes = 15

    recipe: str
    deployment: int

    @property
    def title(self) -> str:
        return f"Unload {self.recipe}, which is idle"

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        """Return the model's nodes if a person starts it. The panel's own acts for its owner."""
        model = self._model(cluster)
        return model.nodes if user and model else []

    def run(self, run: Run[JobOutput]) -> None:
        try:
            model = self._take_over(run)
        except Problem as problem:
            run.report(Result(CHECK, "info", problem.result.nodes, str(problem)))
            return
        _, left = copies.stop(run, model)
        if any(result.status == "fail" for result in left):
            raise Problems(left)
        again = " The next request at the gateway loads it again." if model.load_on_request else ""
        summary = f"Unloaded {model} from {listed(model.nodes)}.{again}"
        run.report(Result(CHECK, "pass", tuple(model.nodes), summary), *left)

    def _take_over(self, run: Run) -> Deployment:
        """Close the model and mark it as being stopped. Raise if it must be left running."""
        draining.require_idle(run, [self._unloadable(run)], seconds=0)
        with transaction.atomic():
            model = self._unloadable(run)
            restarts.stop_watching(model)
            restarts.health_of(model).update(trouble="It was unloaded, since it was idle.")
            row = Deployment.objects.filter(pk=model.pk)
            row.update(standby=model.load_on_request, uncleared=model.nodes)
        return model

    def _unloadable(self, run: Run) -> Deployment:
        model = self._model(run.cluster)
        if not model:
            raise Problem(CHECK, "No such model is running and set to unload when idle.", "")
        refusals = occupants.against_automatic(run.cluster, model.nodes, [model])
        if refusals:
            raise Problems(refusals)
        if Traffic.objects.filter(deployment=model, used_at__gte=run.job.created_at).exists():
            raise Problem(CHECK, f"{model} is in use again, so it was left as it is.", "")
        return model

    def _model(self, cluster: Cluster) -> Deployment | None:
        ready = cluster.deployments.filter(state=Deployment.State.READY, idle_minutes__isnull=False)
        return ready.filter(pk=self.deployment, recipe=self.recipe).first()
