"""Reads a list of hosts as people type and paste it."""

import csv
import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from cluster.results import Problem
from cluster.text import tidy

MAX_NODES = 16

# What a table's headings mean. Of the first three, the earliest that a row fills says where its
# node is.
_HEADINGS = {
    "address": r"ips?|ipv4|(ip ?)?address(es)?",
    "host": r"hosts?|host ?names?",
    "name": r"nodes?|names?",
    "user": r"(ssh )?(user ?(name)?|login)",
    "port": r"(ssh )?port",
}
_PLACES = ("address", "host", "name")
# A # inside a password starts no comment, or an error would show the password's start.
_COMMENT = re.compile(r"(?<!\S)#.*|#[^@]*$")
_WRAPPING = re.compile(r"```\w*|sep=.?")  # a chat's code fence, and Excel's hint
_BULLET = re.compile(r"^\s*(?:[-*•$]|\d{1,2}[.)])\s+")
_SSH_COMMAND = re.compile(
    r"ssh\s+(?:-p\s*(?P<before>\S+)\s+)?(?P<host>[^\s-]\S*)(?:\s+-p\s*(?P<after>\S+))?"
)
_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_-]{1,63}){0,8}")
_USER = re.compile(r"\w[\w.@\\-]{0,63}", re.ASCII)
_QUOTES = "\"'`“”‘’"  # noqa: RUF001


class Host(NamedTuple):
    address: str
    user: str = ""
    port: int | None = None

    def __str__(self) -> str:
        if self.port is None:
            return self.address
        address = f"[{self.address}]" if ":" in self.address else self.address
        return f"{address}:{self.port}"


def parse_hosts(text: str) -> list[Host]:
    """Parse names, addresses and `user@host:port`, between commas, semicolons, blanks or lines.

    Repeats are kept.
    """
    bare = (_BULLET.sub("", _COMMENT.sub("", line)) for line in tidy(text).split("\n"))
    lines = [line for line in bare if line.strip() and not _WRAPPING.fullmatch(line.strip())]
    hosts = _from_table_or_list(lines)
    if not hosts:
        fix = "Type a name or an address for each node, such as spark1.local."
        raise Problem("hosts", "No host was given.", fix)
    if len(set(hosts)) > MAX_NODES:
        summary = f"{len(set(hosts))} hosts were given, and a cluster holds at most {MAX_NODES}."
        raise Problem("hosts", summary, "Split them into several clusters.")
    return hosts


def _from_table_or_list(lines: list[str]) -> list[Host]:
    """Parse a table with headings, one node a row, or else a list. A table's title is skipped."""
    for number, line in enumerate(lines[:3]):
        if _meaning(line) in _PLACES and lines[number + 1 :]:
            return _from_list(lines[number + 1 :])
        delimiter = next((mark for mark in "\t;," if mark in line.strip()), " ")
        headings = [_meaning(cell) for cell in _cells(line, delimiter)]
        rows = [_cells(row, delimiter) for row in lines[number + 1 :]]
        is_even = delimiter != " " and rows and all(len(row) == len(headings) for row in rows)
        if set(headings) & set(_PLACES) and (is_even or sum(map(bool, headings)) > 1):
            return [
                host for row in rows for host in _from_row(dict(zip(headings, row, strict=False)))
            ]
    return _from_list(lines)


def _meaning(heading: str) -> str:
    words = re.sub(r"[_-]", " ", heading.lower()).strip(f" \t:,;{_QUOTES}")
    return next(
        (meaning for meaning, pattern in _HEADINGS.items() if re.fullmatch(pattern, words)), ""
    )


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip(f" {_QUOTES}") for cell in cells]


def _from_row(row: dict[str, str]) -> list[Host]:
    """Parse a table's row. A user or port written as in `user@host:port` overrides the columns."""
    place = next(filter(None, map(row.get, _PLACES)), "")
    return [
        host._replace(
            user=host.user or (read_user(row["user"]) if row.get("user") else ""),
            port=host.port or (read_port(row["port"]) if row.get("port") else None),
        )
        for host in _from_list([place])
    ]


def _from_list(lines: list[str]) -> list[Host]:
    return [_host(word) for line in lines for word in _words(line.strip())]


def _words(line: str) -> list[str]:
    command = _SSH_COMMAND.fullmatch(line)
    if command:
        port = command["before"] or command["after"]
        return [f"{command['host']}:{port}" if port else command["host"]]
    if re.match(rf"\[\s*[{_QUOTES}].*\]$", line):  # a list out of JSON or YAML
        line = line[1:-1]
    words = (word.strip(_QUOTES) for word in re.split(r"[\s,;]+", line))
    return [word for word in words if word and word.lower() != "and"]


def _host(word: str) -> Host:
    user, _, place = word.removeprefix("ssh://").rpartition("@")
    if ":" in user:  # not echoed: it holds a password
        raise Problem(
            "hosts",
            f"The entry for {place[:80]} holds a password.",
            "Give the password separately.",
        )
    place = re.sub(r"/\d{0,2}$", "", place)
    parts = re.fullmatch(r"\[(.+)\](?::(.*))?", place) or re.fullmatch(r"([^:]*):([^:]*)", place)
    address, port = parts.groups() if parts else (place, None)
    return Host(
        read_address(address), read_user(user) if user else "", read_port(port) if port else None
    )


def read_address(text: str) -> str:
    address = text.strip().rstrip(".")
    with suppress(ValueError):
        if re.fullmatch(r"[\w:.%-]+", address, re.ASCII):  # a zone may otherwise hold anything
            return str(IPv6Address(address))
    with suppress(ValueError):
        # The resolver would read 010 as octal, and 10.1 as 10.0.0.1.
        if re.fullmatch(r"[0-9.]+", address):
            return str(IPv4Address(".".join(str(int(part)) for part in address.split("."))))
        if _NAME.fullmatch(address.lower()):
            return address.lower()
    fix = "Write it like spark1.local, 192.168.1.20 or user@spark1:22."
    raise Problem("hosts", f"“{text[:80]}” is not a host name or an address.", fix)


def read_user(text: str) -> str:
    if not _USER.fullmatch(text.strip()):
        raise Problem(
            "hosts", f"“{text[:80]}” is not a user name.", "Give the name that you log in with."
        )
    return text.strip()


def read_port(text: str) -> int:
    if not (re.fullmatch(r"[0-9]{1,5}", text.strip()) and 0 < int(text) < 65536):
        raise Problem(
            "hosts", f"“{text[:80]}” is not a port from 1 to 65535.", "SSH usually listens on 22."
        )
    return int(text)


def node_name(hostname: str, taken: set[str]) -> str:
    """Return the host name, made safe for URLs and config files, and unique in its cluster."""
    base = re.sub(r"[^A-Za-z0-9_-]+", "-", hostname.partition(".")[0]).strip("-")[:63]
    # A node named localhost would make its peers' SSH settings redirect `ssh localhost`.
    if base.lower() in ("", "localhost"):
        base = "node"
    used = {name.lower() for name in taken}
    candidates = (base, *(f"{base}-{number}" for number in range(2, len(taken) + 3)))
    return next(name for name in candidates if name.lower() not in used)
