"""`/proc/meminfo`. On a GB10 it describes the GPU's memory too."""

import re
from typing import NamedTuple

PATH = "/proc/meminfo"
GIB = 1 << 20  # in kB


class Memory(NamedTuple):
    """None for a line that is absent."""

    total_kb: int | None
    available_kb: int | None
    cma_total_kb: int | None
    cma_free_kb: int | None
    droppable_kb: int = (
        0  # of the page cache: what is neither shared memory nor mapped by a program
    )

    @property
    def cma_fault(self) -> bool:
        """Kexec handover has left pages that cannot be pinned. A CmaTotal of 0 alone is normal."""
        return self.cma_total_kb is not None and (self.cma_free_kb or 0) > self.cma_total_kb


def parse_meminfo(text: str) -> Memory:
    found = {name: int(kb) for name, kb in re.findall(r"\b(\w{1,30}):[ \t]+(\d{1,15}) kB", text)}
    droppable = max(0, found.get("Cached", 0) - found.get("Shmem", 0) - found.get("Mapped", 0))
    return Memory(
        found.get("MemTotal"),
        found.get("MemAvailable"),
        found.get("CmaTotal"),
        found.get("CmaFree"),
        droppable,
    )
