"""Deletes a model from the nodes' caches, unless a deployment needs it there or a job is bringing it."""

from contextlib import suppress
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
        model, nodes = self.model.strip(), run.node_names(self.nodes)
        if not weights.is_repository(model):
            raise Problem(
                "storage.model",
                f"“{model[:100]}” is not a model's name.",
                "Write it as OWNER/NAME.",
            )
        deployments.reconcile(run)
        jobs = storage.bringers_of(run.cluster, model)
        if jobs:
            summary = f"{model} is being brought by “{jobs[0].title}” (job {jobs[0].pk})."
            raise Problem("storage.in_use", summary, "Wait for that job to end, or cancel it.")
        users = storage.users_of(model, nodes, storage.holders(run.cluster))
        if users:
            waits = all(one.state not in LIVE for one in users)
            summary = f"{model} is {'needed for the restart of' if waits else 'in use by'} {listed(users)}."
            raise Problem("storage.in_use", summary, "Stop that first.")

        def delete(remote: Remote) -> bool:
            raw = remote.gather(Request())
            places: dict[str, Any] = {
                "folder": weights.folder_on(raw, model),
                "views": f"{raw.login['home']}/{VIEWS}",
            }
            with suppress(store_client.StoreFailure):  # a container may have downloaded it as root
                return bool(
                    store_client.ask(
                        remote, f"delete {model}", "local_cache.delete", timeout=600, **places
                    )
                )
            return bool(
                store_client.ask(
                    remote, f"delete {model}", "local_cache.delete", True, timeout=600, **places
                )
            )

        held, failed = run.attempt("Delete", delete, nodes)
        ListModels().run(run)
        deleted = tuple(node for node in held if held[node])
        if deleted:
            run.report(
                Result(
                    "storage.delete", "pass", deleted, f"{model} is deleted from {listed(deleted)}."
                )
            )
        raise_any(failed.values())
        if not deleted:
            raise Problem(
                "storage.model",
                f"{model} is not cached on {listed(nodes)}.",
                "Check its name in the list.",
            )
