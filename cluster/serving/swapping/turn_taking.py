"""Decides when a model that callers ask for is loaded, and when an idle one is unloaded.

Times are seconds on any one clock.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cluster.text import listed

# As multiples of a model's loading time. A cluster so serves for two thirds of the time or more.
STAY_LOADS = 2
TURN_LOADS = 4


class Timing(NamedTuple):
    quiet: float = 30  # without a request, after which a model counts as idle
    stay: float = 60  # the least for which a model stays loaded
    turn: float = 300  # the least for which a model that is in use keeps a caller waiting
    lapse: float = 300  # without a request, after which a model is no longer wanted
    back_off: float = 60  # after the first failed load; each further one makes it four times that
    longest_back_off: float = 3600

    def scaled(self, factor: float) -> "Timing":
        return Timing(*(seconds * factor for seconds in self))


@dataclass(frozen=True)
class Loaded:
    """A model that holds nodes."""

    name: str
    nodes: frozenset[str]
    opted_in: bool
    pinned: bool
    serves: bool  # it has just been seen to, so what is known of its use is current
    ready_at: float
    load_seconds: float
    gateway_used_at: float
    engine_used_at: float  # by the gateway's callers, or at its own address

    @property
    def used_at(self) -> float:
        return max(self.ready_at, self.gateway_used_at, self.engine_used_at)


@dataclass(frozen=True)
class Wanted:
    """A model that callers ask for, and that is not running."""

    name: str
    nodes: frozenset[str]
    since: float
    failures: int = 0  # of its loads, in a row
    failed_at: float = 0
    failure: str = ""  # why the last one failed


def obstacles(
    wanted: Sequence[Wanted],
    loaded: Sequence[Loaded],
    reserved: Collection[str],
    now: float,
    timing: Timing,
) -> dict[Wanted, str]:
    """Return why each model cannot be loaded now, longest wait first. An empty text means it can.

    A model that only awaits its turn keeps later ones off its nodes, so none waits for ever.
    """
    reasons = {}
    queue: list[Wanted] = []
    for model in sorted(wanted, key=lambda model: model.since):
        occupants = [other for other in loaded if other.nodes & model.nodes]
        lasting = _lasting_obstacle(model, occupants, reserved, now, timing)
        waits = [
            f"{other.name} was asked for first." for other in queue if other.nodes & model.nodes
        ]
        waits += [_wait_for(other, model, now, timing) for other in occupants]
        reasons[model] = lasting or next(filter(None, waits), "")
        if not lasting:
            queue.append(model)
    return reasons


def is_due_to_unload(
    model: Loaded, idle_seconds: float, reserved: Collection[str], now: float, timing: Timing
) -> bool:
    is_free = model.serves and not model.pinned and model.nodes.isdisjoint(reserved)
    is_idle = now - model.used_at >= max(idle_seconds, timing.quiet)
    return is_free and is_idle and _has_stayed(model, now, timing)


def _lasting_obstacle(
    model: Wanted, occupants: list[Loaded], reserved: Collection[str], now: float, timing: Timing
) -> str:
    """Return an obstacle that no turn is sure to end."""
    held = model.nodes.union(*(other.nodes for other in occupants)).intersection(reserved)
    if held:
        return f"Somebody has reserved {listed(sorted(held))}."
    for other in occupants:
        if other.pinned:
            return f"{other.name} holds its nodes, and is pinned."
        if not other.opted_in:
            return f"{other.name} holds its nodes, and does not load on request."
        if not other.serves:
            return f"{other.name} holds its nodes, and is not known to be idle."
        if _has_stayed(other, now, timing) and _is_used_directly(other, now, timing):
            return f"{other.name} holds its nodes, and is in use at its own address."
    if model.failures and now < model.failed_at + _back_off(model.failures, timing):
        return f"{model.failure} It is tried again later."
    return ""


def _wait_for(occupant: Loaded, model: Wanted, now: float, timing: Timing) -> str:
    if not _has_stayed(occupant, now, timing):
        return f"{occupant.name} has only just been loaded on its nodes, and stays a while."
    turn = max(timing.turn, TURN_LOADS * occupant.load_seconds)
    has_had_turn = now - max(model.since, occupant.ready_at) >= turn
    if now - occupant.used_at < timing.quiet and not has_had_turn:
        return f"{occupant.name} is in use on its nodes, until it is idle or its turn ends."
    return ""


def _has_stayed(model: Loaded, now: float, timing: Timing) -> bool:
    return now - model.ready_at >= max(timing.stay, STAY_LOADS * model.load_seconds)


def _is_used_directly(model: Loaded, now: float, timing: Timing) -> bool:
    is_recent = now - model.engine_used_at < timing.quiet
    return is_recent and model.engine_used_at - model.gateway_used_at > timing.quiet


def _back_off(failures: int, timing: Timing) -> float:
    return min(timing.back_off * 4.0 ** min(failures - 1, 10), timing.longest_back_off)
