"""What a kind of output is, and what reading one gives."""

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
    sign: re.Pattern[str]
    read: Reader
    once: tuple[re.Pattern[str], ...]

    def readings(self, section: Section) -> Iterator[Reading]:
        if self.sign.search(section.with_command):
            for output in self._outputs(section):
                if (output is section or self.sign.search(output.with_command)) and (
                    reading := self.read(output)
                ):
                    yield reading

    def _outputs(self, section: Section) -> Iterator[Section]:
        """A line that comes again, or out of turn, begins the next output."""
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
                start, seen = at, set()
            last = mark[0]
            seen.add(mark)
        yield replace(section, raw=text[start:]) if start else section


KINDS: list[Kind] = []


def kind(
    name: str, title: str, sign: str, once: tuple[str, ...] = ()
) -> Callable[[Reader], Reader]:
    """Registers a reader, which runs where `sign` is found and may still decline.

    `once` has, in their order, the lines that the tool prints once a run, or once for what their groups capture.
    """

    def register(read: Reader) -> Reader:
        found, *marks = (re.compile(pattern, re.MULTILINE) for pattern in (sign, *once))
        KINDS.append(Kind(name, title, found, read, tuple(marks)))
        return read

    return register


def said(status: Status, check: str, summary: str, fix: str = "") -> Result:
    return Result(check, status, (), summary, fix)


def every(pattern: str, text: str) -> list[Any]:
    return re.findall(pattern, text, re.MULTILINE)


def first(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def last(pattern: str, text: str) -> str | None:
    return next(reversed(every(pattern, text)), None)


def number(text: str | None) -> float | None:
    """An int where it is whole, so that JSON shows it as the tool did."""
    digits = (text or "").replace(",", "")
    if not re.fullmatch(r"\d+(\.\d+)?", digits):
        return None
    return float(digits) if "." in digits else int(digits)


def version_order(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]
