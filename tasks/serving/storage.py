"""The models in a cluster's caches, as they were last seen."""

import re
from collections.abc import Iterable
from typing import Any

from django.db.models import Q

from cluster.models.jobs import Job, last_job, under_way
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment
from cluster.serving.artifacts.transfers import amount
from tasks.jobs import turns
from tasks.jobs.output import JobOutput, Json

KINDS = ("list_models", "delete_model")


class TransferOutput(JobOutput):
    models: list[str] = []  # those that the job needs
    bringing: str = ""  # the model or image that it is downloading or copying now


class ListingOutput(JobOutput):
    cached: list[Json] = []
    free: dict[str, int] = {}  # bytes, by node


def users_of(
    model: str, nodes: Iterable[str], deployments: Iterable[Deployment]
) -> list[Deployment]:
    """A drafter, or a model given by its path in the cache, shows in a rank's command or in what its launch brought."""
    names = "|".join(map(re.escape, (model, f"models--{model.replace('/', '--')}")))
    named, wanted = re.compile(rf"(?<![\w.-])({names})(?![\w.-])"), set(nodes)

    def words(one: Deployment) -> str:
        brought = _models_of(one.job) if one.job else []
        ranks = (word for rank in one.ranks for word in (*rank["argv"], *rank.get("commits", ())))
        return " ".join([one.model, *brought, *ranks])

    return [one for one in deployments if wanted & set(one.nodes) and named.search(words(one))]


def last_listing(cluster: Cluster) -> Job | None:
    return last_job(cluster, *KINDS, output__has_key="free")


def holders(cluster: Cluster) -> list[Deployment]:
    """Returns the deployments that need their weights: those that run, and those that may be restarted."""
    owed = Q(health__restart_at__isnull=False) | Q(health__settled=False)
    return list(cluster.deployments.filter(Q(state__in=LIVE) | owed).select_related("job"))


def fetching(cluster: Cluster) -> list[Job]:
    """Returns the downloads under way, those of launches included."""
    return [job for job in under_way([cluster]) if turns.is_downloading(job)]


def bringers_of(cluster: Cluster, model: str) -> list[Job]:
    return _bringing(model, fetching(cluster))


def _bringing(model: str, jobs: Iterable[Job]) -> list[Job]:
    return [job for job in jobs if model in _models_of(job)]


def _models_of(job: Job) -> list[str]:
    return TransferOutput.model_validate(job.output).models


def cached(cluster: Cluster, listing: Job | None) -> list[dict[str, Any]]:
    held, jobs = holders(cluster), fetching(cluster)
    return [
        row
        | {
            "size": amount(row["bytes"]),
            "used_by": list(
                dict.fromkeys(one.recipe for one in users_of(row["model"], [row["node"]], held))
            ),
            "brought_by": [job.pk for job in _bringing(row["model"], jobs)],
        }
        for row in (ListingOutput.model_validate(listing.output).cached if listing else ())
    ]
