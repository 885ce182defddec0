"""What the views share: how a page is shown, and how a form is answered."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from cluster import access
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.panel_faults import PanelFault
from cluster.results import Problem, results_of
from tasks.busy import Busy
from tasks.edits import Conflict
from tasks.jobs import dispatch
from tasks.jobs.claims import Claimed
from tasks.jobs.kind import AnyKind
from web.core import forms, repeats
from web.core.paging import page_of
from web.monitoring.cluster_status import ClusterStatus

P = ParamSpec("P")
View = Callable[Concatenate[HttpRequest, P], HttpResponse]


def page(view: View[P]) -> View[P]:
    """Only reads."""

    @wraps(view)
    def show(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
        try:
            return view(request, *args, **kwargs)
        except access.Forbidden as refusal:
            raise PermissionDenied(f"{refusal} {refusal.result.fix}") from None
        except Http404:
            if not _in_place(request):
                raise
            return HttpResponse(
                status=204
            )  # an open page asked after what has been deleted since: no error

    return require_safe(show)


def action(view: View[P]) -> View[P]:
    """Takes a POST. A refusal goes back into the form that sent it, and a double click acts once."""

    @wraps(view)
    def act(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
        try:
            return repeats.once(request, lambda: view(request, *args, **kwargs))
        except PanelFault as fault:
            return refuse(request, fault, fault.http_status)
        except Problem as problem:
            return refuse(request, problem, 403 if isinstance(problem, access.Forbidden) else 200)

    return require_POST(act)


def refuse(request: HttpRequest, problem: Problem, status: int) -> HttpResponse:
    template = "core/refusal.html" if _in_place(request) else "core/refused.html"
    context = {
        "results": results_of(problem),
        "job": problem.job if isinstance(problem, Busy) else None,
        "conflict": problem if isinstance(problem, Conflict) else None,
        "may_override": isinstance(problem, Claimed) and problem.may_override,
    }
    return render(request, template, context, status=status)


def go(request: HttpRequest, route: str, *args: object, say: str = "") -> HttpResponse:
    if say:
        messages.success(request, say)
    return go_to(request, reverse(route, args=args))


def go_to(request: HttpRequest, url: str) -> HttpResponse:
    return HttpResponseClientRedirect(url) if _in_place(request) else redirect(url)


def stay(request: HttpRequest, route: str, *args: object) -> HttpResponse:
    """Refreshes the open page. The route is for a browser that has left it."""
    if _in_place(request):
        return trigger_client_event(HttpResponse(status=204), "stored")
    return go(request, route, *args)


def based_on(request: HttpRequest) -> str | None:
    """The version that a form was opened with, or the one that its sender has since seen and chosen to replace."""
    return request.POST.get("replaces") or request.POST.get("based_on") or None


def override(request: HttpRequest) -> str:
    """An admin's reason for going ahead on nodes that others hold."""
    return request.POST.get("override", "")


def start_job(request: HttpRequest, cluster: Cluster, params: AnyKind) -> Job:
    """With what a refusal may have asked the form for: a password, or an admin's reason to override."""
    return dispatch.start(
        person(request), cluster, params, forms.job_secrets(request.POST), override(request)
    )


def person(request: HttpRequest) -> User:
    return cast(User, request.user)  # the middleware has turned strangers away


def cluster_named(request: HttpRequest, name: str) -> Cluster:
    cluster = get_object_or_404(Cluster, name=name)
    access.require(person(request), "viewer", cluster)
    return cluster


def cluster_page(
    request: HttpRequest, template: str, cluster_status: ClusterStatus, **context: Any
) -> HttpResponse:
    return render(
        request,
        template,
        {"cluster": cluster_status.cluster, "cluster_status": cluster_status, **context},
    )


def paged(request: HttpRequest, rows: QuerySet[Any]) -> Page[Any]:
    return page_of(rows, request.GET.get("page", ""))


def _in_place(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers
