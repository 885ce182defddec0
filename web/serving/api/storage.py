"""Cached models. The jobs `list_models`, `download` and `delete_model` read them again, add one and delete one."""

from django.http import HttpRequest
from ninja import Router

from tasks.serving import storage
from web.core.api import answers, lookup
from web.core.api.shapes import Json

router = Router(tags=["storage"])


@router.get("/clusters/{cluster}/storage", response=answers.Storage)
def get_storage(request: HttpRequest, cluster: str) -> Json:
    """As last read. `free` is each node's free disk in bytes."""
    found = lookup.cluster(request, cluster)
    listing = storage.last_listing(found)
    free, read_at = (listing.output["free"], listing.created_at) if listing else ({}, None)
    return {"cached": storage.cached(found, listing), "free": free, "read_at": read_at}
