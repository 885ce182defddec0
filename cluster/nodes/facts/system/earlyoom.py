"""Parses the memory limit in earlyoom's options."""

import re

# -m is a percentage and -M a size in KiB. After a comma comes a second, lower limit.
LIMIT = re.compile(r"(?<![^\s\"'=])-([mM])\s*(\d+(?:\.\d+)?)(?:,[\d.]+)?")
DEFAULT_PERCENT = 10


def minimum_percent(options: str, total_kb: int) -> float:
    """Return the share of free memory below which it kills. Of two limits it takes the lower."""
    limits = dict(LIMIT.findall(options))
    percents = [
        float(value) * (100 / total_kb if flag == "M" else 1) for flag, value in limits.items()
    ]
    return min(percents, default=DEFAULT_PERCENT)
