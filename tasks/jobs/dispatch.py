"""Starts and cancels jobs. Pages, the API and the command line all come through here."""

import json
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from pydantic import ValidationError

from cluster import access, audit, vault
from cluster.models.jobs import ACTIVE, UNATTENDED, Job, under_way
from cluster.models.nodes import Cluster
from cluster.results import Problem
from tasks import pubsub
from tasks.busy import Busy
from tasks.health import monitor
from tasks.jobs import (
    claims,
    endings,
    job_audit,
    permissions,
    preempting,
    queue,
    reach,
    sudo,
)
from tasks.kinds import KINDS, Params
from tasks.serving import chats, relaunching

MAX_ACTIVE_JOBS = 20  # a cluster


def read_params(kind: str, values: Mapping[str, Any]) -> Params:
    """Checks what a form or a request gave."""
    if kind not in KINDS:
        raise Problem(
            "job.kind",
            f"There is no kind of job named “{kind}”.",
            f"Choose from {', '.join(KINDS)}.",
        )
    try:
        return KINDS[kind].model_validate(values)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise Problem(
            "job.params", "; ".join(faults) + ".", "Correct that, and start the job again."
        ) from None


def start(
    user: access.Person,
    cluster: Cluster,
    params: Params,
    secrets: Mapping[str, str] | None = None,
    override: str = "",
) -> Job:
    """`override` is an admin's reason for going ahead on nodes that others have reserved or are serving from."""
    permissions.require(user, cluster, params, secrets)
    assert isinstance(user, User)
    return enqueue(cluster, relaunching.with_deployment(cluster, params), user, secrets, override)


def enqueue(
    cluster: Cluster,
    params: Params,
    user: User | None = None,
    secrets: Mapping[str, str] | None = None,
    override: str = "",
) -> Job:
    """Asks for no role: for the panel's own jobs. Whoever asks to follow what is being followed joins that job."""
    if not params.tidies:
        monitor.require_room(needs_little=params.frees or not params.exclusive)
    params, typed_in = params.split_secrets()
    values = params.model_dump(mode="json")
    given = {name: secret for name, secret in {**typed_in, **(secrets or {})}.items() if secret}
    try:
        with transaction.atomic():
            cluster.lock()
            active = list(under_way([cluster]))
            for other in active:
                if (params.exclusive and other.exclusive) or (
                    params.needs_calm and KINDS[other.kind].disturbs
                ):
                    raise Busy(other)
                if params.follows and (other.kind, other.params, other.cancel_requested) == (
                    params.kind,
                    values,
                    False,
                ):
                    return other
            twin = preempting.twin_of(cluster, params)
            if twin:
                raise Busy(twin)
            if len(active) >= MAX_ACTIVE_JOBS:
                raise Busy(active[-1])
            against = reach.claims_against(cluster, params, user)
            claims.respect(against, user, cluster, params.title, override)
            if user:  # last, so that nobody types a password only to be refused
                sudo.require_password(cluster, params, secrets or {})
            if params.exclusive:
                preempting.end_followers(cluster)
            if user and (params.exclusive or params.needs_calm):
                preempting.end_unattended(cluster)
            job = cluster.jobs.create(
                kind=params.kind,
                title=params.title[:200],
                params=values,
                sealed_secrets=vault.seal(json.dumps(given)) if given else "",
                exclusive=params.exclusive,
                output=preempting.call_off(cluster, params, user),
                started_by=user,
                token=access.token_of(user) if user else None,
            )
            chats.keep(job, params)
            job_audit.note_start(
                job, params.exclusive or params.tidies, [claim.key for claim in against], given
            )
            transaction.on_commit(partial(queue.send, job.pk))
            transaction.on_commit(pubsub.publish)
    except (
        IntegrityError
    ):  # PostgreSQL lets two transactions past the look above, but not past the constraint
        raise Busy(cluster.jobs.filter(exclusive=True).latest("pk")) from None
    return job


def cancel(user: access.Person, job: Job) -> None:
    """A running job stops at its next safe point, and cleans up first."""
    access.require(user, "operator", job.cluster)
    assert isinstance(user, User)
    with transaction.atomic():
        if Job.objects.filter(pk=job.pk, state__in=ACTIVE, cancel_requested=False).update(
            cancel_requested=True
        ):
            loading = [
                claim for one in job.deployment_set.all() for claim in claims.of_model(one, user)
            ]
            if loading and not access.may(user, "admin", job.cluster):
                raise claims.Claimed(loading)
            claims.respect(
                loading,
                user,
                job.cluster,
                f"Cancel {job_audit.name_of(job)}",
                "Cancelled by an admin",
            )
            audit.record(
                user, "job.cancel", job_audit.name_of(job), job.cluster, before={"state": job.state}
            )
    endings.end_if_queued(job, "The job was cancelled before it began.")
    pubsub.publish()


CANCEL_SECONDS = 10


def cancel_unattended(user: access.Person, cluster: Cluster) -> None:
    """Cancels those under way, and waits until they have ended."""
    running = cluster.jobs.filter(UNATTENDED, state__in=ACTIVE)
    for job in running:
        cancel(user, job)
    deadline = time.monotonic() + CANCEL_SECONDS
    while running.all().exists() and time.monotonic() < deadline:
        time.sleep(0.05)
