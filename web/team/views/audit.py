"""The pages of the audit log, and its download."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from cluster.export import FORMATS
from cluster.models.nodes import Cluster
from cluster.results import Problem
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.team import audit_search
from tasks.team.audit_search import Search
from tasks.team.audit_words import ACTIONS
from web.core.downloads import streamed
from web.core.forms import whole_number
from web.core.paging import PAGE_SIZE
from web.core.views import Context, cluster_named, cluster_page, page


@page
def index(request: HttpRequest) -> HttpResponse:
    return render(request, "team/sharing/audit.html", _entries(request, None))


@cluster_page("team/sharing/audit_of_cluster.html")
def of_cluster(request: HttpRequest, status: ClusterStatus) -> Context:
    return _entries(request, status.cluster)


def _entries(request: HttpRequest, cluster: Cluster | None) -> Context:
    """Return the entries before a given one, so that a page neither counts the log nor shifts."""
    search = Search.model_validate(request.GET.dict())
    form = {"search": search, "actions": _action_choices(search.action)}
    before = whole_number(request.GET.get("before", ""), max_digits=18)
    try:
        entries = audit_search.find(request.user, search, cluster, before)
    except Problem as problem:
        return form | {"results": problem.results}
    rows = list(entries[: PAGE_SIZE + 1])
    older = rows[-2].pk if len(rows) > PAGE_SIZE else None
    return form | {"entries": rows[:PAGE_SIZE], "older": older}


def _action_choices(chosen: str) -> list[tuple[str, str]]:
    """Return each action with its words. An address may also name a group, such as `node`."""
    choices = sorted(ACTIONS.items(), key=lambda choice: choice[1])
    if chosen and chosen not in ACTIONS:
        choices.insert(0, (chosen, f"All about: {chosen}"))
    return choices


@page
def export(request: HttpRequest, name: str = "") -> HttpResponseBase:
    cluster = cluster_named(request, name) if name else None
    format = request.GET.get("format", "csv")
    entries = audit_search.find(request.user, Search.model_validate(request.GET.dict()), cluster)
    pieces = audit_search.export(entries, format)
    return streamed(f"{name or 'patchbay'}-audit.{format}", FORMATS[format], pieces)
