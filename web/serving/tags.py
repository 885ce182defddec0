"""Template tags for a cluster's models: what it can run, and how to use one that runs."""

from typing import Any

from django import template

from cluster.models.jobs import Job
from cluster.models.serving import Deployment
from cluster.recipes.recipe import Recipe
from cluster.serving.engines import engine_of
from cluster.serving.fit import groups
from cluster.serving.snippets import snippets
from tasks.serving import fit, overview

register = template.Library()
register.filter("own_chats", overview.own_chats)


@register.filter
def engine_name(recipe: Recipe | str | None) -> str:
    """Return the name of a recipe's engine, or nothing for a recipe that could not be read."""
    return engine_of(recipe).name if isinstance(recipe, Recipe) else ""


@register.inclusion_tag("recipes/catalogue/list.html", takes_context=True)
def recipe_list(context: template.Context) -> dict[str, Any]:
    status = context["cluster_status"]
    rows = fit.rows(status.cluster)
    return {
        "cluster": status.cluster,
        "user": context["user"],
        "busy": any(job.exclusive for job in status.active),
        "splits": [(groups.described(split), split) for split in groups.splits(status.wiring)],
        "stored": [row for row in rows if row.stored],
        "offered": [row for row in rows if not row.stored and row.fit.state != "no"],
        "unfit": [row for row in rows if not row.stored and row.fit.state == "no"],
    }


@register.filter("snippets")
def client_snippets(deployment: Deployment) -> list[tuple[str, str]]:
    health = getattr(deployment, "health", None)
    model = (health and health.served_as) or deployment.model
    return list(snippets(deployment.endpoint, model, deployment.may_need_key).items())


@register.simple_tag(takes_context=True)
def launched_by(context: template.Context, job: Job | None) -> Deployment | None:
    """Return the model that this job launched, if it is ready."""
    running: list[Deployment] = context["cluster_status"].running
    ready = (model for model in running if model.state == Deployment.State.READY)
    return next((model for model in ready if job and model.job_id == job.pk), None)
