"""Registers the readers for each kind of pasted text, and holds their shared helpers."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cluster.results import Result, Status
from cluster.validation.explain.paste import Section

Values = dict[str, Any]

NUMBER = r"\d{1,15}(?:\.\d{1,20})?"
IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"


class Reading(NamedTuple):
    values: Values
    results: list[Result]
    leads: bool = False  # it holds the cause of what the other readings of the same text show


Reader = Callable[[Section], Reading | None]


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    pattern: re.Pattern[str]
    read: Reader
    once: tuple[re.Pattern[str], ...]

    def readings(self, section: Section) -> Iterator[Reading]:
        if not self.pattern.search(section.with_command):
            return
        for output in self._outputs(section):
            if output is section or self.pattern.search(output.with_command):
                reading = self.read(output)
                if reading:
                    yield reading

    def _outputs(self, section: Section) -> Iterator[Section]:
        """Split a section into outputs. A line that repeats, or is out of order, begins one."""
        text = section.text
        marks = {
            text.rfind("\n", 0, match.start()) + 1: (turn, match.groups())
            for turn, pattern in enumerate(self.once)
            for match in pattern.finditer(text)
        }
        seen: set[object] = set()
        start = last = 0
        for at, mark in sorted(marks.items()):
            if mark[0] < last or mark in seen:
                yield replace(section, raw=text[start:at])
                start = at
                seen = set()
            last = mark[0]
            seen.add(mark)
        yield replace(section, raw=text[start:]) if start else section


KINDS: list[Kind] = []


def kind(
    name: str, title: str, pattern: str, once: tuple[str, ...] = ()
) -> Callable[[Reader], Reader]:
    """Register a reader, which runs where `pattern` is found and may still return None.

    `once` has, in their order, the lines that the tool prints once a run, or once for each value
    that their groups capture.
    """

    def register(read: Reader) -> Reader:
        compiled, *marks = (re.compile(each, re.MULTILINE) for each in (pattern, *once))
        KINDS.append(Kind(name, title, compiled, read, tuple(marks)))
        return read

    return register


def finding(status: Status, check: str, summary: str, fix: str = "") -> Result:
    return Result(check, status, (), summary, fix)


def every(pattern: str, text: str) -> list[Any]:
    return re.findall(pattern, text, re.MULTILINE)


def first(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def last(pattern: str, text: str) -> str | None:
    return next(reversed(every(pattern, text)), None)


def number(text: str | None) -> float | None:
    """Parse a number. A whole one is an int, so that JSON shows it as the tool did."""
    digits = (text or "").replace(",", "")
    if not re.fullmatch(r"\d+(\.\d+)?", digits):
        return None
    return float(digits) if "." in digits else int(digits)


def version_order(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]
