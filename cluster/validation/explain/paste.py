"""Cuts pasted text at its prompts, and removes what a terminal, a forum or a mail added."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cluster.recipes import secrets
from cluster.validation.explain import prefixes
from cluster.validation.explain.logs import Log, read_log
from cluster.validation.explain.logs.lines import plain
from cluster.validation.explain.patterns import every, first, number
from cluster.validation.explain.wrapping import Unwrap

MAX_LINE = 1000  # no tool says anything that matters further right, and patterns stay quick

_ENDLESS_NUMBER = re.compile(r"(\d{40})\d+")
_QUOTING = re.compile(r"(?: {0,3}> ?)+")
_FENCE = re.compile(r"(?:```|~~~)[`~]*[\w-]*$|\[/?(?:code|quote)\b[^\]]*\]$|</?(?:pre|code)>$")
_PROMPT = re.compile(
    r"(?:\([\w.-]{1,40}\) ){0,2}"
    r"(?:\[?[\w.-]{1,64}@(?P<host>[\w.-]{1,70})(?:[: ][^$#%>]{0,200}|\] ?)?[$#%>]"
    r"|PS [^>]{1,200}>|[$\u276f\u279c])"
    r"(?: (?P<command>.*))?$"
)


@dataclass(frozen=True)
class Section:
    """What one command printed, as far as the paste tells."""

    raw: str  # indented as it came, with lines of any length
    command: str = ""
    host: str = ""

    @cached_property
    def text(self) -> str:
        """Return the text without blank lines or indent, and with one space between words."""
        lines = (" ".join(line.split())[:MAX_LINE].strip("`") for line in self.raw.split("\n"))
        return "\n".join(_without_secrets(line) for line in lines if line)

    @cached_property
    def with_command(self) -> str:
        return f"{self.text}\n$ {self.command}"

    @cached_property
    def log(self) -> Log:
        return read_log(self.text)

    def has(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.text, re.MULTILINE))

    def every(self, pattern: str) -> list[Any]:
        return every(pattern, self.text)

    def first(self, pattern: str) -> str | None:
        return first(pattern, self.text)

    def last(self, pattern: str) -> str | None:
        return next(reversed(self.every(pattern)), None)

    def number(self, pattern: str) -> float | None:
        return number(self.first(pattern))

    def cleaned(self, unwrap: Unwrap) -> list["Section"]:
        """Return each host's part, without the lines' prefixes."""
        hosts = prefixes.split(self.raw.split("\n"), unwrap)
        return [
            replace(self, raw="\n".join(line.rstrip() for line in own), host=host or self.host)
            for host, own in hosts.items()
        ]


def _without_secrets(line: str) -> str:
    return secrets.masked(line, secrets.found_in(line)) if "hf_" in line or "@" in line else line


def sections(paste: str) -> Iterator[Section]:
    text = plain(paste)
    lines: list[str] = []
    command = host = ""
    for line in _ENDLESS_NUMBER.sub(r"\1", text).split("\n"):
        quoting = _QUOTING.match(line)
        if quoting:
            line = line[quoting.end() :]
        start = line.strip()[:MAX_LINE]
        prompt = _PROMPT.match(start)
        if prompt or _FENCE.match(start):
            if command or "".join(lines).strip():
                yield Section("\n".join(lines), command, host)
            lines = []
            named = prompt.groupdict("") if prompt else {}
            command = named.get("command", "")
            host = named.get("host", "")
        else:
            lines.append(line)
    if command or "".join(lines).strip():
        yield Section("\n".join(lines), command, host)
