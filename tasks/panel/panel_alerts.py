"""Announces the panel's own faults, and their end."""

import time
from contextlib import suppress

from cluster import home
from tasks.health import monitor
from tasks.notifications import urgent

STEADY_SECONDS = 10  # a download that frees and takes room must not send an alert each time
TOLD_FILE = (
    "alerted"  # the title of the open alert, so that a start neither repeats it nor forgets its end
)


class PanelAlerts:
    def __init__(self) -> None:
        self._told = ""
        self._last_true_at = time.monotonic()
        with suppress(OSError, ValueError):
            self._told = (home.folder() / TOLD_FILE).read_text().strip()
        self._store()  # while there is room for it

    def announce(self) -> None:
        """Send bad news at once, and better news once it has lasted."""
        urgent.remember_destinations()
        title, finding = monitor.title(), monitor.finding()
        is_worse = not self._told or (self._told == monitor.LOW and bool(title))
        if title != self._told:
            if not is_worse and time.monotonic() - self._last_true_at < STEADY_SECONDS:
                return
            body = (
                f"{finding.summary} {finding.fix}" if finding else "It records and alerts as usual."
            )
            urgent.announce_without_database("panel", title or monitor.WELL, body, good=not title)
            self._told = title
            self._store()
        self._last_true_at = time.monotonic()

    def _store(self) -> None:
        with suppress(OSError):
            home.overwrite(TOLD_FILE, self._told)
