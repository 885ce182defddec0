"""Decides whether a warning is still the one that was accepted."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from cluster.results import Result
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.judge import judge

# How a figure in each unit may drift before it counts as worse: a factor below 1 where less is
# worse.
DRIFT = {"Gb/s": 0.98, "GB/s": 0.95, "MHz": 0.9, "GiB": 0.75, "s": 1.25, "µs": 1.25}
# A figure with its unit, or a bare reading such as a half's "90.1". Versions and addresses are
# neither.
_FIGURE = re.compile(
    rf"(?<![\w.])(?:(\d+(?:\.\d+)?) ({'|'.join(DRIFT)})(?![\w/])|(?<=[( ])\d+\.\d(?=\)| \+))"
)


def still_holds(accepted: str, now: str) -> bool:
    """Say whether two summaries have the same words, and no figure is worse beyond noise."""
    if _FIGURE.sub(r"# \2", accepted) != _FIGURE.sub(r"# \2", now):
        return False
    figures = zip(_FIGURE.findall(accepted), _FIGURE.findall(now), strict=False)
    return not any(
        _is_worse(float(old), float(new), DRIFT[unit]) for (old, unit), (new, _) in figures if unit
    )


def reworded(stored: Iterable[Result], evidence: Evidence) -> dict[Result, str]:
    """Return today's summary for each stored warning that today's checks word differently.

    `evidence` is what the stored results were judged from. Judging it again shows how the same
    facts are worded now, so that an upgrade does not make an acceptance lapse.
    """
    warnings = [result for result in judge(evidence) if result.status == "warn"]
    summaries = {}
    for old in stored:
        candidates = [new.summary for new in warnings if new.key == old.key]
        if candidates and old.summary not in candidates:
            # One check can have several warnings for the same nodes.
            [summaries[old]] = get_close_matches(old.summary, candidates, n=1, cutoff=0)
    return summaries


def _is_worse(old: float, new: float, drift: float) -> bool:
    return new < old * drift if drift < 1 else new > old * drift
