"""The Security page: how secrets are kept and how the panel is reached, for its admins."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from cluster import home, vault
from tasks.nodes import panel_key
from tasks.panel import rotation
from web.core.views import action, go, page
from web.panel import limits


@page
def index(request: HttpRequest) -> HttpResponse:
    context = {
        "counts": rotation.count_secrets(request.user),
        "ssh_key": panel_key.state(request.user),
        "key_file": home.folder() / vault.KEY_FILE,
        "nodes": panel_key.all_nodes(),
        "public_url": settings.PUBLIC_URL,
        "proxies": settings.TRUSTED_PROXIES,
        "limits": limits.table(),
    }
    return render(request, "panel/security/index.html", context)


@action
def rotate(request: HttpRequest) -> HttpResponse:
    rotation.rotate(request.user)
    message = "The key is rotated. Make a new backup: earlier ones hold the old key."
    return go(request, "security", say=message)


@action
def rotate_ssh_key(request: HttpRequest) -> HttpResponse:
    panel_key.rotate(request.user)
    message = "The panel has a new SSH key. Make a new backup: earlier ones lack it."
    return go(request, "security", say=message)
