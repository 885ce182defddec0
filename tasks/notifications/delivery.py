"""Delivers queued alerts, in order for each destination, and retries until they arrive."""

import threading
import time
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from cluster.models.monitoring import Delivery, Destination
from tasks import intervals
from tasks.health import monitor
from tasks.notifications import destinations, sender

POLL_SECONDS = 1
MAX_PAUSE_SECONDS = 3600
CLAIM = timedelta(seconds=sender.TIMEOUT_SECONDS + 5)  # no other try begins for this long


def work() -> None:
    """Start a thread for each destination with a message due, so that none delays another."""
    while True:
        try:
            for delivery in claim_due():
                threading.Thread(
                    target=_deliver_all, args=(delivery,), daemon=True, name="delivery"
                ).start()
        except Exception as error:
            monitor.log_failure("could not look for notifications", error)
            connection.close()
        time.sleep(min(intervals.LOOK, POLL_SECONDS))


def claim_due() -> list[Delivery]:
    """Return each destination's oldest message, if it is due and nobody else is sending it."""
    newest_first = Delivery.objects.select_related("destination").order_by("-pk")
    oldest = {delivery.destination_id: delivery for delivery in newest_first}
    return [delivery for delivery in oldest.values() if _claim(delivery)]


def shorten_retry_wait(destination: Destination) -> None:
    """End a long pause between tries, so that a new message does not wait behind an old one."""
    now = timezone.now()
    destination.waiting.filter(due_at__gt=now + CLAIM).update(due_at=now)


def _claim(delivery: Delivery) -> bool:
    now = timezone.now()
    unclaimed = Delivery.objects.filter(pk=delivery.pk, due_at=delivery.due_at)
    return delivery.due_at <= now and bool(unclaimed.update(due_at=now + CLAIM))


def _deliver_all(delivery: Delivery) -> None:
    try:
        while attempt(delivery):
            following = delivery.destination.waiting.first()
            if not (following and _claim(following)):
                return
            delivery = following
    except Exception as error:
        monitor.log_failure("could not deliver a notification", error)
    finally:
        connection.close()


def attempt(delivery: Delivery) -> bool:
    """Send a claimed message, and say whether the next may follow."""
    row = Delivery.objects.filter(pk=delivery.pk)
    body = delivery.body
    if timezone.now() - delivery.created_at > timedelta(minutes=1):
        body += f"\nThis dates from {delivery.created_at:%F %H:%M} UTC."
    outcome = destinations.deliver(delivery.destination, delivery.tone, delivery.title, body)
    in_the_way = outcome.blames_message and delivery.destination.waiting.count() > 1
    if outcome.should_retry and not in_the_way:
        pause = min(MAX_PAUSE_SECONDS, intervals.RETRY * 2 ** min(delivery.attempts, 20))
        row.update(attempts=delivery.attempts + 1, due_at=timezone.now() + timedelta(seconds=pause))
        return False
    row.delete()
    return True
