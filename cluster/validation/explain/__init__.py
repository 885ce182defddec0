"""Explains pasted tool output or a log. Each kind of text has one reader in `kinds`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from cluster.results import WORST_FIRST, Problem, Result, Verdict, causes_first, verdict_of
from cluster.text import decode
from cluster.validation.explain import wrapping
from cluster.validation.explain.kind import Reading
from cluster.validation.explain.kinds import KINDS
from cluster.validation.explain.logs import fold, is_named
from cluster.validation.explain.paste import Section, sections

MAX_CHARACTERS = 1_000_000
MAX_BYTES = 2 * MAX_CHARACTERS + 2  # as UTF-16
MAX_LINES = 20_000
MAX_OUTPUTS = 200
MAX_RESULTS = 40  # of one output
MAX_SUMMARY = 900


@dataclass(frozen=True)
class Explanation:
    parts: list[Reading]  # the most severe first
    unread: list[Result]

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.results) if self.parts else "error"

    @property
    def results(self) -> list[Result]:
        several_hosts = len({part.host for part in self.parts}) > 1
        results = []
        for part in self.parts:
            prefix = f"{part.host}: " if several_hosts and part.host else ""
            results += [replace(result, summary=prefix + result.summary) for result in part.results]
        return fold(dict.fromkeys([*results, *self.unread]))

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "results": [result.to_json() for result in self.results],
            "kind": self.parts[0].kind.name if self.parts else "unknown",
            "values": self.parts[0].values if self.parts else {},
            "parts": [part.to_json() for part in self.parts],
        }


def explain(paste: str | bytes) -> Explanation:
    """Explain a text. One that cannot be read gets the verdict `error`, and raises nothing."""
    try:
        return _explain(paste)
    except Problem as problem:
        return Explanation([], [problem.result])


def _explain(paste: str | bytes) -> Explanation:
    text = decode(paste) if isinstance(paste, bytes) and len(paste) <= MAX_BYTES else paste
    if isinstance(text, bytes) or len(text) > MAX_CHARACTERS:
        raise _too_much(f"is longer than {MAX_CHARACTERS:,} characters")
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise _too_much(f"is longer than {MAX_LINES:,} lines")
    if not text.strip():
        raise Problem(
            "explain.empty", "There is no text to explain.", "Give it a tool's output or a log."
        )
    parts: list[Reading] = []
    unread = []
    for count, section in enumerate(sections(text), 1):
        found = _best_reading(section)
        parts += found
        if max(count, len(parts)) > MAX_OUTPUTS:
            raise _too_much(f"holds more than {MAX_OUTPUTS} outputs")
        if section.command and section.text and not found:
            tool = section.command.removeprefix("sudo ").split(" ")[0]
            summary = f"The output of `{tool}` is not recognised. The verdict leaves it out."
            unread.append(Result("explain.unrecognised", "info", (), summary))
    if not parts:
        fix = (
            "Paste more of it, or the output of a tool such as ibdev2netdev, ethtool,"
            " ib_write_bw or dmesg."
        )
        raise Problem(
            "explain.unrecognised", "This text is not recognised as a tool's output or a log.", fix
        )
    return Explanation(sorted(parts, key=_severity), unread)


def _too_much(how: str) -> Problem:
    fix = "Give it the part that matters, such as the last 2,000 lines of a log."
    return Problem("explain.size", f"The text {how}.", fix)


def _best_reading(section: Section) -> list[Reading]:
    """Return the reading that finds the most: as pasted, or with wrapped lines joined again."""
    forms = dict.fromkeys(tuple(section.cleaned(way)) for way in wrapping.ways_to_read(section.raw))
    readings = [
        list(islice((part for each in form for part in _parts(each)), MAX_OUTPUTS + 1))
        for form in forms
    ]
    lengths = [sum(each.raw.count("\n") for each in form) for form in forms]
    if max(lengths) - min(lengths) < wrapping.BEYOND_DOUBT:  # then no guess may hide a failure
        readings = [parts for parts in readings if any(map(_is_failed_log, parts))] or readings
    return max(readings, key=_amount_read)


def _is_failed_log(part: Reading) -> bool:
    return bool(part.values.get("faults")) and verdict_of(part.results) == "fail"


def _amount_read(parts: list[Reading]) -> int:
    """Count the values that were read and the faults that were named."""
    figures = [
        value
        for part in parts
        for name, value in part.values.items()
        if name not in ("faults", "error")
    ]
    named = {result.key for part in parts for result in part.results if is_named(result)}
    return _count(figures) + len(named)


def _count(value: object) -> int:
    if isinstance(value, dict | list):
        return sum(map(_count, value.values() if isinstance(value, dict) else value))
    return int(value is not None and value is not False and value != "")


def _parts(section: Section) -> Iterator[Reading]:
    for kind in KINDS:
        for reading in kind.readings(section):
            shown = causes_first(dict.fromkeys(reading.results))[:MAX_RESULTS]
            yield replace(reading, results=[_on(section.host, result) for result in shown])


def _on(host: str, result: Result) -> Result:
    cause = result.caused_by and result.caused_by + host  # a key ends with its nodes
    return replace(
        result, nodes=(host,) if host else (), summary=result.summary[:MAX_SUMMARY], caused_by=cause
    )


def _severity(part: Reading) -> list[int]:
    counts = Counter(result.status for result in part.results if result.is_problem)
    return [not counts["fail"], not part.leads, *(not counts[status] for status in WORST_FIRST)]
