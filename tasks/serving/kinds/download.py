"""Brings a recipe's image and weights to its nodes ahead of a launch. Whatever runs there goes on running."""

from django.contrib.auth.models import User
from pydantic import Field

from cluster.models.jobs import Job, under_way
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem, Problems, Result
from cluster.serving.artifacts.inventory import repositories, supplied
from cluster.serving.service.service import Service, resolve
from cluster.text import listed
from tasks.jobs import claims
from tasks.jobs.claims import Claim
from tasks.jobs.kind import JobKind
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.recipes import secrets
from tasks.serving import placement
from tasks.serving.artifacts import supply
from tasks.serving.kinds import list_models
from tasks.serving.kinds.launch import Launch
from tasks.serving.launch import selection
from tasks.serving.storage import TransferOutput


@register("download")
class Download(JobKind[TransferOutput]):
    """Brings a recipe's image and weights to its nodes, and starts nothing."""

    label = "Download ahead"
    needs_stable_links = True
    runs_long = True
    only_downloads = True
    minutes = 15  # the time that the files take is not counted

    recipe: str
    nodes: list[str] = Field([], description="If none is named, those that a launch would take.")

    @property
    def title(self) -> str:
        return f"Download {self.recipe[:130]}"

    def running_duplicate(self, cluster: Cluster) -> Job | None:
        downloads = under_way([cluster]).filter(kind=self.kind, cancel_requested=False)
        return next((job for job in downloads if job.params == self.model_dump(mode="json")), None)

    def blocking_claims(self, cluster: Cluster, user: User | None) -> list[Claim]:
        """Return only reservations, since a download is meant to run beside anybody's models."""
        nodes = Launch(recipe=self.recipe, nodes=self.nodes).held_nodes(cluster, user)
        return claims.reserved(cluster, nodes, user)

    def run(self, run: Run[TransferOutput]) -> None:
        service, nodes = _choose(run, self)
        for secret in service.secrets:
            run.recorder.hide(secret)
        run.output.models = [one.name for one in service.weights]
        run.save_output()
        try:
            with run.without_deadline():
                run.report(*_bring(run, service, nodes))
        finally:
            list_models.refresh(run, always=True)
        left = [one.name for one in repositories(service) if one not in supplied(service)]
        if left:
            summary = (
                f"{listed(left)} was not downloaded: the recipe has a cache of its own, or turns"
                " copying off."
            )
            run.report(
                Result(
                    "launch.model", "warn", tuple(nodes), summary, "Put it on the nodes by hand."
                )
            )


def _bring(run: Run[TransferOutput], service: Service, nodes: list[str]) -> list[Result]:
    """Returns how the nodes stand once all has arrived."""
    stock = supply.survey(run, service, nodes, "Look")
    for _ in range(supply.ROUNDS):
        findings = supply.findings(service, nodes, stock)
        failures = [need.refusal for need in stock.needs if need.refusal]
        failures = failures or [result for result in findings if result.status == "fail"]
        if failures:
            raise Problems(failures)
        if stock.is_complete:
            return findings
        for result in findings:
            run.log(result.summary)
        supply.bring(run, service, nodes, stock)
        stock = supply.survey(run, service, run.node_names(nodes), "", stock)
    raise supply.still_lacking(service, stock)


def _choose(run: Run, params: Download) -> tuple[Service, list[str]]:
    """Returns what a launch would serve, and where. Named nodes need not be a group that could run it."""
    stored = selection.approved(params.recipe)
    recipe, values, members = (
        read_recipe(stored.text),
        secrets.values_for(stored.text),
        run.node_names(params.nodes),
    )
    busy = {node for one in run.cluster.deployments.filter(state__in=LIVE) for node in one.nodes}
    try:
        chosen = placement.place(
            run.cluster,
            run.job.started_by,
            recipe,
            {},
            members if params.nodes else (),
            busy,
            values,
        )
    except Problem:
        if not params.nodes:
            raise
        return resolve(recipe, {}, values), members
    return chosen.service, members if params.nodes else list(chosen.group.nodes)
