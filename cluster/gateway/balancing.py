"""Chooses among the copies of a model: the one that has the conversation, else the least busy."""

import itertools
from collections import Counter, OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from cluster.gateway.offers import Copy

MAX_REMEMBERED = 10_000
SUSPECT_SECONDS = 15  # by then the watcher knows whether a copy is dead
# A conversation gives up its cached prefix when its copy has this many more requests than another.
MAX_EXTRA_REQUESTS = 4

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """A mapping that forgets what was stored longest ago."""

    def __init__(self) -> None:
        self._values: OrderedDict[Hashable, Value] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        return self._values.get(key)

    def set(self, key: Hashable, value: Value) -> None:
        self._values[key] = value
        self._values.move_to_end(key)
        if len(self._values) > MAX_REMEMBERED:
            self._values.popitem(last=False)


class Balancer:
    def __init__(self) -> None:
        self.running: Counter[int] = Counter()  # by deployment
        self._conversations: Recent[int] = Recent()
        self._failed_at: Recent[float] = Recent()
        self._last_new: Recent[int] = Recent()  # so that idle copies take turns
        self._turns = itertools.count(1)

    def choose(self, copies: list[Copy], conversation: int | None, now: float) -> Copy:
        """Return the copy to ask. One that has just failed comes only if no other is left."""
        if len(copies) == 1 and conversation is None:
            return copies[0]
        sound = [copy for copy in copies if not self._is_suspect(copy, now)] or copies
        chosen = min(sound, key=self._load)
        key = conversation, copies[0].name
        earlier = self._conversations.get(key) if conversation is not None else None
        most = self.running[chosen.deployment] + MAX_EXTRA_REQUESTS
        for copy in sound:
            if copy.deployment == earlier and self.running[earlier] < most:
                chosen = copy
                break
        else:
            self._last_new.set(chosen.deployment, next(self._turns))
        self._conversations.set(key, chosen.deployment)
        return chosen

    def note_failure(self, copy: Copy, now: float) -> None:
        self._failed_at.set(copy.deployment, now)

    def _load(self, copy: Copy) -> tuple[int, int]:
        return self.running[copy.deployment], self._last_new.get(copy.deployment) or 0

    def _is_suspect(self, copy: Copy, now: float) -> bool:
        failed_at = self._failed_at.get(copy.deployment)
        return copy.in_doubt or (failed_at is not None and now - failed_at < SUSPECT_SECONDS)
