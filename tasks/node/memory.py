"""Kills a rank before it takes the last of the memory that GPU and host share, which would freeze the node.

It runs as a service of its own, so it needs no panel, and it ends with its rank.
"""

import json
import re
import time

from .host import Host

NOTES = "/run/patchbay-memory"
PAUSE_SECONDS = 0.2
LOW_LOOKS = 2  # one low look may be the kernel reclaiming
LOOKS_BETWEEN_SEARCHES = 10


def note_path(rank: str) -> str:
    return f"{NOTES}/{rank}"


def keep_above_floor(host: Host, orders: str) -> None:
    """`orders` is JSON: the rank's name, the floor, and the commands that find its process and kill it."""
    rank, floor_kb, find, kill = json.loads(orders)
    host.remove(note_path(rank))
    pid, low, looks = "", 0, 0
    while low < LOW_LOOKS:
        time.sleep(PAUSE_SECONDS)
        looks += 1
        if not (pid and host.read(f"/proc/{pid}/stat")) and looks % LOOKS_BETWEEN_SEARCHES == 1:
            found = host.run(find).out.strip().lstrip("0")
            if pid and not found:
                return
            pid = found
        available = re.search(r"MemAvailable:\s+(\d+)", host.read("/proc/meminfo") or "")
        available_kb = int(available[1]) if available else floor_kb
        low = low + 1 if pid and available_kb < floor_kb else 0
    host.write(note_path(rank), json.dumps({"available_kb": available_kb, "floor_kb": floor_kb}), 0o644)
    if host.read(f"/proc/{pid}/stat"):
        host.run(["kill", "-KILL", pid])  # first, since Docker's client is slow to start on a starved node
    host.run(kill)
