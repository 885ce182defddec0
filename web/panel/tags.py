"""The tag that shows a fault of the panel itself on every page."""

from django import template

from cluster.results import Result
from tasks.health import monitor

register = template.Library()


@register.inclusion_tag("panel/health.html")
def panel_health() -> dict[str, Result | None]:
    return {"finding": monitor.finding()}
