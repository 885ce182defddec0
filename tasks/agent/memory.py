"""Kills a rank before it takes the last of the memory that GPU and host share, which would freeze the node.

It runs as a service of its own, so it needs no panel, and it ends with its rank.
"""

import json
import re
import time
from collections.abc import Callable

from .basics import Call
from .host import Host

NOTES = "/run/patchbay-memory"
DROP_CACHES = "/proc/sys/vm/drop_caches"
PAUSE_SECONDS = 0.2
LOOKS_BETWEEN_SEARCHES = 10
PATIENCE_SECONDS = 10  # a healthy load dips below the floor while the kernel reclaims
SWAP_STEP_KB = 64 << 10
LAST_RESERVE_KB = 256 << 10
EMPTY_LOOKS = 2


class Shortage:
    """Tells from successive readings of /proc/meminfo when a rank must go."""

    def __init__(self, floor_kb: int) -> None:
        self._floor_kb = floor_kb
        self._since: float | None = None
        self._swap_free_kb = self._empty_looks = self.available_kb = 0

    def is_fatal(self, meminfo: str, now: float) -> bool:
        """True once memory has stayed below the floor with no relief from swap, or is about to run out."""
        sizes = {name: int(kb) for name, kb in re.findall(r"(\S+):\s+(\d+) kB", meminfo)}
        self.available_kb, swap_free = (
            sizes.get("MemAvailable", self._floor_kb),
            sizes.get("SwapFree", 0),
        )
        if self.available_kb >= self._floor_kb:
            self._since, self._empty_looks = None, 0
            return False
        if self._since is None or swap_free <= self._swap_free_kb - SWAP_STEP_KB:
            self._since, self._swap_free_kb = now, swap_free
        # What the GPU holds cannot be swapped out, so swap helps only as far as programs have memory of their own.
        swappable = min(swap_free, sizes.get("Active(anon)", 0) + sizes.get("Inactive(anon)", 0))
        empty = self.available_kb + swappable < min(self._floor_kb, LAST_RESERVE_KB)
        self._empty_looks = self._empty_looks + 1 if empty else 0
        return self._empty_looks >= EMPTY_LOOKS or now - self._since >= PATIENCE_SECONDS


def note_path(rank: str) -> str:
    return f"{NOTES}/{rank}"


def keep_above_floor(host: Host, orders: str) -> None:
    """`orders` is JSON: the rank's name, the floor, and the commands that find its process and kill it."""
    rank, floor_kb, find, kill = json.loads(orders)
    host.remove(note_path(rank))
    pid, looks, shortage = "", 0, Shortage(floor_kb)
    while not (pid and shortage.is_fatal(host.read("/proc/meminfo") or "", time.monotonic())):
        time.sleep(PAUSE_SECONDS)
        looks += 1
        if not (pid and host.read(f"/proc/{pid}/stat")) and looks % LOOKS_BETWEEN_SEARCHES == 1:
            found = host.run(find).out.strip().lstrip("0")
            if pid and not found:
                return
            pid = found
    host.write(
        note_path(rank),
        json.dumps({"available_kb": shortage.available_kb, "floor_kb": floor_kb}),
        0o644,
    )
    if host.read(f"/proc/{pid}/stat"):
        host.run(
            ["kill", "-KILL", pid]
        )  # first, since Docker's client is slow to start on a starved node
    host.run(kill)


def drop_cache(call: Call, flush: bool) -> None:
    """Frees the page cache. With `flush`, changed pages are written first, so that they go too."""
    if flush:
        call.host.run(["sync"], timeout=60, stop=call.stop)
    call.host.tune(DROP_CACHES, "3" if flush else "1")


OPERATIONS: dict[str, Callable[..., object]] = {"memory.drop_cache": drop_cache}
