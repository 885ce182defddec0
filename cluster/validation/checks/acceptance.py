"""Whether a warning is still the one that was accepted."""

import re

# How a figure in each unit may drift before it counts as worse: a factor below 1 where less is worse.
DRIFT = {"Gb/s": 0.98, "GB/s": 0.95, "MHz": 0.9, "GiB": 0.75, "s": 1.25, "µs": 1.25}
# A figure with its unit, or a bare reading such as a half's "90.1". Versions and addresses are neither.
_FIGURE = re.compile(
    rf"(?<![\w.])(?:(\d+(?:\.\d+)?) ({'|'.join(DRIFT)})(?![\w/])|(?<=[( ])\d+\.\d(?=\)| \+))"
)


def still_holds(accepted: str, now: str) -> bool:
    """Of two summaries: the words are the same, and no figure is worse by more than measurements vary."""
    if _FIGURE.sub(r"# \2", accepted) != _FIGURE.sub(r"# \2", now):
        return False
    figures = zip(_FIGURE.findall(accepted), _FIGURE.findall(now), strict=False)
    return not any(
        _is_worse(float(old), float(new), DRIFT[unit]) for (old, unit), (new, _) in figures if unit
    )


def _is_worse(old: float, new: float, drift: float) -> bool:
    return new < old * drift if drift < 1 else new > old * drift
