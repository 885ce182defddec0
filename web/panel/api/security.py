"""The key that stored secrets are encrypted under, and the panel's SSH key, health and limits."""

from dataclasses import asdict

from django.http import HttpRequest
from ninja import Router

from cluster import access
from tasks.health import monitor
from tasks.nodes import panel_key
from tasks.panel import rotation
from web.core.api import answers
from web.core.api.shapes import Json
from web.panel import limits

router = Router(tags=["security"])


@router.get("/vault")
def get_vault(request: HttpRequest) -> Json:
    """How many secrets are stored, and whether each opens. Never a secret or a key."""
    return rotation.census(request.user).to_json()


@router.post("/vault/rotate")
def rotate_key(request: HttpRequest) -> Json:
    """Encrypts every stored secret under a new key. Jobs may be running."""
    return rotation.rotate(request.user).to_json()


@router.get("/ssh-key")
def get_ssh_key(request: HttpRequest) -> Json:
    """The fingerprint of the panel's SSH key, and the nodes that may still accept an earlier one."""
    return panel_key.state(request.user).to_json()


@router.post("/ssh-key/rotate")
def rotate_ssh_key(request: HttpRequest) -> Json:
    """Makes a new SSH key. `jobs` install it, one for each cluster that is not busy; the watcher does the rest."""
    return panel_key.rotate(request.user).to_json()


@router.get("/health", response=answers.list_of("results", answers.Finding, paged=False))
def get_health(request: HttpRequest) -> Json:
    """What is wrong with the panel's own disk, database or keys. Empty if all is well."""
    access.require(request.user, "viewer")
    finding = monitor.finding()
    return {"results": [finding.to_json()] if finding else []}


@router.get("/limits")
def list_limits(request: HttpRequest) -> Json:
    """What the panel accepts, and what happens beyond it."""
    return {"limits": [asdict(limit) for limit in limits.table()]}
