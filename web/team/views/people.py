"""The people of the panel and of each cluster, and their invitations."""

from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django_htmx.http import trigger_client_event

from cluster import access
from cluster.models.nodes import Cluster
from cluster.results import Problem
from cluster.text import listed
from web.core.views import action, cluster_named, cluster_page, go, page, person, stay
from web.monitoring.cluster_status import ClusterStatus
from web.team import accounts, invitations, links, passwords, roles, status_links


@page
def index(request: HttpRequest) -> HttpResponse:
    user = person(request)
    context = {
        "people": roles.visible_to(user),
        "invitations": invitations.visible_to(user),
        "administered": access.clusters_of(user, "admin"),
    }
    return render(request, "team/people/index.html", context)


@page
def of_cluster(request: HttpRequest, name: str) -> HttpResponse:
    user, cluster = person(request), cluster_named(request, name)
    context = {
        "members": roles.members(cluster),
        "panel_admins": accounts.people()
        .filter(is_superuser=True, is_active=True)
        .order_by("username"),
        "roles": access.ROLES,
    }
    if access.may(user, "admin", cluster):
        context |= {
            "others": roles.visible_to(user)
            .filter(is_active=True, is_superuser=False)
            .exclude(memberships__cluster=cluster),
            "invitations": invitations.visible_to(user).filter(clusters=cluster),
            "status_links": status_links.of_cluster(user, cluster),
        }
    return cluster_page(request, "team/people/cluster.html", ClusterStatus(cluster), **context)


@action
def set_role(request: HttpRequest, name: str) -> HttpResponse:
    user, role = person(request), request.POST.get("role", "")
    cluster, wanted = cluster_named(request, name), None if role == "none" else role
    username = request.POST.get("username", "")
    is_own = accounts.named(username) == user and not access.may(user, "admin")
    if is_own and role != "admin" and "step_down" not in request.POST:
        access.require(user, "admin", cluster)
        summary = "This would take your own admin role away, and you could not give it back."
        raise Problem(
            "account.self", summary, "If you mean that, choose Step down beside your name."
        )
    roles.set_role(user, cluster, username, wanted)
    if is_own and wanted is None:
        return go(request, "clusters", say=f"You have left {name}.")
    return stay(request, "cluster-people", name)


@action
def invite(request: HttpRequest) -> HttpResponse:
    access.require(person(request), "admin")
    return _invite(
        request, [cluster_named(request, name) for name in request.POST.getlist("clusters")]
    )


@action
def invite_to_cluster(request: HttpRequest, name: str) -> HttpResponse:
    return _invite(request, [cluster_named(request, name)])


@action
def revoke_invitation(request: HttpRequest, pk: int) -> HttpResponse:
    invitations.revoke(
        person(request), get_object_or_404(invitations.visible_to(person(request)), pk=pk)
    )
    return stay(request, "people")


@action
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    access.require(person(request), "admin")
    changes = {
        key: request.POST[key] == "true" for key in ("admin", "active") if key in request.POST
    }
    roles.edit(person(request), get_object_or_404(accounts.people(), pk=pk), **changes)
    return stay(request, "people")


@action
def offer_reset(request: HttpRequest, pk: int) -> HttpResponse:
    access.require(person(request), "admin")
    secret = passwords.offer_reset(person(request), get_object_or_404(accounts.people(), pk=pk))
    return shown_once(
        request, links.absolute(request, "reset", secret), "It works once, within a day."
    )


@action
def revoke_access(request: HttpRequest, pk: int) -> HttpResponse:
    access.require(person(request), "admin")
    whose = get_object_or_404(accounts.people(), pk=pk)
    link = links.absolute(request, "reset", passwords.revoke_access(person(request), whose))
    return shown_once(
        request,
        link,
        f"{whose} is locked out until they use it to choose a password, within a day.",
    )


def shown_once(request: HttpRequest, text: str, terms: str) -> HttpResponse:
    """Only its hash is stored, so this answer is the one place where it shows."""
    context = {"link": text, "terms": terms, "is_local": links.is_local(text)}
    return trigger_client_event(render(request, "team/people/link.html", context), "stored")


def _invite(request: HttpRequest, clusters: Sequence[Cluster]) -> HttpResponse:
    role = request.POST.get("role", "operator")
    made, secret = invitations.create(
        person(request), role == "panel", role, clusters, request.POST.get("note", "")
    )
    if made.admin:
        gives = "It makes an admin of the whole panel."
    elif clusters:
        gives = f"It makes them {made.role} of {listed(clusters)}."
    else:
        gives = "No cluster was ticked, so it gives an account with no role."
    terms = f"It works once, within {invitations.LIFE.days} days. {gives}"
    return shown_once(request, links.absolute(request, "join", secret), terms)
