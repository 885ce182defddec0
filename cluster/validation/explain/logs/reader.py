"""Joins the known faults and the errors of a log into findings, with the cause first."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from re import Match
from typing import NamedTuple

from cluster.results import WORST_FIRST, Result, Status, causes_first
from cluster.validation.explain.logs.crashes import Error, judge_errors, reports_failure
from cluster.validation.explain.logs.lines import VLLM, Line, parse_lines, plain
from cluster.validation.explain.logs.table import Fault, known_faults

MAX_QUOTE = 350
MAX_FURTHER_ERRORS = 2
MESSAGE_LINES = 10  # an error's message may go on for so many lines

ERROR, VLLM_ERROR, FURTHER, ENDED = "log.error", "vllm.error", "log.further_error", "log.ended"
_ORDER = ("cause", "hint", "symptom", "ending", "slowdown")
# These findings of the kernel's log explain a crash too.
_KERNEL_CAUSES = ("memory.exhausted", "gpu.xid", "gpu.lost", "nic.health")
_UNKNOWN = (
    "Patchbay does not recognise this error. Search the program's issue tracker for that message."
)


class Log(NamedTuple):
    results: list[Result]  # the cause first
    error: str | None  # the line that the first problem quotes


class _Finding(NamedTuple):
    result: Result
    at: int
    quote: str


class _Hit(NamedTuple):
    fault: Fault
    match: Match[str]
    lines: range


def read_log(text: str) -> Log:
    """Return what the log shows to be wrong."""
    lines = parse_lines(text)
    hits = _hits(lines)
    deaths = {
        hit.lines[0]
        for hit in hits
        if _is_death(hit.fault) and lines[hit.lines[0]].level != "quiet"
    }
    errors, limits = judge_errors(lines, deaths)
    raised = {error.at for error in errors if error.status == "fail" and error.shape == "message"}
    known = _known(hits, lines, limits, raised)
    named = {at for hit in hits if hit.fault.role != "slowdown" for at in hit.lines}
    unnamed = [error for error in errors if error.at not in named]
    found = _with_errors(known, unnamed, errors, lines, VLLM_ERROR if VLLM.search(text) else ERROR)
    results = fold((each.result for each in found), within_one_log=True)
    quotes = {each.result.key: each.quote for each in reversed(found)}
    return Log(results, next((quotes[result.key] for result in results if result.is_problem), None))


def causes_in(logs: Mapping[str, Iterable[str]]) -> list[Result]:
    """Return the failures in the nodes' logs that no other causes, the best explanation first."""
    found = [
        replace(result, nodes=(node,))
        for node, lines in logs.items()
        for result in read_log(plain("\n".join(lines))).results
        if result.status == "fail" and not result.caused_by
    ]
    return [result for result in fold(found) if not result.caused_by]


def named_in(text: str) -> list[Result]:
    """Return the known problems in a line or two, without quoting them.

    A line that is logged as a warning is not taken for a failure.
    """
    lines = parse_lines(plain(text))
    found = []
    for hit in _hits(lines):
        limit: Status = "info" if lines[hit.lines[-1]].level == "quiet" else "fail"
        status = _status(hit.fault, limit, served_later=False, raised=False)
        if status != "info":
            found.append(Result(hit.fault.check, status, (), *hit.fault.words(hit.match)))
    return found


def fold(results: Iterable[Result], within_one_log: bool = False) -> list[Result]:
    """Put the failure that best explains the others first, and fold the symptoms under it.

    The results may be of several ranks' logs. Those of one log come with their cause first already.
    """
    results = list(results)
    of_logs = (
        result for result in results if result.check in _roles() or result.check in _KERNEL_CAUSES
    )
    failures = [result for result in of_logs if result.status == "fail" and not result.caused_by]
    if not failures:
        return causes_first(results)
    lead = failures[0] if within_one_log else min(failures, key=_rank)
    if _role(lead) == "slowdown":
        return causes_first(results)
    symptoms = {
        result.key
        for result in results
        if result.is_problem
        and _role(result) in ("hint", "symptom", "ending")
        and result.key != lead.key
        if within_one_log or _rank(result) > _rank(lead)
    }
    others = [r for r in results if r is not lead]
    folded = (
        replace(r, caused_by=lead.key) if {r.key, r.caused_by} & symptoms else r for r in others
    )
    return causes_first([lead, *folded])


