"""Stores what people ask a model, and its answers, encrypted and for the asker alone."""

from typing import NamedTuple

from cluster import access, vault
from cluster.models.jobs import Job
from cluster.models.serving import Exchange
from cluster.results import Problem

KIND = "chat"


class Conversation(NamedTuple):
    message: str
    answer: str  # or the engine's complaint, if the job failed


def keep_message(job: Job, message: str) -> None:
    Exchange.objects.create(job=job, sealed_message=vault.seal(message))


def message_of(job: Job) -> str:
    return vault.unseal(Exchange.objects.get(job=job).sealed_message)


def keep_answer(job: Job, answer: str) -> None:
    Exchange.objects.filter(job=job).update(sealed_answer=vault.seal(answer))


def read(user: access.Person, job: Job) -> Conversation | None:
    """Return the message and its answer, but only to the asker.

    Anybody else gets None, admins included, and so does a token that could not have asked.
    """
    is_asker = job.kind == KIND and job.started_by_id == user.pk
    if not (is_asker and access.may(user, "operator", job.cluster)):
        return None
    row = Exchange.objects.filter(job=job).first()
    if row is None:
        return None
    try:
        return Conversation(vault.unseal(row.sealed_message), vault.unseal(row.sealed_answer))
    except Problem:  # its key is lost, which the Security page reports
        return None
