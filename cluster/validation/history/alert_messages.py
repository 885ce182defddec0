"""Works out which problems have begun or ended since the last alert, and writes the next one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster.results import Result, causes_first, verdict_of

# Checks that only a full validation can clear.
MEASURED = ("bandwidth", "latency", "congestion", "nccl.collective")
NODE_IN_USE = ("deployment.running", "node.reserved")  # a test left out a node that is in use
REMINDER = "bandwidth.recorded"  # of a link that was slow at its last measurement
TRUNK = "inferred.trunk"  # a link between switches, judged by the speeds of the links through it
NO_ANSWER = ("node.reachable", "node.login", "node.host_key", "node.identity")
UNREAD = (*NO_ANSWER, "node.tools", "node.operation", "node.report")
NO_LINK = "link.up"
HEADLINES = {"pass": "is healthy again", "warn": "has warnings", "fail": "has a fault"}
MAX_LINES = 8
MAX_LINE = 400


class Message(NamedTuple):
    tone: str  # a verdict, or empty for plain information
    title: str
    body: str


def identity(result: Result) -> tuple[str, str, frozenset[str]]:
    """Return what makes two findings the same, whatever their wording or the order of ports."""
    return result.check, result.subject, frozenset(result.ends or result.nodes)


def is_unread(node: str, results: Iterable[Result]) -> bool:
    """Say whether a validation could not read this node."""
    return any(r.check in UNREAD and r.is_problem and node in r.nodes for r in results)


def open_causes(
    announced: Iterable[Result],
    results: Sequence[Result],
    errored: bool = False,
    load_tested: bool = False,
) -> list[Result]:
    """Return the problems that are open after a validation.

    One that it could not judge stays open.
    """
    problems = [r for r in results if r.is_problem and not r.caused_by]
    current = [r for r in problems if r.check not in (*NODE_IN_USE, REMINDER)]
    identities = set(map(identity, current))
    others = [cause for cause in announced if identity(cause) not in identities]
    current += [
        cause
        for cause in others
        if errored or _is_unmeasured(cause, results, load_tested) or _is_unjudged(cause, results)
    ]
    # A reminder is news only if the slow link was announced as the effect of something now gone.
    slow = {end for cause in current if cause.check in ("bandwidth", TRUNK) for end in cause.ends}
    for result in problems:
        if result.check == REMINDER and not slow.issuperset(result.ends):
            current.append(replace(result, check="bandwidth"))
    return causes_first(current)


def _is_unmeasured(cause: Result, results: Sequence[Result], load_tested: bool) -> bool:
    """Say whether only a measurement can end this problem, and the validation made none."""
    if cause.check == TRUNK:
        return any(r.check == REMINDER and r.is_problem and _overlap(r, cause) for r in results)
    if not cause.check.startswith(MEASURED):
        return False
    own = [r for r in results if r.check == cause.check]
    if any(r.status in ("skip", "unknown") and _overlap(r, cause) for r in own):
        return True
    if cause.check == "congestion":  # it also has a note that comes without a load test
        return not load_tested
    if cause.check == "nccl.collective":  # its only note says that the test ran without GPUs
        return all(r.status in ("info", "skip") and not r.accepted for r in own)
    return all(r.status == "skip" for r in own)


def _overlap(a: Result, b: Result) -> bool:
    """Say whether two findings share a port or, if one names no port, a node."""
    if a.ends and b.ends:
        return not set(a.ends).isdisjoint(b.ends)
    return not set(a.nodes).isdisjoint(b.nodes)


def _is_unjudged(cause: Result, results: Sequence[Result]) -> bool:
    if cause.check in UNREAD:
        return False
    if any(r.is_problem and identity(r) == identity(cause) for r in results):
        return True  # it is still there, now caused by another finding
    for lost in (result for result in results if result.check == NO_LINK and result.is_problem):
        about_its_cables = (
            cause.check.startswith("cables.")
            and not cause.ends
            and set(cause.nodes) & set(lost.nodes)
        )
        if about_its_cables or set(cause.ends) & set(lost.ends):
            return True
    return any(is_unread(node, results) for node in cause.nodes)


def message_for(
    cluster: str,
    announced: Sequence[Result],
    causes: Sequence[Result],
    changes: Sequence[str] = (),
    validated: bool = True,
) -> Message | None:
    """Return the alert that says how `causes` differ from those announced, if they do."""
    known = {(identity(cause), cause.status) for cause in announced}
    remaining = set(map(identity, causes))
    new = [cause for cause in causes if (identity(cause), cause.status) not in known]
    ended = [cause for cause in announced if identity(cause) not in remaining]
    if not new and not ended:
        return None
    lines = [
        *_shortened([cause.with_fix for cause in new]),
        *_shortened([line for cause in ended if (line := _ending(cause, causes))]),
        *_shortened([f"Still open: {cause.summary}" for cause in causes if cause not in new]),
        *_shortened([f"Changed: {change}" for change in changes]),
    ]
    verdict = verdict_of(causes)
    if verdict == "pass" and not validated:  # a cable that was plugged in again may be slow
        return Message("", f"{cluster} is back, but not validated yet", "\n".join(lines))
    still = "still " if not new and verdict == verdict_of(announced) else ""
    return Message(verdict, f"{cluster} {still}{HEADLINES[verdict]}", "\n".join(lines))


def _ending(cause: Result, causes: Sequence[Result]) -> str:
    if cause.check not in UNREAD or len(cause.nodes) != 1:
        return f"Resolved: {cause.summary}"
    return "" if is_unread(cause.nodes[0], causes) else f"{cause.nodes[0]} answers again."


def _shortened(lines: list[str]) -> list[str]:
    shown = [without_mentions(" ".join(line.split())[:MAX_LINE]) for line in lines[:MAX_LINES]]
    if len(lines) > MAX_LINES:
        shown.append(f"And {len(lines) - MAX_LINES} more.")
    return shown


def without_mentions(text: str) -> str:
    """Keep chat services from making a mention of a bare @word. Apprise escapes only markup."""
    return text.replace("@", "@\u200b")
