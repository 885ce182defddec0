"""The `adopt` job: takes in the models that something else started, without restarting them."""

from django.contrib.auth.models import User
from pydantic import Field

from cluster.models.nodes import Cluster
from cluster.models.serving import Deployment
from cluster.results import Problem, Result, Status
from cluster.serving.adoption import findings, keys
from cluster.serving.adoption.findings import CHECK, described, finding
from cluster.serving.adoption.found import Found
from cluster.serving.adoption.members import Seen
from cluster.text import listed
from tasks.jobs import claims
from tasks.jobs.claims import Claim
from tasks.jobs.kind import JobKind
from tasks.jobs.output import JobOutput, Json
from tasks.jobs.registry import register
from tasks.jobs.run import Run, raise_any
from tasks.serving import deployments
from tasks.serving.adoption import adopting, sightings

KEY = "api_key"  # the job's secret


class AdoptOutput(JobOutput):
    adopted: list[Json] = []  # or that would be, in a dry run


@register("adopt")
class Adopt(JobKind[AdoptOutput]):
    """Takes in the models that something else started. It changes nothing on the nodes.

    The secret `api_key` is for a model whose key is not in its command or its variables.
    """

    label = "Adopt running models"
    minutes = 30

    models: list[str] = Field(default=[], max_length=64, description="Only those with these names.")
    dry_run: bool = False
    again: int | None = Field(default=None, description="Only this dead deployment, if it is back.")

    @property
    def title(self) -> str:
        if self.dry_run:
            return "Look for running models"
        if self.again:
            return "Adopt a model that is back"
        return f"Adopt {listed(self.models)}" if self.models else self.label

    def blocking_claims(self, cluster: Cluster, user: User | None) -> list[Claim]:
        """Return others' reservations, since whoever adopts a model may stop it."""
        if self.dry_run or user is None:
            return []
        chosen = filter(self._is_named, sightings.strangers(cluster))
        return claims.reserved(cluster, {node for found in chosen for node in found.nodes}, user)

    def _is_named(self, model: Found | Deployment) -> bool:
        return not self.models or str(model).lower() in map(str.lower, self.models)

    def run(self, run: Run[AdoptOutput]) -> None:
        run.output.adopted = []
        if not keys.can_be_sent(run.secrets.get(KEY, "none")):
            summary = "The API key has a character that no request could carry, or is too long."
            raise Problem(f"{CHECK}.key", summary, "Give it as one line of up to 1,024 characters.")
        ours = [model for model in deployments.reconcile(run) if model.adopted]
        seen, failed = sightings.look(run, "Look for models", run.node_names())
        if len(failed) == len(run.nodes):
            raise_any(failed.values())
        for node, problem in failed.items():
            summary = f"A model on {node} would have been missed. {problem}"
            run.report(Result(f"{CHECK}.node", "unknown", (node,), summary, problem.result.fix))
        strangers = sightings.unadopted(run.cluster, [one.member for one in seen])
        self._require_known_names([*strangers, *ours])
        for found in filter(self._is_named, strangers):
            earlier = sightings.earlier_runs(run.cluster, found)
            if not self.again or self.again in (row.pk for row in earlier):
                try:
                    self._adopt(run, found, seen, earlier)
                except Problem as problem:  # the others are still adopted
                    run.report(*problem.results)
        for model in [] if self.again else filter(self._is_named, ours):
            summary = f"{model} on {listed(model.nodes)} is already adopted."
            run.report(Result(CHECK, "info", tuple(model.nodes), summary, subject=model.recipe))
        if not run.results:
            summary = "No model runs here that Patchbay did not start."
            fix = "It looks for vLLM, SGLang, llama.cpp, TensorRT-LLM and DGPP."
            run.report(Result(CHECK, "info", (), summary, fix))

    def _require_known_names(self, models: list[Found | Deployment]) -> None:
        names = dict.fromkeys(map(str, models))
        unknown = [name for name in self.models if name.lower() not in map(str.lower, names)]
        if unknown:
            summary = f"No model named “{listed(unknown)[:200]}” was found."
            fix = f"Choose from {listed(names)}." if names else "It may have ended just now."
            raise Problem(f"{CHECK}.name", summary, fix)

    def _adopt(
        self, run: Run[AdoptOutput], found: Found, seen: list[Seen], earlier: list[Deployment]
    ) -> None:
        obstacles = [*filter(None, [findings.why_not_now(found)]), *self._reservations(run, found)]
        if obstacles:
            run.report(*obstacles)
            return
        given = run.secrets.get(KEY, "")
        way = adopting.access_to(run, found, seen, given, *(row.api_key for row in earlier[:1]))
        if way is None:
            status: Status = "warn" if self.dry_run and not given else "fail"
            run.report(findings.needs_key(found, bool(given), status))
            return
        row: Json = {"name": found.name, "model": found.model, "endpoint": way.endpoint}
        where = f"on {listed(found.nodes)}, at {way.endpoint}"
        summary = f"{described(found)} runs {where}, and can be adopted."
        if not self.dry_run:
            step = f"Ask {found}"
            names = run.each(step, lambda _: adopting.prove(run, found, way), found.nodes[:1])
            deployment = adopting.record(run, found, way, names[found.head.node])
            if deployment is None:
                run.report(finding(found, "model", "info", f"{found} is already adopted."))
                return
            row |= {"model": deployment.model, "deployment": deployment.pk}
            summary = f"Adopted {described(found)} {where}. The gateway now offers it as {found}."
        row |= {"nodes": found.nodes, "started_by": found.head.launcher, "open": bool(way.exposure)}
        run.output.adopted = [*run.output.adopted, row]
        run.report(finding(found, "model", "pass", summary), *findings.caveats(found, way.exposure))

    def _reservations(self, run: Run, found: Found) -> list[Result]:
        if self.dry_run or run.job.started_by is None:
            return []
        blocking = claims.against_running_job(run.job, found.nodes, run.job.started_by)
        return [claim.result for claim in blocking if claim.result.check == "node.reserved"]
