"""Removes what pdsh, Compose, the journal, Ray or a clock put before each line."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

MOST = 0.5  # of the lines must name a host for any to count

_HOST = re.compile(
    r"(?:([a-z][\w.-]{0,69}|\d+(?:\.\d+){3})(?::| {1,40}\|)|\[([a-z][\w./-]{0,69})\])(?: |$)",
    re.IGNORECASE,
)
# What tools themselves begin their lines with.
_NO_HOST = re.compile(
    r"(?:roce|mlx|en[pPx]|eth\d|wl|ipv[46]\.|python|cc1|rank\d|dhcp|GENERAL\.|IP[46]\.).*"
    r"|.*\.(?:py|sh|cu|cpp|cc|c|h)"
    r"|[A-Z\d]+|\D*_\D*|data|docker|error|warning|bash|sh|ninja|make|fatal|main"
    r"|kernel|driver|version|state|status|name|rate"
)
_LIKE_A_HOST = re.compile(r"^(?:[^_]*\d[^_]*|.*_\d+|(?:spark|dgx|node|head|worker)[\w.-]*)$")
_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,]{0,10}(?:Z|[+-]\d\d:?\d\d)?"
_DAY = r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d{1,9})?"
_STAMPS = (
    rf"(?:{_TIME}|{_DAY}) [\w.-]{{1,70}} (?:[\w.@()-]{{1,70}}\[\d+\]:|(?=kernel: ))",  # the journal
    rf"{_TIME}|\[{_TIME}\]|{_DAY}|\[\d\d:\d\d:\d\d[\d.]{{0,10}}\]",
    r"\[(?:rank|default)\d+\]:|\[\d+,\d+\]<std(?:out|err)>:",  # PyTorch, mpirun
    # Ray; vLLM is known by its own.
    r"\((?!APIServer|EngineCore|Worker)[\w.-]{1,60} pid=\d+(?:, ip=[\d.]+)?\)",
    r"#\d+ \d+\.\d+",  # docker build
)
_STAMP = re.compile(rf"(?:(?:{'|'.join(_STAMPS)})(?: |$|(?<=[: ]))){{1,4}}")


def has_prefix_like(line: str, other: str) -> bool:
    """Say whether the line begins with a timestamp, or both lines begin with a host."""
    return bool(_STAMP.match(line) or (_LIKE_A_HOST.search(_host(line)) and _host(other)))


def _host(line: str) -> str:
    match = _HOST.match(line)
    name = (match[1] or match[2]) if match else ""
    return "" if _NO_HOST.fullmatch(name) and not name[:1].isdigit() else name


def _hosts(lines: Sequence[str]) -> set[str]:
    """Return the host names that begin most lines. One that looks unlike a host must repeat."""
    filled = [line for line in lines if line.strip()]
    counts = Counter(filter(None, map(_host, filled)))
    names = {
        name
        for name, count in counts.items()
        if _LIKE_A_HOST.search(name) or (count > 1 and name.islower() and len(counts) <= 8)
    }
    return names if names and sum(counts[name] for name in names) >= MOST * len(filled) else set()


def split(
    lines: Sequence[str], unwrap: Callable[[Sequence[str]], list[str]]
) -> dict[str, list[str]]:
    """Return each host's lines, unwrapped and without prefixes.

    A prefix that every line has was added after any wrapping.
    """
    hosts = _hosts(lines)
    if not all(_host(line) in hosts for line in lines if line.strip()):
        return {host: _unstamped(own) for host, own in _by_host(_unwrapped(lines, unwrap)).items()}
    return {host: _unstamped(_unwrapped(own, unwrap)) for host, own in _by_host(lines).items()}


def _unwrapped(lines: Sequence[str], unwrap: Callable[[Sequence[str]], list[str]]) -> list[str]:
    all_stamped = all(_STAMP.match(line) for line in lines if line.strip())
    return unwrap(_unstamped(lines) if all_stamped else lines)


def _unstamped(lines: Sequence[str]) -> list[str]:
    return [line[stamp.end() :] if (stamp := _STAMP.match(line)) else line for line in lines]


def _by_host(lines: Sequence[str]) -> dict[str, list[str]]:
    """Group the lines by host. A line that names none goes with the line before it."""
    hosts = _hosts(lines)
    host = ""
    by_host: dict[str, list[str]] = {}
    for line in lines:
        if hosts and _host(line) in hosts:
            host = _host(line)
            line = _HOST.sub("", line, 1)
        by_host.setdefault(host, []).append(line)
    return by_host
