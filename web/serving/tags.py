"""Template tags for a recipe's engine, and for the list of what a cluster can run."""

from typing import Any

from django import template

from cluster.recipes.recipe import Recipe
from cluster.serving.engines import engine_of
from cluster.serving.fit import groups
from tasks.serving import fit

register = template.Library()


@register.filter
def engine_name(recipe: Recipe | str | None) -> str:
    """Return the name of a recipe's engine, or nothing for a recipe that could not be read."""
    return engine_of(recipe).name if isinstance(recipe, Recipe) else ""


@register.inclusion_tag("recipes/catalogue/list.html", takes_context=True)
def recipe_list(context: template.Context) -> dict[str, Any]:
    cluster_status = context["cluster_status"]
    rows = fit.rows(cluster_status.cluster)
    return {
        "cluster": cluster_status.cluster,
        "user": context["user"],
        "busy": any(job.exclusive for job in cluster_status.active),
        "splits": [
            (groups.described(split), split) for split in groups.splits(cluster_status.wiring)
        ],
        "stored": [row for row in rows if row.stored],
        "offered": [row for row in rows if not row.stored and row.fit.state != "no"],
        "unfit": [row for row in rows if not row.stored and row.fit.state == "no"],
    }
