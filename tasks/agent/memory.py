"""Kills a rank before it takes the last of the node's memory, which would freeze the node.

The GPU and the host share that memory. This runs as a service of its own, so it needs no panel, and
it ends with its rank.
"""

import json
import re
import time

from .basics import Call, by_name
from .host import Host

NOTES = "/run/patchbay-memory"
DROP_CACHES = "/proc/sys/vm/drop_caches"
PAUSE_SECONDS = 0.2
POLLS_BETWEEN_SEARCHES = 10
PATIENCE_SECONDS = 10  # a healthy load dips below the floor while the kernel reclaims
SWAP_STEP_KB = 64 << 10
LAST_RESERVE_KB = 256 << 10
EMPTY_POLLS = 2


class Shortage:
    """Tells from successive readings of /proc/meminfo when a rank must go."""

    def __init__(self, floor_kb: int) -> None:
        self._floor_kb = floor_kb
        self._since: float | None = None
        self._swap_free_kb = self._empty_polls = self.available_kb = 0

    def is_fatal(self, meminfo: str, now: float) -> bool:
        """Say whether memory is about to run out, or stays below the floor despite swap."""
        sizes = {name: int(kb) for name, kb in re.findall(r"(\S+):\s+(\d+) kB", meminfo)}
        self.available_kb = sizes.get("MemAvailable", self._floor_kb)
        swap_free = sizes.get("SwapFree", 0)
        if self.available_kb >= self._floor_kb:
            self._since, self._empty_polls = None, 0
            return False
        if self._since is None or swap_free <= self._swap_free_kb - SWAP_STEP_KB:
            self._since, self._swap_free_kb = now, swap_free
        # What the GPU holds cannot be swapped out. Only the programs' own memory can.
        swappable = min(swap_free, sizes.get("Active(anon)", 0) + sizes.get("Inactive(anon)", 0))
        empty = self.available_kb + swappable < min(self._floor_kb, LAST_RESERVE_KB)
        self._empty_polls = self._empty_polls + 1 if empty else 0
        return self._empty_polls >= EMPTY_POLLS or now - self._since >= PATIENCE_SECONDS


def note_path(rank: str) -> str:
    return f"{NOTES}/{rank}"


def keep_above_floor(host: Host, orders: str) -> None:
    """Watch one rank, and kill it if memory runs short.

    `orders` is JSON: the rank's name, the floor, and the commands to find its process and kill it.
    """
    rank, floor_kb, find, kill = json.loads(orders)
    host.remove(note_path(rank))
    shortage = Shortage(floor_kb)
    pid, polls = "", 0
    while not (pid and shortage.is_fatal(host.read("/proc/meminfo") or "", time.monotonic())):
        time.sleep(PAUSE_SECONDS)
        polls += 1
        if not (pid and host.read(f"/proc/{pid}/stat")) and polls % POLLS_BETWEEN_SEARCHES == 1:
            new_pid = host.run(find).out.strip().lstrip("0")
            if pid and not new_pid:
                return
            pid = new_pid
    note = {"available_kb": shortage.available_kb, "floor_kb": floor_kb}
    host.write(note_path(rank), json.dumps(note), 0o644)
    if host.read(f"/proc/{pid}/stat"):
        # Kill it directly first, since Docker's client is slow to start on a starved node.
        host.run(["kill", "-KILL", pid])
    host.run(kill)


def drop_cache(call: Call, flush: bool) -> None:
    """Free the page cache. With `flush`, changed pages are written first, so that they go too."""
    if flush:
        call.host.run(["sync"], timeout=60, stop=call.stop)
    call.host.tune(DROP_CACHES, "3" if flush else "1")


OPERATIONS = by_name("memory.", drop_cache)
