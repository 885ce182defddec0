"""Sends an alert when the panel's own disk, database or keys fail, and when that is over."""

import time
from contextlib import suppress

from cluster import home
from tasks.health import monitor
from tasks.notifications import urgent

STEADY_SECONDS = 10  # a download that frees and takes room must not send an alert each time
# It holds the open alert's title, so that a restart neither repeats it nor forgets its end.
ALERT_FILE = "alerted"


class PanelAlerts:
    def __init__(self) -> None:
        self._open_alert = ""
        self._last_true_at = time.monotonic()
        with suppress(OSError, ValueError):
            self._open_alert = (home.folder() / ALERT_FILE).read_text().strip()
        self._store()  # while there is room for it

    def announce(self) -> None:
        """Send bad news at once, and better news once it has lasted."""
        urgent.remember_destinations()
        title = monitor.title()
        finding = monitor.finding()
        is_worse = not self._open_alert or (self._open_alert == monitor.LOW and bool(title))
        if title != self._open_alert:
            if not is_worse and time.monotonic() - self._last_true_at < STEADY_SECONDS:
                return
            body = finding.with_fix if finding else "It records and alerts as usual."
            urgent.announce_without_database("panel", title or monitor.WELL, body, good=not title)
            self._open_alert = title
            self._store()
        self._last_true_at = time.monotonic()

    def _store(self) -> None:
        with suppress(OSError):
            home.overwrite(ALERT_FILE, self._open_alert)
