"""The API for the panel itself: its encryption key, SSH key, health and limits."""

from dataclasses import asdict

from django.http import HttpRequest
from ninja import Router

from cluster import access
from tasks.health import monitor
from tasks.nodes import panel_key
from tasks.panel import rotation
from web.core.api.schemas import Finding, Json, list_of
from web.panel import limits

router = Router(tags=["panel"])


@router.get("/vault")
def get_vault(request: HttpRequest) -> Json:
    """Say how many secrets are stored, and whether each can be decrypted."""
    return asdict(rotation.count_secrets(request.user))


@router.post("/vault/rotate")
def rotate_key(request: HttpRequest) -> Json:
    """Encrypt every stored secret under a new key. Jobs may be running."""
    return asdict(rotation.rotate(request.user))


@router.get("/ssh-key")
def get_ssh_key(request: HttpRequest) -> Json:
    """Get the SSH key's fingerprint, and the nodes that may still accept an earlier key."""
    return panel_key.state(request.user).to_json()


@router.post("/ssh-key/rotate")
def rotate_ssh_key(request: HttpRequest) -> Json:
    """Make a new SSH key. `jobs` install it. A busy cluster gets it from the watcher later."""
    return panel_key.rotate(request.user).to_json()


@router.get("/health", response=list_of("results", Finding, paged=False))
def get_health(request: HttpRequest) -> Json:
    """List what is wrong with the panel's own disk, database or keys."""
    access.require(request.user, "viewer")
    finding = monitor.finding()
    return {"results": [finding.to_json()] if finding else []}


@router.get("/limits")
def list_limits(request: HttpRequest) -> Json:
    """List what the panel accepts, and what happens beyond it."""
    return {"limits": [asdict(limit) for limit in limits.table()]}
