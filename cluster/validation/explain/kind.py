"""Registers the readers for each kind of pasted text, and holds what they read."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from cluster.results import Result, Status, verdict_of
from cluster.validation.explain.paste import Section

Values = dict[str, Any]


@dataclass
class Reading:
    """What a reader makes of one output. If it adds no finding, the output is not of its kind."""

    kind: "Kind"
    host: str
    values: Values = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)
    leads: bool = False  # it holds the cause of what the other readings of the same text show

    def add(self, status: Status, check: str, summary: str, fix: str = "") -> None:
        self.results.append(Result(check, status, (), summary, fix))

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind.name,
            "host": self.host or None,
            "verdict": verdict_of(self.results),
            "values": self.values,
        }


Reader = Callable[[Section, Reading], None]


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
                reading = Reading(self, section.host)
                self.read(output, reading)
                if reading.results:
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
    """Register a reader, which runs where `pattern` is found and may still add no finding.

    `once` has, in their order, the lines that the tool prints once a run, or once for each value
    that their groups capture.
    """

    def register(read: Reader) -> Reader:
        compiled, *marks = (re.compile(each, re.MULTILINE) for each in (pattern, *once))
        KINDS.append(Kind(name, title, compiled, read, tuple(marks)))
        return read

    return register
