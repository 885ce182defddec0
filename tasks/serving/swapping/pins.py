"""Pins and unpins a running model. No schedule, request or idle timer stops a pinned one."""

from django.contrib.auth.models import User
from django.db import transaction

from cluster import access, audit
from cluster.models.serving import Deployment
from cluster.results import Problem
from tasks.jobs import claims


@transaction.atomic
def set_pinned(user: access.Person, model: Deployment, pinned: bool, override: str = "") -> None:
    """Set the pin. `override` is an admin's reason for doing so on somebody else's model."""
    access.require(user, "operator", model.cluster)
    assert isinstance(user, User)
    model.refresh_from_db()
    if model.pinned == pinned:
        return
    is_leaving = model.replaced_by is not None and model.replaced_by.is_active
    if pinned and (is_leaving or model.condition in ("stopping", "stopped", "failed")):
        summary = f"{model} is not running, or is being stopped."
        raise Problem("deployment.pin", summary, "Launch it again, and pin it then.")
    verb = "Pin" if pinned else "Unpin"
    claims.enforce(claims.of_model(model, user), user, model.cluster, f"{verb} {model}", override)
    model.pinned = pinned
    model.save(update_fields=["pinned"])
    action = "deployment.pin" if pinned else "deployment.unpin"
    audit.record(user, action, model, model.cluster, after={"nodes": model.nodes})
