"""Alerts about nodes, links and models while writes fail, since ordinary alerts pass through the database."""

from collections import deque
from collections.abc import Iterable, Mapping

from django.utils import timezone

from cluster.validation.history.watched_facts import WatchedFacts
from tasks.health import monitor
from tasks.notifications import urgent

ROUNDS_BACK = (
    8  # a change that is this recent when writes begin to fail may not have been announced yet
)


class UnrecordedAlerts:
    def __init__(self) -> None:
        self._earlier: deque[Mapping[str, WatchedFacts]] = deque(maxlen=ROUNDS_BACK)
        self._last: set[str] = set()
        self._told: set[str] = set()

    def announce(self, signs: Mapping[str, WatchedFacts], dead_models: Iterable[str]) -> None:
        """Call it in each round of the watcher. A loss is sent once, when two rounds in a row have seen it."""
        fault = monitor.failed_write()
        if not fault:
            self._earlier.append(signs)
            self._last = set()
            if not monitor.fault():  # on a full disk, a write may still succeed now and then
                self._told.clear()
            return
        losses = {f"{name} has stopped." for name in dead_models}
        for before in self._earlier:
            losses.update(_lost_since(before, signs))
        new, self._last = sorted((losses & self._last) - self._told), losses
        if new:
            self._told.update(new)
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
