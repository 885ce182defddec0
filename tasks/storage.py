"""The models in a cluster's caches, as they were last seen."""

import re
from collections.abc import Iterable
from typing import Any

from cluster.models import Cluster, Deployment, Job
from cluster.models.serving import LIVE
from cluster.serving.transfers import amount

KINDS = ("list_models", "delete_model")


def users_of(model: str, nodes: Iterable[str], deployments: Iterable[Deployment]) -> list[Deployment]:
    """A drafter, or a model given by its path in the cache, shows in a rank's command or in what its launch brought."""
    names = "|".join(map(re.escape, (model, f"models--{model.replace('/', '--')}")))
    named, wanted = re.compile(rf"(?<![\w.-])({names})(?![\w.-])"), set(nodes)

    def words(one: Deployment) -> str:
        brought = one.job.output.get("models", ()) if one.job else ()
        return " ".join([one.model, *brought, *(word for rank in one.ranks for word in rank["argv"])])

    return [one for one in deployments if wanted & set(one.nodes) and named.search(words(one))]


def last_listing(cluster: Cluster) -> Job | None:
    return cluster.last_job(*KINDS, output__has_key="free")


def cached(cluster: Cluster, listing: Job | None) -> list[dict[str, Any]]:
    live = list(cluster.deployments.filter(state__in=LIVE).select_related("job"))
    return [
        row
        | {"size": amount(row["bytes"]), "used_by": [one.recipe for one in users_of(row["model"], [row["node"]], live)]}
        for row in (listing.output["cached"] if listing else ())
    ]
