"""Sends alerts about the panel itself, even when its database cannot be read or written."""

import threading
import time
from contextlib import suppress

from django.db import Error

from cluster import vault
from cluster.models.monitoring import Destination
from cluster.results import Problem
from cluster.validation.history.alert_messages import Message
from tasks import intervals
from tasks.notifications import sender

_lock = threading.Lock()
_urls: dict[str, str] = {}  # each destination's URL by its sealed form, as last read
_senders: dict[tuple[str, str], threading.Thread] = {}  # the last for each destination and subject
_titles: dict[str, str] = {}  # the last alert of each subject


def remember_destinations() -> None:
    """Keep the destinations' URLs in memory. If they cannot be read, those from before stay."""
    with suppress(Error, OSError, UnicodeDecodeError):
        stored = set(Destination.objects.values_list("sealed_url", flat=True))
        with _lock:
            for gone in _urls.keys() - stored:
                del _urls[gone]
            for sealed in stored - _urls.keys():
                with suppress(Problem):
                    _urls[sealed] = vault.unseal(sealed)


def announce_without_database(subject: str, title: str, body: str, good: bool = False) -> None:
    """Send an alert to every destination, unless it repeats the last one on this subject."""
    remember_destinations()
    with _lock:
        if _titles.get(subject) == title:
            return
        _titles[subject] = title
        message = Message("pass" if good else "fail", title, body)
        for sealed in _urls:
            arguments = (sealed, subject, message, _senders.get((sealed, subject)))
            thread = threading.Thread(target=_deliver, args=arguments, daemon=True)
            _senders[sealed, subject] = thread
            thread.start()


def _deliver(sealed: str, subject: str, message: Message, earlier: threading.Thread | None) -> None:
    """Retry until it is sent, the destination is removed, or a later alert replaces it."""
    if earlier:
        earlier.join()  # so that alerts arrive in order
    while (url := _urls.get(sealed)) and sender.send(url, *message).should_retry:
        time.sleep(intervals.RETRY)
        if _titles[subject] != message.title:
            return
