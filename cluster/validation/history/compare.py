"""Says what differs between two snapshots, as records and as sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cluster.network.wiring import Cable
from cluster.text import listed
from cluster.validation.history.snapshot import Snapshot
from cluster.validation.history.speeds import key_of
from cluster.validation.history.traits import OPTIONS, Traits

SPEED_NOISE = 0.07  # healthy links measure 185 to 196 Gb/s from one run to the next
MAX_VALUE = 120
ABSENT = "not in the cluster"


@dataclass(frozen=True)
class Change:
    subject: str  # a node or a cable
    what: str
    before: str
    after: str
    cable: Cable | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cable"}


def compare(before: Snapshot, after: Snapshot) -> list[Change]:
    speeds = list(_speeds(before, after))
    # A quick pass may have taken in an update that only this measurement shows to be harmful.
    slowed = {
        end.node
        for change in speeds
        if change.cable and float(change.after) < float(change.before)
        for end in change.cable.ends
    }
    changes = []
    for name in dict.fromkeys([*after.wiring.nodes, *before.wiring.nodes]):
        was = _presence(before, name)
        now = _presence(after, name)
        if was != now:
            changes.append(Change(name, "node", was, now))
        elif name in after.nodes:
            earlier = before.measured_with.get(name, {}) if name in slowed else {}
            changes += differences(name, before.nodes[name] | earlier, after.nodes[name])
    return [*changes, *_cables(before, after), *speeds]


def differences(node: str, before: Traits, after: Traits) -> list[Change]:
    changed = {
        label: (before[label], now) for label, now in after.items() if before.get(label, now) != now
    }
    # Saving what is also live is one change, not two.
    echoes = {
        label
        for label, pair in changed.items()
        if " saved " in label and changed.get(label.replace(" saved ", " ")) == pair
    }
    return [Change(node, label, *pair) for label, pair in changed.items() if label not in echoes]


def _presence(snapshot: Snapshot, name: str) -> str:
    if name in snapshot.nodes:
        return "read"
    return "not read" if name in snapshot.wiring.nodes else ABSENT


def _cables(before: Snapshot, after: Snapshot) -> Iterator[Change]:
    """Yield the cables that came or went, except at the ports of a cable to an unread node."""
    read = before.nodes.keys() & after.nodes.keys()
    cables = (*before.wiring.cables, *after.wiring.cables)
    unknown = {
        end for cable in cables if any(e.node not in read for e in cable.ends) for end in cable.ends
    }
    for cable in cables:
        was, now = (cable in snapshot.wiring.cables for snapshot in (before, after))
        if was != now and unknown.isdisjoint(cable.ends):
            old, new = ("plugged in" if there else "absent" for there in (was, now))
            yield Change(str(cable), "cable", old, new, cable)


def _speeds(before: Snapshot, after: Snapshot) -> Iterator[Change]:
    for cable in after.wiring.cables:
        was, now = (snapshot.speeds.get(key_of(cable)) for snapshot in (before, after))
        if was is None or now is None:
            continue
        if abs(now - was) > max(1, SPEED_NOISE * max(was, now)):
            yield Change(str(cable), "Gb/s", f"{was:.0f}", f"{now:.0f}", cable)


def phrase(change: Change) -> str:
    """Return words for a node's change, such as `kernel 6.17.0-1032 to 7.0.0-1019`."""
    before, after = change.before, change.after
    if change.what == "node":
        if ABSENT in (before, after):
            return "joined the cluster" if before == ABSENT else "left the cluster"
        return "answers again" if after == "read" else "could not be read"
    if change.what == OPTIONS:
        old = set(before.split())
        new = set(after.split())
        parts = (("gained", new - old), ("lost", old - new))
        return f"{OPTIONS} " + listed(
            f"{verb} {_short(' '.join(sorted(words)))}" for verb, words in parts if words
        )
    flavour = before[before.rfind("-") :]
    if change.what == "kernel" and flavour[1:].isalpha() and after.endswith(flavour):
        before = before.removesuffix(flavour)
        after = after.removesuffix(flavour)
    if change.what == "OS":  # it names itself
        return f"{_short(before)} to {_short(after)}"
    return f"{change.what} {_short(before)} to {_short(after)}"


def _short(value: str) -> str:
    value = " ".join(value.split())
    return value if len(value) <= MAX_VALUE else f"{value[: MAX_VALUE - 1]}…"


def sentences(before: Snapshot, after: Snapshot) -> list[str]:
    """Return a line for each changed node, shared by nodes that changed alike.

    A change of speed goes on the line of its cable's changed node, if exactly one has changed.
    """
    changes = compare(before, after)
    phrases: dict[str, list[str]] = {}
    for change in changes:
        if not change.cable:
            phrases.setdefault(change.subject, []).append(phrase(change))
    of_cables = []
    for change in changes:
        cable = change.cable
        if not cable:
            continue
        if change.what == "cable":
            of_cables.append(
                f"The cable from {cable} is {'gone' if change.after == 'absent' else 'new'}"
            )
            continue
        verb = "fell" if float(change.after) < float(change.before) else "rose"
        moved = f"{verb} from {change.before} to {change.after} Gb/s"
        suspects = [end for end in cable.ends if end.node in phrases]
        if len(suspects) == 1:
            node, port = suspects[0]
            only = sum(end.node == node for each in after.wiring.cables for end in each.ends) == 1
            phrases[node].append(
                f"its cable {moved}" if only else f"its cable in Port {port} {moved}"
            )
        else:
            of_cables.append(f"The cable from {cable} {moved}")
    alike: dict[str, list[str]] = {}
    for name, words in phrases.items():
        alike.setdefault("; ".join(words), []).append(name)
    return [*(f"{listed(names)}: {words}" for words, names in alike.items()), *of_cables]
