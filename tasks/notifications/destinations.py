"""Where notifications go. Only an admin edits or tests one, and nobody reads its URL back."""

import re

from django.db import IntegrityError, transaction
from django.utils import timezone

from cluster import access, audit, vault
from cluster.models.monitoring import Destination
from cluster.results import Problem
from cluster.text import tidy
from tasks import pubsub
from tasks.notifications import sender

MAX_DESTINATIONS = 20
MAX_NAME = 60
MAX_URL = 2000
EXAMPLES = (
    "Write a webhook's https:// address, or an Apprise URL: ntfys://HOST/TOPIC,"
    " mailtos://USER:PASSWORD@HOST."
)


def add(user: access.Person, name: str, url: str) -> Destination:
    """No message quotes either field, since a URL may have been pasted into the wrong one."""
    access.require(user, "admin")
    name, url = " ".join(tidy(name).split()), tidy(url).strip()
    if not 0 < len(name) <= MAX_NAME or "://" in name or not name.isprintable():
        summary = f"A destination needs a name of up to {MAX_NAME} characters that is no URL."
        raise Problem(
            "destination.name", summary, "Name it like “Team chat”; everyone sees the name."
        )
    if len(url) > MAX_URL or not re.fullmatch(r"[\w+-]+://[^\n]*", url):
        raise Problem(
            "destination.url", f"That is not one URL of up to {MAX_URL} characters.", EXAMPLES
        )
    if Destination.objects.count() >= MAX_DESTINATIONS:
        raise Problem(
            "destination.count",
            f"There are at most {MAX_DESTINATIONS} destinations.",
            "Remove one first.",
        )
    service, error, _ = sender.send(url)
    if error:
        raise Problem("destination.url", error, EXAMPLES)
    try:
        with transaction.atomic():
            destination = Destination.objects.create(
                name=name, service=service[:60], sealed_url=vault.seal(url)
            )
            audit.record(user, "destination.add", name, after={"service": destination.service})
    except IntegrityError:
        raise Problem(
            "destination.name", "Another destination has that name.", "Choose another."
        ) from None
    pubsub.publish()
    return destination


def remove(user: access.Person, destination: Destination) -> None:
    access.require(user, "admin")
    with transaction.atomic():
        audit.record(
            user, "destination.remove", destination, before={"service": destination.service}
        )
        destination.delete()
    pubsub.publish()


def try_out(user: access.Person, destination: Destination) -> None:
    """If it gets through, so may what has been waiting."""
    access.require(user, "admin")
    audit.record(user, "destination.test", destination)
    error = deliver(
        destination, "", "Test from Patchbay", "Changes in a cluster's state will arrive here."
    ).error
    if error:
        raise Problem(
            "destination.test",
            f"The test did not reach {destination}. {error}",
            "Check the URL and service.",
        )
    destination.waiting.filter(attempts__gt=0).update(due_at=timezone.now())


def deliver(destination: Destination, tone: str, title: str, body: str) -> sender.Outcome:
    """Send one message now, and note on the destination how it went."""
    try:
        outcome = sender.send(vault.unseal(destination.sealed_url), tone, title, body)
    except Problem:
        outcome = sender.Outcome(error="Its URL does not open with this panel's key. Add it again.")
    arrival = {} if outcome.error else {"delivered_at": timezone.now()}
    Destination.objects.filter(pk=destination.pk).update(error=outcome.error, **arrival)
    pubsub.publish()
    return outcome
