"""How secrets are kept and how the panel is reached, for its admins."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path

from cluster import access, home, vault
from cluster.models.nodes import Node
from tasks.nodes import panel_key
from tasks.panel import rotation
from web.core.views import action, go, page, person
from web.panel import limits


@page
def index(request: HttpRequest) -> HttpResponse:
    census = rotation.census(person(request))
    nodes = Node.objects.filter(cluster__in=access.clusters_of(person(request))).select_related(
        "cluster"
    )
    context = {
        "census": census,
        "ssh_key": panel_key.state(person(request)),
        "key_file": home.folder() / vault.KEY_FILE,
        "nodes": nodes.order_by("cluster__name", "number"),
        "public_url": settings.PUBLIC_URL,
        "proxies": settings.TRUSTED_PROXIES,
        "limits": limits.table(),
    }
    return render(request, "panel/security/index.html", context)


@action
def rotate(request: HttpRequest) -> HttpResponse:
    rotation.rotate(person(request))
    return go(
        request,
        "security",
        say="The key is rotated. Make a new backup: earlier ones hold the old key.",
    )


@action
def rotate_ssh_key(request: HttpRequest) -> HttpResponse:
    panel_key.rotate(person(request))
    return go(
        request,
        "security",
        say="The panel has a new SSH key. Make a new backup: earlier ones lack it.",
    )


of_cluster: list[URLPattern] = []
of_panel = [
    path("security", index, name="security"),
    path("security/rotate", rotate, name="security-rotate"),
    path("security/rotate-ssh", rotate_ssh_key, name="security-rotate-ssh"),
]
