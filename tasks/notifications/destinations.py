"""Adds, removes and tests the destinations of alerts. Nobody can read a URL back."""

import re

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from cluster import access, audit, pubsub, vault
from cluster.models.monitoring import Destination
from cluster.results import Problem
from cluster.text import tidy
from tasks.notifications import sender

MAX_DESTINATIONS = 20
MAX_NAME = 60
MAX_URL = 2000
EXAMPLES = (
    "Give a webhook's https:// address, or a service's address as the Apprise library writes it:"
    " ntfys://HOST/TOPIC for ntfy, mailtos://USER:PASSWORD@HOST for e-mail."
)


def visible_to(user: access.Person) -> QuerySet[Destination]:
    access.require(user, "admin")
    return Destination.objects.prefetch_related("waiting").defer("sealed_url")


def add(user: access.Person, name: str, url: str) -> Destination:
    """Store a destination. No error quotes either field, since the URL may be in the wrong one."""
    access.require(user, "admin")
    name = " ".join(tidy(name).split())
    url = tidy(url).strip()
    if not 0 < len(name) <= MAX_NAME or "://" in name or not name.isprintable():
        summary = f"A destination needs a name of up to {MAX_NAME} characters, and not a URL."
        raise Problem(
            "destination.name", summary, "Name it like “Team chat”; everyone sees the name."
        )
    if len(url) > MAX_URL or not re.fullmatch(r"[\w+-]+://[^\n]*", url):
        raise Problem(
            "destination.url", f"That is not one URL of up to {MAX_URL} characters.", EXAMPLES
        )
    if Destination.objects.count() >= MAX_DESTINATIONS:
        summary = f"There are at most {MAX_DESTINATIONS} destinations."
        raise Problem("destination.count", summary, "Remove one first.")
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
    return destination


def remove(user: access.Person, destination: Destination) -> None:
    access.require(user, "admin")
    with transaction.atomic():
        audit.record(
            user, "destination.remove", destination, before={"service": destination.service}
        )
        destination.delete()


def send_test(user: access.Person, destination: Destination) -> None:
    """Send a test message. If it arrives, retry the messages that have been waiting."""
    access.require(user, "admin")
    audit.record(user, "destination.test", destination)
    body = "Changes in a cluster's state will arrive here."
    error = deliver(destination, "", "Test from Patchbay", body).error
    if error:
        summary = f"The test did not reach {destination}. {error}"
        raise Problem("destination.test", summary, "Check the URL and service.")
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
