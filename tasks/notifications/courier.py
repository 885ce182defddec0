"""Delivers waiting messages, in order for each destination, and tries again until they arrive."""

import logging
import time
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from cluster.models.history import Delivery
from tasks import pace
from tasks.notifications import destinations, sender

logger = logging.getLogger(__name__)

POLL_SECONDS = 1
MAX_PAUSE_SECONDS = 3600
CLAIM = timedelta(seconds=2 * sender.TIMEOUT_SECONDS)


def work() -> None:
    while True:
        try:
            while deliver_due():
                pass
        except Exception:
            logger.exception("could not deliver notifications")
            connection.close()
        time.sleep(min(pace.LOOK, POLL_SECONDS))


def deliver_due() -> bool:
    """Says whether any arrived, as the next may then go."""
    newest_first = Delivery.objects.select_related("destination").order_by("-pk")
    heads = {delivery.destination_id: delivery for delivery in newest_first}
    arrived = [_attempt(delivery) for delivery in heads.values() if delivery.due_at <= timezone.now()]
    return any(arrived)


def _attempt(delivery: Delivery) -> bool:
    row = Delivery.objects.filter(pk=delivery.pk)
    if not row.filter(due_at=delivery.due_at).update(due_at=timezone.now() + CLAIM):  # another worker has it
        return False
    late = timezone.now() - delivery.created_at > timedelta(minutes=1)
    body = delivery.body + (f"\nThis dates from {delivery.created_at:%F %H:%M} UTC." if late else "")
    if destinations.deliver(delivery.destination, delivery.tone, delivery.title, body):
        pause = min(MAX_PAUSE_SECONDS, pace.RETRY * 2 ** min(delivery.attempts, 20))
        row.update(attempts=delivery.attempts + 1, due_at=timezone.now() + timedelta(seconds=pause))
        return False
    row.delete()
    return True
