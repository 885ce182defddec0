"""Kernels and drivers that are known to cause trouble: the shipped list, and the owner's additions."""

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
        """7.0.0-1019 covers 7.0.0-1019-nvidia and the package's 7.0.0-1019.19, but not 7.0.0-10190."""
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
        """`packages` are for a kernel that is yet to boot: only its options tell of a running one."""
        return _worst(
            tuple(e for e in self.kernels if e.unless_package not in packages), version, cmdline
        )

    def driver(self, version: str) -> Entry | None:
        return _worst(self.drivers, version, "")

    def __or__(self, other: "KnownBad") -> "KnownBad":
        return KnownBad(
            self.kernels + other.kernels,
            self.drivers + other.drivers,
            self.problem or other.problem,
        )


def has_option(cmdline: str, option: str) -> bool:
    """Of two values for one name, the kernel takes the last."""
    name = option.partition("=")[0]
    return [word for word in cmdline.split() if word.partition("=")[0] == name][-1:] == [option]


def _worst(entries: tuple[Entry, ...], version: str, cmdline: str) -> Entry | None:
    matching = [
        e
        for e in entries
        if version and e.covers(version) and not has_option(cmdline, e.unless_option)
    ]
    worst = min(
        matching, key=lambda entry: ("ok", "fail", "warn", "info").index(entry.status), default=None
    )
    return None if worst and worst.status == "ok" else worst


@cache
def shipped() -> KnownBad:
    return parse_known_bad(Path(__file__).with_name(FILE).read_text("utf-8"))


def malformed(name: str, cause: str, line: int | None = None) -> Problem:
    summary = f"{name}{f', line {line}' if line else ''}: {cause}."
    return Problem("versions.list", summary, "Correct it; docs/repairs.md describes the format.")


def parse_known_bad(text: str, name: str = FILE) -> KnownBad:
    """Works on YAML's nodes, so that 580.10 stays as written and every fault has its line."""
    try:
        root = read_document(text, MAX_BYTES).root
    except Empty:
        return KnownBad()
    except Malformed as fault:
        raise malformed(
            name, fault.cause if fault.line else f"it {fault.cause}", fault.line
        ) from None
    found: dict[str, tuple[Entry, ...]] = {}
    for section, rows in _mapping(root, SECTIONS, name).items():
        if rows.value and not isinstance(rows, yaml.SequenceNode):
            raise _fault(
                name, rows, f"`{section}` must be a list, each entry starting with “- version:”"
            )
        found[section] = tuple(_entry(row, name) for row in rows.value)
    return KnownBad(found.get("kernels", ()), found.get("drivers", ()))


def _fault(name: str, node: yaml.Node, cause: str) -> Problem:
    return malformed(name, cause, node.start_mark.line + 1)


def _mapping(node: yaml.Node, allowed: tuple[str, ...], name: str) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise _fault(name, node, f"expected `{allowed[0]}:` or `{allowed[1]}:` here")
    found = {}
    for key, value in node.value:
        word = plain_key(key.value) if isinstance(key.value, str) else ""
        if word not in allowed:
            raise _fault(name, key, f"`{word[:40]}` is not one of {listed(allowed)}")
        if word in found:
            raise _fault(name, key, f"`{word}` is given twice")
        found[word] = value
    return found


def _entry(node: yaml.Node, name: str) -> Entry:
    values: dict[str, Any] = {}
    for field, value in _mapping(node, tuple(FIELDS), name).items():
        pattern, meaning = FIELDS[field]
        if not (
            isinstance(value.value, str)
            and re.fullmatch(pattern, text := " ".join(value.value.split()))
        ):
            raise _fault(name, value, f"`{field}` must be {meaning}")
        values[field] = text
    status = cast(Severity, values.pop("status", "fail").lower())
    lacking = [f"`{field}`" for field in ("version", "problem") if field not in values]
    if lacking:
        raise _fault(name, node, f"this entry lacks {listed(lacking)}")
    rdma_only = values.pop("rdma_only", "").lower() in ("true", "yes")
    return Entry(**values, status=status, rdma_only=rdma_only)