def is_named(result: Result) -> bool:
    """Say whether the finding comes from the table of known faults."""
    return result.check in _roles() and result.check not in (ERROR, VLLM_ERROR, FURTHER, ENDED)


@cache
def _roles() -> dict[str, str]:
    own = {ERROR: "cause", VLLM_ERROR: "cause", FURTHER: "symptom", ENDED: "ending"}
    return {fault.check: fault.role for fault in known_faults()} | own


def _role(result: Result) -> str:
    return _roles().get(result.check, "cause")


def _rank(result: Result) -> int:
    return _ORDER.index(_role(result))


def _is_death(fault: Fault) -> bool:
    return fault.role in ("hint", "symptom") and fault.status == "fail" and not fault.waits


def _hits(lines: Sequence[Line]) -> list[_Hit]:
    """Return every match of the table, except in source code and on lines known to be harmless."""
    text = "\n".join(line.message for line in lines)
    starts = list(accumulate(len(line.message) + 1 for line in lines))
    line_at = partial(bisect_right, starts)
    hits = [
        _Hit(fault, match, range(line_at(match.start()), line_at(match.end() - 1) + 1))
        for fault in known_faults()
        if fault.role != "family"
        for match in fault.matches(text)
    ]
    harmless = {hit.lines[-1] for hit in hits if hit.fault.status == "info"}
    hits = [
        hit for hit in hits if not lines[hit.lines[-1]].message.startswith(("raise ", "except "))
    ]
    return [hit for hit in hits if hit.fault.status == "info" or hit.lines[-1] not in harmless]


def _known(
    hits: Sequence[_Hit], lines: Sequence[Line], limits: Sequence[Status], raised: set[int]
) -> list[_Finding]:
    """Return one finding for each check, from its most severe match.

    Among equals, the earliest match of the first row counts.
    """
    served = max((at for at, line in enumerate(lines) if line.shows_service), default=-1)
    worst: dict[str, tuple[Status, _Hit]] = {}
    for hit in hits:
        at = hit.lines[-1]
        status = _status(hit.fault, limits[at], at < served, at in raised)
        earlier = worst.get(hit.fault.check)
        if not earlier or _severity(status, hit, hit) < _severity(*earlier, hit):
            worst[hit.fault.check] = status, hit
    return [_finding(status, hit, lines) for status, hit in worst.values()]


def _severity(status: Status, hit: _Hit, rival: _Hit) -> tuple[int, int]:
    return WORST_FIRST.index(status), hit.lines[-1] if hit.fault is rival.fault else -1


def _status(fault: Fault, limit: Status, served_later: bool, raised: bool) -> Status:
    if fault.waits and served_later and not raised:
        return "info"
    if fault.status != "fail" or fault.waits or fault.role == "slowdown":
        return fault.status
    return limit


def _finding(status: Status, hit: _Hit, lines: Sequence[Line]) -> _Finding:
    fault = hit.fault
    summary, fix = fault.words(hit.match)
    is_one_message = len(hit.lines) <= 3 and not lines[hit.lines[0]].message.startswith("File ")
    shown = hit.lines if is_one_message else hit.lines[-1:]
    quote = _shortened(" ".join(lines[at].message for at in shown), " ".join(hit.match[0].split()))
    if status == "info" and fault.status != "info":
        summary, fix = f"{summary} The server started after all.", ""
    elif fault.status != "info":
        hedge = " The program may have gone on." if status != fault.status else ""
        summary = f"{summary}{hedge} The log says: “{quote}”"
    return _Finding(Result(fault.check, status, (), summary, fix), hit.lines[-1], quote)


def _shortened(line: str, keep: str = "") -> str:
    """Cut a long line to its start, or to the part around `keep`."""
    if len(line) <= MAX_QUOTE:
        return line
    at = max(line.find(keep[:80]), 0)
    start = 0 if at < MAX_QUOTE / 2 else at - 40
    return f"{'…' if start else ''}{line[start : start + MAX_QUOTE]}…"


