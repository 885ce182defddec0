"""Recognises errors that are not bugs: a panel fault, a busy database, a race with a deletion."""

import logging

from django.core.exceptions import ObjectDoesNotExist
from django.db import DatabaseError, IntegrityError

from cluster.results import Problem
from tasks.health import database

logger = logging.getLogger(__name__)


def explained(error: BaseException | None) -> tuple[int, Problem] | None:
    """Return the HTTP status and the refusal, or None for a bug."""
    fault = database.fault_behind(error)
    if fault:
        return fault.http_status, fault
    if database.is_busy(error):
        summary = "The panel's database is busy, so nothing was stored."
        return 503, Problem("panel.busy", summary, "Try again.")
    if _lost_its_row(error):
        logger.warning("a request met another that changed the same rows: %r", error)
        summary = "What this request is about was changed or deleted at the same moment."
        return 409, Problem("api.deleted", summary, "Reload, and try again if it is still there.")
    return None


def _lost_its_row(error: BaseException | None) -> bool:
    if isinstance(error, IntegrityError):
        return "foreign key" in str(error).lower()
    if isinstance(error, DatabaseError):
        return "did not affect any rows" in str(error)  # Django 5 has no class for this
    return isinstance(error, ObjectDoesNotExist)
