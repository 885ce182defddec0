"""Tags that show a list of findings."""

import zlib
from collections.abc import Iterable
from typing import Any

from django import template
from django.utils.safestring import SafeString

from cluster.results import Result
from web.core.tags import status
from web.validation.findings import arrange

register = template.Library()


@register.filter
def place_in(result: Result, name: str) -> str:
    """Return an id for a finding's form. It outlasts a revalidation, and so does what was typed."""
    return f"{name}-{zlib.crc32(f'{result.key} {result.repair}'.encode()):x}"


@register.simple_tag
def finding_status(result: Result) -> SafeString:
    """Show a finding's status. A cancellation is stored as `unknown`, since it proves nothing."""
    return status("cancelled" if result.check == "job.cancelled" else result.status)


@register.inclusion_tag("validation/findings.html", takes_context=True)
def findings(
    context: template.Context, results: Iterable[Result], name: str, problems_only: bool = False
) -> dict[str, Any]:
    """Show the results. On a cluster's pages, a finding also offers its repair."""
    passed_on = {key: context.get(key) for key in ("cluster_status", "user", "cluster")}
    return {
        "findings": arrange(results),
        "name": str(name),
        "problems_only": problems_only,
        **passed_on,
    }
