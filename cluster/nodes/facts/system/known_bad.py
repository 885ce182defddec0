"""Parses lists of kernels and drivers with known faults: the shipped one, and the owner's."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Literal, cast

import yaml

from cluster.document import Empty, Malformed, plain_key, read_document
from cluster.results import Problem, Result
from cluster.text import listed

FILE = "known-bad.yaml"
MAX_BYTES = 64 * 1024
SECTIONS = ("kernels", "drivers")
# Each field's pattern, and that in words.
FIELDS = {
    "version": (r"[\w.*+~-]{1,64}", "a version such as 7.0.0-1019 or 580.*"),
    "problem": (r".{1,500}", "a sentence of at most 500 characters"),
    "fix": (r".{0,500}", "a sentence of at most 500 characters"),
    "status": (r"(?i)fail|warn|info|ok", "fail, warn, info or ok"),
    "unless_option": (r"(?a)[\w.,:=/-]{0,100}", "one kernel option, such as kho=off"),
    "unless_package": (r"([a-z0-9][a-z0-9+.-]{1,99})?", "the name of one package"),
    "rdma_only": (r"(?i)true|false|yes|no", "true or false"),
    "source": (r".{0,500}", "at most 500 characters"),
}

Severity = Literal["fail", "warn", "info", "ok"]


@dataclass(frozen=True)
class Entry:
    version: str
    problem: str
    fix: str = ""
    status: Severity = "fail"
    unless_option: str = ""  # a kernel option that cures it
    unless_package: str = ""  # a package that sets that option
    rdma_only: bool = False  # a unit on its own is not affected
    source: str = ""

    def covers(self, version: str) -> bool:
        """Return whether the entry applies to this version.

        7.0.0-1019 covers 7.0.0-1019-nvidia and the package's 7.0.0-1019.19, but not 7.0.0-10190.
        """
        return any(
            fnmatchcase(version.lower(), self.version.lower() + rest) for rest in ("", "[-.+~_]*")
        )


@dataclass(frozen=True)
class KnownBad:
    kernels: tuple[Entry, ...] = ()
    drivers: tuple[Entry, ...] = ()
    problem: Result | None = None  # why the owner's additions are left out

    def kernel(
        self, version: str, cmdline: str = "", packages: Collection[str] = ()
    ) -> Entry | None:
        """Return the entry for this kernel, if it has a known fault.

        Give `packages` only for a kernel that has yet to boot. For a running one, only its options
        count.
        """
        entries = tuple(entry for entry in self.kernels if entry.unless_package not in packages)
        return _worst(entries, version, cmdline)

    def driver(self, version: str) -> Entry | None:
        return _worst(self.drivers, version, "")

    def __or__(self, other: "KnownBad") -> "KnownBad":
        return KnownBad(
            self.kernels + other.kernels,
            self.drivers + other.drivers,
            self.problem or other.problem,
        )


def has_option(cmdline: str, option: str) -> bool:
    """Return whether the option is set. Of two values for one name, the kernel takes the last."""
    name = option.partition("=")[0]
    return [word for word in cmdline.split() if word.partition("=")[0] == name][-1:] == [option]


def _worst(entries: tuple[Entry, ...], version: str, cmdline: str) -> Entry | None:
    matching = [
        entry
        for entry in entries
        if version and entry.covers(version) and not has_option(cmdline, entry.unless_option)
    ]
    precedence = ("ok", "fail", "warn", "info")
    worst = min(matching, key=lambda entry: precedence.index(entry.status), default=None)
    return None if worst and worst.status == "ok" else worst


@cache
def shipped() -> KnownBad:
    return parse_known_bad(Path(__file__).with_name(FILE).read_text("utf-8"))


def malformed(name: str, cause: str, line: int | None = None) -> Problem:
    summary = f"{name}{f', line {line}' if line else ''}: {cause}."
    return Problem("versions.list", summary, "Correct the file. The manual describes its format.")


def parse_known_bad(text: str, name: str = FILE) -> KnownBad:
    """Parse a list from its YAML nodes, so that 580.10 stays as written and errors have a line."""
    try:
        root = read_document(text, MAX_BYTES).root
    except Empty:
        return KnownBad()
    except Malformed as fault:
        cause = fault.cause if fault.line else f"it {fault.cause}"
        raise malformed(name, cause, fault.line) from None
    parsed: dict[str, tuple[Entry, ...]] = {}
    for section, rows in _mapping(root, SECTIONS, name).items():
        if rows.value and not isinstance(rows, yaml.SequenceNode):
            raise _fault(
                name, rows, f"`{section}` must be a list, each entry starting with “- version:”"
            )
        parsed[section] = tuple(_entry(row, name) for row in rows.value)
    return KnownBad(parsed.get("kernels", ()), parsed.get("drivers", ()))


def _fault(name: str, node: yaml.Node, cause: str) -> Problem:
    return malformed(name, cause, node.start_mark.line + 1)


def _mapping(node: yaml.Node, allowed: tuple[str, ...], name: str) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise _fault(name, node, f"expected `{allowed[0]}:` or `{allowed[1]}:` here")
    parsed = {}
    for key, value in node.value:
        word = plain_key(key.value) if isinstance(key.value, str) else ""
        if word not in allowed:
            raise _fault(name, key, f"`{word[:40]}` is not one of {listed(allowed)}")
        if word in parsed:
            raise _fault(name, key, f"`{word}` is given twice")
        parsed[word] = value
    return parsed


def _entry(node: yaml.Node, name: str) -> Entry:
    values: dict[str, Any] = {}
    for field, value in _mapping(node, tuple(FIELDS), name).items():
        pattern, meaning = FIELDS[field]
        text = " ".join(value.value.split()) if isinstance(value.value, str) else None
        if text is None or not re.fullmatch(pattern, text):
            raise _fault(name, value, f"`{field}` must be {meaning}")
        values[field] = text
    status = cast(Severity, values.pop("status", "fail").lower())
    lacking = [f"`{field}`" for field in ("version", "problem") if field not in values]
    if lacking:
        raise _fault(name, node, f"this entry lacks {listed(lacking)}")
    rdma_only = values.pop("rdma_only", "").lower() in ("true", "yes")
    return Entry(**values, status=status, rdma_only=rdma_only)
