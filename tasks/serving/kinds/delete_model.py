"""The `delete_model` job: deletes a model from the nodes' caches, unless something needs it."""

from contextlib import suppress
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from pydantic import Field

from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE
from cluster.nodes.facts.raw import Request
from cluster.results import Problem, Result
from cluster.serving import weights
from cluster.serving.launch.model_access import VIEWS
from cluster.text import listed
from tasks.jobs import claims
from tasks.jobs.claims import Claim
from tasks.jobs.kind import JobKind
from tasks.jobs.registry import register
from tasks.jobs.run import Run, raise_any
from tasks.remote.node import Remote
from tasks.serving import deployments, storage
from tasks.serving.artifacts import store_client
from tasks.serving.kinds.list_models import ListModels
from tasks.serving.storage import ListingOutput


@register("delete_model")
class DeleteModel(JobKind[ListingOutput]):
    """Deletes a model from the nodes' caches, unless a deployment or a job needs it."""

    label = "Delete a cached model"
    changes_cluster = True  # no launch may count on the model meanwhile
    frees_space = True
    minutes = 15

    model: str
    nodes: list[str] = Field([], description="All, if none is named.")

    @property
    def title(self) -> str:
        return f"Delete {self.model[:100]}"

    def blocking_claims(self, cluster: Cluster, user: User | None) -> list[Claim]:
        return claims.reserved(cluster, self.held_nodes(cluster, user), user)

    def run(self, run: Run[ListingOutput]) -> None:
        model = self.model.strip()
        nodes = run.node_names(self.nodes)
        if not weights.is_repository(model):
            summary = f"“{model[:100]}” is not a model's name."
            raise Problem("storage.model", summary, "Write it as OWNER/NAME.")
        deployments.reconcile(run)
        jobs = storage.needing(model, storage.fetching(run.cluster))
        if jobs:
            summary = f"{model} is being downloaded by “{jobs[0].title}” (job {jobs[0].pk})."
            raise Problem("storage.in_use", summary, "Wait for that job to end, or cancel it.")
        users = storage.users_of(model, nodes, storage.holders(run.cluster))
        if users:
            is_live = any(deployment.state in LIVE for deployment in users)
            use = "in use by" if is_live else "needed for the restart of"
            summary = f"{model} is {use} {listed(users)}."
            raise Problem("storage.in_use", summary, "Stop that first.")

        def delete(remote: Remote) -> Any:
            raw = remote.gather(Request())
            places: dict[str, Any] = {
                "folder": weights.folder_on(raw, model),
                "views": f"{raw.login['home']}/{VIEWS}",
            }
            ask = partial(store_client.ask, remote, f"delete {model}", "local_cache.delete")
            with suppress(store_client.StoreFailure):  # a container may have downloaded it as root
                return ask(timeout=600, **places)
            return ask(root=True, timeout=600, **places)

        held, failed = run.attempt("Delete", delete, nodes)
        ListModels().run(run)
        deleted = tuple(node for node in held if held[node])
        if deleted:
            summary = f"{model} is deleted from {listed(deleted)}."
            run.report(Result("storage.delete", "pass", deleted, summary))
        raise_any(failed.values())
        if not deleted:
            summary = f"{model} is not cached on {listed(nodes)}."
            raise Problem("storage.model", summary, "Check its name on the Storage page.")
