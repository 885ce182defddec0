"""Why a verdict no longer holds, and when to make a new one."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cluster.network.wiring import PORTS, End, Wiring
from cluster.validation.history.compare import differences, phrase
from cluster.validation.history.watched_facts import WatchedFacts

FREE_RUNS = 3  # an hour; after these, each waits twice as long as the last
MAX_PAUSE = 1800


class Reason(NamedTuple):
    topic: str  # a later reason on the same topic and subject replaces this one
    subject: str  # a node, or the first end of a cable
    text: str


def _between(
    name: str, before: WatchedFacts, after: WatchedFacts, wiring: Wiring
) -> Iterator[Reason]:
    if after.away:
        if not before.away:
            yield Reason("presence", name, f"{name} does not answer")
        return
    rebooted = before.boot not in ("", after.boot)
    if rebooted or before.away:
        yield Reason("presence", name, f"{name} rebooted" if rebooted else f"{name} answers again")
    for change in differences(name, before.versions, after.versions):
        yield Reason(change.what, name, f"{name}: {phrase(change)}")
    if after.awaits_reboot and not before.awaits_reboot:
        yield Reason("update", name, f"{name} installed updates that need a reboot")
    for port in PORTS:
        was, now = before.drops.get(str(port)), after.drops.get(str(port))
        if was != now and before.boot:
            cable = wiring.cable_at(end := End(name, port))
            event = (
                "lost its link"
                if now is None
                else "gained a link"
                if was is None
                else "lost and regained its link"
            )
            yield Reason(
                "link",
                (cable.a if cable else end).key,
                f"{f'The cable from {cable}' if cable else end} {event}",
            )


def reasons_after(
    reasons: list[Reason],
    before: Mapping[str, WatchedFacts],
    after: Mapping[str, WatchedFacts],
    wiring: Wiring,
) -> list[Reason]:
    """Adds what two looks show. A link goes with the node at either end, so that is not said as well."""
    found = [
        reason
        for name in after
        if name in before
        for reason in _between(name, before[name], after[name], wiring)
    ]
    latest = list({reason[:2]: reason for reason in (*reasons, *found)}.values())
    gone = {reason.subject for reason in latest if reason.topic == "presence"}
    explained = {
        cable.a.key for cable in wiring.cables if any(end.node in gone for end in cable.ends)
    }
    return [
        reason for reason in latest if not (reason.topic == "link" and reason.subject in explained)
    ]


def pause_after(runs_this_hour: int, settle_seconds: float) -> float:
    """Keeps a flapping link from being validated without end."""
    return (
        0
        if runs_this_hour < FREE_RUNS
        else min(MAX_PAUSE, settle_seconds * float(2 ** min(runs_this_hour, 20)))
    )
