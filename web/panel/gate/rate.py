"""How often a caller may ask. The counts are in memory, for each web process."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable

BURST_SECONDS = 10
CALLERS_AN_ADDRESS = 3  # so that made-up tokens do not buy more
MAX_REMEMBERED = 10_000


class Buckets:
    def __init__(self, rate: float, clock: Callable[[], float]) -> None:
        self._rate, self._clock = rate, clock
        self._levels: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, key: Hashable) -> bool:
        now, full = self._clock(), self._rate * BURST_SECONDS
        level, then = self._levels.pop(key, (full, now))
        level = min(full, level + (now - then) * self._rate)
        self._levels[key] = level - (level >= 1), now
        if len(self._levels) > MAX_REMEMBERED:
            self._levels.popitem(last=False)
        return level >= 1


class Limiter:
    """A caller is a token or a session at an address. One that is over its own limit costs its neighbours nothing."""

    def __init__(self, rate: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.rate = rate
        self._callers, self._addresses = (
            Buckets(rate, clock),
            Buckets(rate * CALLERS_AN_ADDRESS, clock),
        )

    def admits(self, address: str, credential: str) -> bool:
        return not self.rate or (
            self._callers.take((address, hash(credential))) and self._addresses.take(address)
        )
