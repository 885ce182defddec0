"""The People pages of the panel and of each cluster: roles, invitations and password resets."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from cluster import access
from cluster.models.nodes import Cluster
from cluster.results import Problem
from cluster.text import listed
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.team.people import accounts, invitations, passwords, roles, status_links
from web.core.forms import fields
from web.core.views import (
    Context,
    action,
    cluster_action,
    cluster_named,
    cluster_page,
    go,
    page,
    stay,
)
from web.team import links
from web.team.links import shown_once


@page
def index(request: HttpRequest) -> HttpResponse:
    user = request.user
    context = {
        "people": roles.visible_to(user),
        "invitations": invitations.visible_to(user),
        "administered": access.clusters_of(user, "admin"),
    }
    return render(request, "team/people/index.html", context)


@cluster_page("team/people/cluster.html")
def of_cluster(request: HttpRequest, status: ClusterStatus) -> Context:
    user, cluster = request.user, status.cluster
    context: Context = {
        "members": roles.members(cluster),
        "panel_admins": accounts.panel_admins(),
        "roles": access.ROLES,
    }
    if access.may(user, "admin", cluster):
        context["others"] = roles.without_role(user, cluster)
        context["invitations"] = invitations.of_cluster(user, cluster)
        context["status_links"] = status_links.of_cluster(user, cluster)
    return context


@cluster_action
def set_role(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    username, role = fields(request, "username", "role")
    wanted = None if role == "none" else role
    steps_down = roles.is_stepping_down(request.user, cluster, username, wanted)
    if steps_down and "step_down" not in request.POST:
        summary = "This would take your own admin role away, and you could not give it back."
        fix = "If you mean that, choose Step down beside your name."
        raise Problem("account.self", summary, fix)
    roles.set_role(request.user, cluster, username, wanted)
    if steps_down and wanted is None:
        return go(request, "clusters", say=f"You have left {cluster}.")
    return stay(request, "cluster-people", cluster)


@action
def invite(request: HttpRequest) -> HttpResponse:
    access.require(request.user, "admin")
    return _invite(
        request, [cluster_named(request, name) for name in request.POST.getlist("clusters")]
    )


@cluster_action
def invite_to_cluster(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    return _invite(request, [cluster])


@action
def revoke_invitation(request: HttpRequest, pk: int) -> HttpResponse:
    invitation = get_object_or_404(invitations.visible_to(request.user), pk=pk)
    invitations.revoke(request.user, invitation)
    return stay(request, "people")


@action
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    form = request.POST
    changes = {key: form[key] == "true" for key in ("admin", "active") if key in form}
    roles.edit(request.user, _account(request, pk), **changes)
    return stay(request, "people")


@action
def offer_reset(request: HttpRequest, pk: int) -> HttpResponse:
    secret = passwords.offer_reset(request.user, _account(request, pk))
    link = links.absolute(request, "reset", secret)
    return shown_once(request, link, "It works once, within a day.")


@action
def revoke_access(request: HttpRequest, pk: int) -> HttpResponse:
    account = _account(request, pk)
    link = links.absolute(request, "reset", passwords.revoke_access(request.user, account))
    terms = f"{account} is locked out until they use it to choose a password, within a day."
    return shown_once(request, link, terms)


def _account(request: HttpRequest, pk: int) -> User:
    access.require(request.user, "admin")
    return get_object_or_404(accounts.people(), pk=pk)


def _invite(request: HttpRequest, clusters: Sequence[Cluster]) -> HttpResponse:
    role = request.POST.get("role", "operator")
    made, secret = invitations.create(
        request.user, role == "panel", role, clusters, request.POST.get("note", "")
    )
    if made.admin:
        gives = "It makes an admin of the whole panel."
    elif clusters:
        gives = f"It makes them {made.role} of {listed(clusters)}."
    else:
        gives = "No cluster was ticked, so it gives an account with no role."
    terms = f"It works once, within {invitations.LIFE.days} days. {gives}"
    return shown_once(request, links.absolute(request, "join", secret), terms)
