"""Says why a verdict is out of date, and how long to wait before validating again."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cluster.network.wiring import PORTS, End, Wiring
from cluster.validation.history.compare import differences, phrase
from cluster.validation.history.watched_facts import WatchedFacts

FREE_RUNS = 3  # validations an hour that need not wait; later ones wait twice as long each time
MAX_PAUSE = 1800


class Reason(NamedTuple):
    topic: str  # a later reason on the same topic and subject replaces this one
    subject: str  # a node, or the first end of a cable
    text: str


def _changes(
    name: str, before: WatchedFacts, after: WatchedFacts, wiring: Wiring
) -> Iterator[Reason]:
    if after.away:
        if not before.away:
            yield Reason("presence", name, f"{name} does not answer")
        return
    if before.boot not in ("", after.boot):
        yield Reason("presence", name, f"{name} rebooted")
    elif before.away:
        yield Reason("presence", name, f"{name} answers again")
    for change in differences(name, before.versions, after.versions):
        yield Reason(change.what, name, f"{name}: {phrase(change)}")
    if after.awaits_reboot and not before.awaits_reboot:
        yield Reason("update", name, f"{name} installed updates that need a reboot")
    for port in PORTS:
        was = before.drops.get(str(port))
        now = after.drops.get(str(port))
        if was == now or not before.boot:
            continue
        if now is None:
            event = "lost its link"
        elif was is None:
            event = "gained a link"
        else:
            event = "lost and regained its link"
        end = End(name, port)
        cable = wiring.cable_at(end)
        if cable:
            yield Reason("link", cable.a.key, f"The cable from {cable} {event}")
        else:
            yield Reason("link", end.key, f"{end} {event}")


def reasons_after(
    reasons: list[Reason],
    before: Mapping[str, WatchedFacts],
    after: Mapping[str, WatchedFacts],
    wiring: Wiring,
) -> list[Reason]:
    """Return the reasons, with those added that the change from `before` to `after` gives.

    A link that was lost together with one of its nodes is left out.
    """
    new = [
        reason
        for name in after
        if name in before
        for reason in _changes(name, before[name], after[name], wiring)
    ]
    latest = list({reason[:2]: reason for reason in (*reasons, *new)}.values())
    gone = {reason.subject for reason in latest if reason.topic == "presence"}
    explained = {
        cable.a.key for cable in wiring.cables if any(end.node in gone for end in cable.ends)
    }
    return [
        reason for reason in latest if not (reason.topic == "link" and reason.subject in explained)
    ]


def pause_after(runs_this_hour: int, settle_seconds: float) -> float:
    """Return the seconds to wait, so that a flapping link is not validated without end."""
    if runs_this_hour < FREE_RUNS:
        return 0
    return min(MAX_PAUSE, settle_seconds * float(2 ** min(runs_this_hour, 20)))
