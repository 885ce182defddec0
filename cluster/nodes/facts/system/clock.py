"""Measures how far a node's clock is from the panel's."""

from typing import NamedTuple

from cluster.nodes.facts.raw import Output, Raw

COMMAND = ["date", "+%s.%N"]
LATEST = 2**40


class Offset(NamedTuple):
    seconds: float  # how far the node is ahead
    doubt: float  # either way: half the round trip


def timed(answer: Output, asked_at: float, answered_at: float) -> Raw:
    """Return the node's time as a report, between the panel's times before and after."""
    return Raw(
        commands={"clock": answer._replace(out=f"{asked_at} {answer.out.strip()} {answered_at}")}
    )


def parse_offset(text: str) -> Offset | None:
    try:
        asked_at, node, answered_at = map(float, text.split())
    except ValueError:
        return None
    # `nan` and `inf` are floats too.
    if not all(0 <= moment < LATEST for moment in (asked_at, node, answered_at)):
        return None
    return Offset(node - (asked_at + answered_at) / 2, abs(answered_at - asked_at) / 2)
