"""A unit's memory, which its engines and its page cache take."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tasks.demo.unit import Unit

MEMORY_KB = 127_600_812
SYSTEM_KB = 4_000_000
IDLE_CACHE_KB = 1_000_000
SWAP_KB = 16_777_212


def available_kb(unit: "Unit") -> int:
    held = sum(container.memory_kb for container in unit.containers.values() if container.runs)
    return max(0, MEMORY_KB - SYSTEM_KB - held - unit.faults.other_memory_kb)


def sizes(unit: "Unit") -> dict[str, int]:
    """Returns the lines of /proc/meminfo."""
    available = available_kb(unit)
    cached = min(available, IDLE_CACHE_KB + unit.kernel.cached_kb)
    memory = {
        "MemTotal": MEMORY_KB,
        "MemFree": available - cached,
        "MemAvailable": available,
        "Cached": cached,
    }
    return memory | {"SwapTotal": SWAP_KB, "SwapFree": SWAP_KB}
