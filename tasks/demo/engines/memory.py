"""A unit's memory, and the sizes of the demo's made-up models."""

import re

from tasks.demo.state.lab import UnitState

MEMORY_KB = 127_600_812
SYSTEM_KB = 4_000_000
IDLE_CACHE_KB = 1_000_000
SWAP_KB = 16_777_212


def available_kb(unit: UnitState) -> int:
    held = sum(container.memory_kb for container in unit.containers.values() if container.runs)
    return max(0, MEMORY_KB - SYSTEM_KB - held - unit.faults.other_memory_kb)


def sizes(unit: UnitState) -> dict[str, int]:
    """Return the values of /proc/meminfo."""
    available = available_kb(unit)
    cached = min(available, IDLE_CACHE_KB + unit.kernel.cached_kb)
    return {
        "MemTotal": MEMORY_KB,
        "MemFree": available - cached,
        "MemAvailable": available,
        "Cached": cached,
        "SwapTotal": SWAP_KB,
        "SwapFree": SWAP_KB,
    }


def bytes_of(model: str) -> int:
    """Return the size of a model's weights: a byte for each parameter that its name states."""
    billions = re.search(r"-([0-9]{1,4})b\b", model, re.IGNORECASE)
    return (int(billions[1]) if billions else 1) * 10**9
