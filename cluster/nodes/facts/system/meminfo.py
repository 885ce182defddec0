"""Parses `/proc/meminfo`. On a GB10 it describes the GPU's memory too."""

import re
from typing import NamedTuple

PATH = "/proc/meminfo"
GIB = 1 << 20  # in kB


class Memory(NamedTuple):
    """A node's memory. A value is None if its line is absent."""

    total_kb: int | None
    available_kb: int | None
    cma_total_kb: int | None
    cma_free_kb: int | None
    droppable_kb: int = 0  # the page cache that is neither shared memory nor mapped by a program

    @property
    def cma_fault(self) -> bool:
        """Return whether kexec handover left unpinnable pages. A CmaTotal of 0 alone is normal."""
        return self.cma_total_kb is not None and (self.cma_free_kb or 0) > self.cma_total_kb


def parse_meminfo(text: str) -> Memory:
    sizes = {name: int(kb) for name, kb in re.findall(r"\b(\w{1,30}):[ \t]+(\d{1,15}) kB", text)}
    droppable = max(0, sizes.get("Cached", 0) - sizes.get("Shmem", 0) - sizes.get("Mapped", 0))
    return Memory(
        sizes.get("MemTotal"),
        sizes.get("MemAvailable"),
        sizes.get("CmaTotal"),
        sizes.get("CmaFree"),
        droppable,
    )
