"""What all views share: the decorators for pages and forms, and the ways to answer a form."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from cluster import access
from cluster.models.nodes import Cluster
from cluster.panel_faults import PanelFault
from cluster.results import Problem
from tasks.busy import Busy
from tasks.edits import Conflict
from tasks.jobs.claims import Claimed
from tasks.monitoring.status.cluster_status import ClusterStatus
from web.core import double_submit
from web.core.middleware import is_htmx
from web.core.paging import page_of

Context = dict[str, Any]
View = Callable[..., HttpResponseBase]
Action = Callable[..., HttpResponse]


def page(view: View) -> View:
    """Decorate a view that only reads. A `Problem` that it raises is shown as a refusal."""

    @wraps(view)
    def show(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except access.Forbidden as refusal:
            raise PermissionDenied(refusal.result.with_fix) from None
        except Http404:
            if not is_htmx(request):
                raise
            # An open page asked for what has been deleted since, which is no error.
            return HttpResponse(status=204)
        except PanelFault:
            raise  # it has an error page that needs no database
        except Problem as problem:
            return refuse(request, problem, 400)

    return require_safe(show)


def cluster_page(template: str) -> Callable[[Callable[..., Context]], View]:
    """Decorate a page of a cluster. The view gets a `ClusterStatus`, and returns the context."""

    def decorate(view: Callable[..., Context]) -> View:
        @wraps(view)
        def show(request: HttpRequest, name: str, **arguments: Any) -> HttpResponse:
            status = ClusterStatus(cluster_named(request, name), request.user)
            return render_cluster(request, template, status, view(request, status, **arguments))

        return page(show)

    return decorate


def plain_cluster_page(template: str) -> View:
    """Return a view for a template that needs only `cluster` and `cluster_status`."""
    return cluster_page(template)(lambda request, status: {})


def render_cluster(
    request: HttpRequest, template: str, status: ClusterStatus, context: Context
) -> HttpResponse:
    return render(
        request, template, {"cluster": status.cluster, "cluster_status": status} | context
    )


def action(view: Action) -> Action:
    """Decorate a view that takes a form. A refusal goes back into it. A double click acts once."""

    @wraps(view)
    def act(request: HttpRequest, **arguments: Any) -> HttpResponse:
        try:
            return double_submit.once(request, lambda: view(request, **arguments))
        except PanelFault as fault:
            return refuse(request, fault, fault.http_status)
        except Problem as problem:
            return refuse(request, problem, 403 if isinstance(problem, access.Forbidden) else 200)

    return require_POST(act)


def cluster_action(view: Action) -> Action:
    """Decorate an `action` under a cluster's address. The view gets the cluster."""

    @wraps(view)
    def act(request: HttpRequest, name: str, **arguments: Any) -> HttpResponse:
        return view(request, cluster_named(request, name), **arguments)

    return action(act)


def refuse(request: HttpRequest, problem: Problem, status: int) -> HttpResponse:
    template = "core/refusal.html" if is_htmx(request) else "core/refused.html"
    context = {
        "results": problem.results,
        "job": problem.job if isinstance(problem, Busy) else None,
        "conflict": problem if isinstance(problem, Conflict) else None,
        "may_override": isinstance(problem, Claimed) and problem.may_override,
    }
    return render(request, template, context, status=status)


def go(
    request: HttpRequest, route: str, *args: object, say: str = "", query: Context | None = None
) -> HttpResponse:
    """Send the browser to another page, which shows `say` as a message."""
    if say:
        messages.success(request, say)
    url = reverse(route, args=args, query=query)
    return HttpResponseClientRedirect(url) if is_htmx(request) else redirect(url)


def stay(request: HttpRequest, route: str, *args: object) -> HttpResponse:
    """Refresh the open page. The route is for a browser that has left it."""
    if is_htmx(request):
        return trigger_client_event(HttpResponse(status=204), "stored")
    return go(request, route, *args)


def cluster_named(request: HttpRequest, name: str) -> Cluster:
    """Return the cluster, or answer 404 if the user may not see it."""
    cluster = get_object_or_404(Cluster, name=name)
    access.require(request.user, "viewer", cluster)
    return cluster


def paged(request: HttpRequest, rows: QuerySet[Any]) -> Page[Any]:
    return page_of(rows, request.GET.get("page", ""))
