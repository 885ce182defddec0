"""Limits how often a caller may send requests. The counts are in each web process's memory."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable

BURST_SECONDS = 10
CALLERS_AN_ADDRESS = 3  # so that made-up tokens do not buy more
MAX_REMEMBERED = 10_000


class Buckets:
    """A token bucket for each key. Those that were used longest ago are forgotten."""

    def __init__(self, rate: float, clock: Callable[[], float]) -> None:
        self._rate = rate
        self._clock = clock
        self._levels: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, key: Hashable) -> bool:
        now = self._clock()
        full = self._rate * BURST_SECONDS
        level, then = self._levels.pop(key, (full, now))
        level = min(full, level + (now - then) * self._rate)
        self._levels[key] = level - (level >= 1), now
        if len(self._levels) > MAX_REMEMBERED:
            self._levels.popitem(last=False)
        return level >= 1


class Limiter:
    """Limits each caller, which is a token or a session at an address, and each address.

    A caller that is over its own limit uses up nothing of its address's.
    """

    def __init__(self, rate: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.rate = rate
        self._callers = Buckets(rate, clock)
        self._addresses = Buckets(rate * CALLERS_AN_ADDRESS, clock)

    def admits(self, address: str, credential: str) -> bool:
        return not self.rate or (
            self._callers.take((address, hash(credential))) and self._addresses.take(address)
        )
