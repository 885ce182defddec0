"""Sends alerts about lost nodes, links and models while the database cannot be written.

Ordinary alerts pass through the database.
"""

from collections import deque
from collections.abc import Iterable, Mapping

from django.utils import timezone

from cluster.validation.history.watched_facts import WatchedFacts
from tasks.health import monitor
from tasks.notifications import urgent

# A change that is this recent when writes begin to fail may not have been announced yet.
ROUNDS_BACK = 8


class UnrecordedAlerts:
    def __init__(self) -> None:
        self._earlier: deque[Mapping[str, WatchedFacts]] = deque(maxlen=ROUNDS_BACK)
        self._last: set[str] = set()
        self._announced: set[str] = set()

    def announce(self, facts: Mapping[str, WatchedFacts], dead_models: Iterable[str]) -> None:
        """Send each loss once, when two rounds in a row have seen it. Call it in every round."""
        fault = monitor.failed_write()
        if not fault:
            self._earlier.append(facts)
            self._last = set()
            if not monitor.fault():  # on a full disk, a write may still succeed now and then
                self._announced.clear()
            return
        losses = {f"{name} has stopped." for name in dead_models}
        for before in self._earlier:
            losses.update(_lost_since(before, facts))
        new = sorted((losses & self._last) - self._announced)
        self._last = losses
        if new:
            self._announced.update(new)
            body = "\n".join(
                [*new, f"{fault.title}, so the panel cannot record this or act on it."]
            )
            subject = str(timezone.now())  # of its own, so that no later alert replaces it
            urgent.announce_without_database(subject, new[0].rstrip("."), body)


def _lost_since(
    before: Mapping[str, WatchedFacts], now: Mapping[str, WatchedFacts]
) -> Iterable[str]:
    for name in before.keys() & now.keys():
        if now[name].away and not before[name].away:
            yield f"{name} does not answer."
        elif not now[name].away:
            for port in before[name].drops.keys() - now[name].drops.keys():
                yield f"Port {port} of {name} has lost its link."
