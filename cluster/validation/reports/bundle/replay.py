"""Judges a bundle with today's checks, and says where the outcome differs from the stored one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from cluster.results import Result, causes_first
from cluster.validation.checks.judge import judge
from cluster.validation.reports.bundle.contents import Bundle


class Replay(NamedTuple):
    results: list[Result]
    differences: list[str]


def replay(bundle: Bundle) -> Replay:
    accepted = {result.key: result.accepted for result in bundle.judged if result.accepted}
    judged = [
        replace(r, status="info", accepted=accepted[r.key])
        if r.status == "warn" and r.key in accepted
        else r
        for r in judge(bundle.evidence)
    ]
    then = _outcomes(bundle.judged)
    now = _outcomes(judged)
    differences = [
        *(f"Only in the validation: {outcome}" for outcome in then - now),
        *(f"Only now: {outcome}" for outcome in now - then),
    ]
    return Replay(causes_first([*bundle.others, *judged]), differences)


def _outcomes(results: Iterable[Result]) -> Counter[str]:
    """Count the findings without their wording, which pseudonyms and later versions change."""
    return Counter(
        f"{r.status} {_in_order(r.key)}"
        + (f", caused by {_in_order(r.caused_by)}" if r.caused_by else "")
        for r in results
    )


def _in_order(key: str) -> str:
    check, _, places = key.partition("@")
    return f"{check}@{','.join(sorted(places.split(',')))}"
