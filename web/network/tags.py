"""Tags for the forms that preview a network plan again."""

from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from cluster.models.jobs import Job
from cluster.network.plan import Plan
from cluster.network.wiring import Wiring

register = template.Library()


def _hidden(fields: list[tuple[str, object]]) -> SafeString:
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', fields)


@register.simple_tag
def plan_fields(plan: Plan, wiring: Wiring) -> SafeString:
    """Return the hidden fields that ask for this plan's addresses on today's cables."""
    cabled = {half: address for half, address in plan.addresses.items() if half.end in wiring.ends}
    return _hidden(
        [
            ("source", "edited"),
            ("mtu", plan.mtu),
            *(("plan_node", node) for node in wiring.nodes),
            *((f"address:{half.end.key}:{half.side}", address) for half, address in cabled.items()),
        ]
    )


@register.simple_tag
def preview_fields(preview: Job, wiring: Wiring) -> SafeString:
    """Return the hidden fields that ask again for what a passed preview was asked for."""
    if preview.params.get("source") == "edited":
        return plan_fields(Plan.from_json(preview.output["plan"]), wiring)
    return _hidden([(name, preview.params.get(name, "")) for name in ("source", "within")])
