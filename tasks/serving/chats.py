"""What people ask a model, and its answers. They are kept apart from the job, encrypted, for the asker alone."""

from typing import NamedTuple

from cluster import access, vault
from cluster.models.jobs import Job
from cluster.models.serving import Exchange
from cluster.results import Problem

KIND = "chat"


class Said(NamedTuple):
    message: str
    answer: str  # or the engine's complaint, if the job failed


def keep_message(job: Job, message: str) -> None:
    Exchange.objects.create(job=job, sealed_message=vault.seal(message))


def message_of(job: Job) -> str:
    return vault.unseal(Exchange.objects.get(job=job).sealed_message)


def keep_answer(job: Job, answer: str) -> None:
    Exchange.objects.filter(job=job).update(sealed_answer=vault.seal(answer))


def read(user: access.Person, job: Job) -> Said | None:
    """Returns None to anybody but the asker, admins included, and to a token that could not have asked."""
    if (
        job.kind != KIND
        or job.started_by_id != user.pk
        or not access.may(user, "operator", job.cluster)
    ):
        return None
    row = Exchange.objects.filter(job=job).first()
    try:
        return (
            Said(vault.unseal(row.sealed_message), vault.unseal(row.sealed_answer)) if row else None
        )
    except Problem:  # its key is lost, which the Security page reports
        return None
