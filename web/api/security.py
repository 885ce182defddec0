"""The key that stored secrets are encrypted under, and the panel's limits."""

from dataclasses import asdict

from django.http import HttpRequest
from ninja import Router

from tasks import rotation
from web.api import limits
from web.api.shapes import Json

router = Router(tags=["security"])


@router.get("/vault")
def get_vault(request: HttpRequest) -> Json:
    """How many secrets are stored, and whether each opens. Never a secret or a key."""
    return rotation.census(request.user).to_json()


@router.post("/vault/rotate")
def rotate_key(request: HttpRequest) -> Json:
    """Encrypts every stored secret under a new key. Jobs may be running."""
    return rotation.rotate(request.user).to_json()


@router.get("/limits")
def list_limits(request: HttpRequest) -> Json:
    """What the panel accepts, and what happens beyond it."""
    return {"limits": [asdict(limit) for limit in limits.table()]}
