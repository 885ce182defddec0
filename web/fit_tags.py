"""The list of what a cluster can run, for any page of that cluster."""

from typing import Any

from django import template

from cluster.serving.fit import groups
from tasks import fit

register = template.Library()


@register.inclusion_tag("catalogue/list.html", takes_context=True)
def recipe_list(context: template.Context) -> dict[str, Any]:
    standing = context["standing"]
    rows = fit.rows(standing.cluster)
    return {
        "cluster": standing.cluster,
        "user": context["user"],
        "busy": any(job.exclusive for job in standing.active),
        "splits": [(groups.described(split), split) for split in groups.splits(standing.wiring)],
        "stored": [row for row in rows if row.stored],
        "offered": [row for row in rows if not row.stored and row.fit.state != "no"],
        "unfit": [row for row in rows if not row.stored and row.fit.state == "no"],
    }