def _with_errors(
    known: list[_Finding],
    unnamed: list[Error],
    errors: list[Error],
    lines: Sequence[Line],
    check: str,
) -> list[_Finding]:
    """Add the errors that the table does not name, with the best explanation first."""
    raised = {error.at for error in errors if error.shape == "message"}
    failures = [found for found in known if found.result.status == "fail"]
    failures.sort(
        key=lambda item: (
            _rank(item.result),
            _role(item.result) == "symptom" and item.at not in raised,
            item.at,
        )
    )
    rest = [found for found in known if found.result.status != "fail"]
    lead = next((found for found in failures if _role(found.result) in ("cause", "hint")), None)
    fatal = [error for error in unnamed if error.status == "fail"]
    messages = list({e.quote: e for e in reversed(fatal) if e.shape == "message"}.values())
    messages.sort(key=lambda error: error.at)
    crashed = [
        *(item.at for item in failures if _role(item.result) != "slowdown"),
        *(error.at for error in fatal),
    ]
    if not crashed:
        return [*failures, *_survived(unnamed, check), *rest]
    if not messages and not lead:
        messages = _last_error_before(unnamed, min(crashed))
    added = []
    if messages:
        first, *further = messages
        if not lead or lead.at > _end_of(first, errors) + (
            MESSAGE_LINES if _role(lead.result) == "cause" else 0
        ):
            failures.insert(0, _unnamed(first, check))
        else:
            further = messages
        further = [error for error in further if not (lead and lead.quote in error.quote)]
        added = [
            _quoted(error, FURTHER, "fail", "It also failed with")
            for error in further[:MAX_FURTHER_ERRORS]
        ]
    elif not lead:
        added = [_ending(error, lines) for error in fatal if error.shape == "ending"][:1]
    slow = [found for found in failures if _role(found.result) == "slowdown"]
    return [*(found for found in failures if found not in slow), *added, *slow, *rest]


def _unnamed(error: Error, check: str) -> _Finding:
    """Quote an error that the table does not name, with the advice for its family if it has one."""
    opening = f"The {'engine' if check == VLLM_ERROR else 'program'} failed with"
    for fault in known_faults():
        for match in fault.matches(error.quote) if fault.role == "family" else ():
            meaning, fix = fault.words(match)
            return _quoted(error, check, "fail", opening, fix, meaning)
    return _quoted(error, check, "fail", opening, _UNKNOWN)


def _end_of(first: Error, errors: Sequence[Error]) -> int:
    """Return the line of the last exception in an error's chain."""
    return max(error.at for error in errors if error.start == first.start)


def _last_error_before(errors: Sequence[Error], crash: int) -> list[Error]:
    """Return the last error that was logged before a crash that gives no reason itself."""
    remarks = (error for error in errors if error.shape == "remark" and error.at <= crash)
    return list(filter(reports_failure, remarks))[-1:]


def _ending(error: Error, lines: Sequence[Line]) -> _Finding:
    if error.start < error.at or error.quote.startswith(("Traceback", "File ")):
        opening = "The program crashed, and its traceback is cut off before the error, at"
        return _quoted(error, ENDED, "fail", opening, "Paste the lines that follow.")
    before = f"The line before is: “{_shortened(lines[error.at - 1].message)}”" if error.at else ""
    fix = "Read the lines before it, and `sudo dmesg`."
    return _quoted(error, ENDED, "fail", "The program ended abnormally", fix, before)


def _survived(errors: Sequence[Error], check: str) -> list[_Finding]:
    """Return the most severe error of a log that shows no crash."""
    shown = [error for error in errors if not error.quote.startswith("NCCL WARN")]
    if not shown:
        return []
    error = min(
        shown, key=lambda error: (WORST_FIRST.index(error.status), error.shape != "message")
    )
    if error.status == "info":
        return [_quoted(error, check, "info", "The program met an error and went on")]
    opening = "The program met an error that may not have stopped it"
    return [_quoted(error, check, "warn", opening, "See that the model answers a real request.")]


def _quoted(
    error: Error, check: str, status: Status, opening: str, fix: str = "", closing: str = ""
) -> _Finding:
    quote = _shortened(error.quote)
    summary = f"{opening}: “{quote}” {closing}".rstrip()
    return _Finding(Result(check, status, (), summary, fix), error.at, quote)
