"""Takes secrets and identifying details out of a report. One value always gets the same stand-in."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Network, IPv6Address

from cluster.network.wiring import SWITCH
from cluster.nodes.facts.network.netconfig import MASK
from cluster.nodes.facts.node import Facts
from cluster.recipes import secrets
from cluster.validation.reports.report import Report

WITHHELD = "reason withheld"
# As a name, one of these says nothing about an owner, and replacing it would garble the report's own sentences.
COMMON_WORDS = (
    *(
        "cable",
        "cluster",
        "docker",
        "fabric",
        "gb10",
        "gpu",
        "link",
        "node",
        "pair",
        "port",
        "ring",
        "root",
    ),
    *("single", SWITCH, "test", "the", "unit", "user"),
)
# These are also part of products, versions and paths, so they count as names only alone and in lower case.
STOCK_NAMES = ("dgx", "nvidia", "spark", "ubuntu")
_HEX = "[0-9a-f]"
SERIALS = r"(?:Vendor SN[ \t]*:|DGX_SERIAL_NUMBER=)[ \t\"']*([^\s\"']+)"
_ASSIGNMENT = r"(?<![\w.-])([\w.-]{1,80})=(\"[^\"]*\"|'[^']*'|[^\s,;]+)"
# What is known by its shape, in the order of precedence.
SHAPES = {
    "key": r"(?:ssh-(?:ed25519|rsa)|ecdsa-sha2-\w+) AAAA[\w+/=]+",
    "fingerprint": rf"SHA256:[\w+/=]{{20,}}|MD5(?::{_HEX}{{2}}){{16}}",
    "home": r"(?<![\w.])(?:/home/[^/\s\"'`]*[\w$]|/Users/[\w.-]*\w|/root\b)",
    "login": r"(?<![\w.+-])[\w.+-]{1,64}@(?=[\w\[])",
    "id": rf"(?<=UUID=)[\w-]+|{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}|(?<![a-z0-9]){_HEX}{{32}}(?![a-z0-9])",
    "mac": rf"(?<![0-9a-f]){_HEX}{{2}}(?:[:-]{_HEX}{{2}}){{5}}(?!:?{_HEX})|(?:(?<=enx)|(?<=wlx)){_HEX}{{12}}",
    "guid": rf"(?<![\w:]){_HEX}{{4}}(?::{_HEX}{{4}}){{3}}(?!:?{_HEX})|\b(?:0x)?{_HEX}{{16}}\b",
    "ipv6": rf"(?<![\w:])(?:{_HEX}{{0,4}}:){{2,7}}(?:{_HEX}{{1,4}}(?!\w|\.\d)|(?<=::)(?!\w))",
    "ipv4": r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)",
}
LOCAL_NAME = (
    r"(?<![\w.-])(?:[\w-]{1,63}\.){1,6}"
    r"(?:local|lan|home|internal|localdomain|home\.arpa|ts\.net)\b(?![/-]|\.\w)"
)


def without_secrets(text: str) -> str:
    def mask(match: re.Match[str]) -> str:
        return f"{match[1]}={MASK}" if secrets.is_secret(match[1]) else match[0]

    return re.sub(_ASSIGNMENT, mask, secrets.masked(text, secrets.found_in(text)))


def anonymised(report: Report, facts: Facts, known: Mapping[str, Iterable[str]]) -> Report:
    """`known` lists, under `host`, `user` and `reason`, what the panel knows beyond the nodes' own reports."""
    disguise = _Disguise(report, facts, known)
    hidden = report.rewritten(disguise.text, disguise.name)
    results = [
        replace(result, accepted=WITHHELD) if result.accepted else result
        for result in hidden.results
    ]
    return replace(hidden, cluster="cluster", results=results, anonymous=True)


class _Disguise:
    def __init__(self, report: Report, facts: Facts, known: Mapping[str, Iterable[str]]) -> None:
        self._given: dict[tuple[str, str], str] = {}
        self._counts: Counter[str] = Counter()
        self._words: dict[str, str] = {}  # in lower case, each with its stand-in
        self._fabric: set[IPv4Network] = set()
        self._outside: set[IPv4Address | None] = set()
        for number, name in enumerate(report.wiring.nodes, 1):
            self._learn(name, f"node{number}")
        for name, node in facts.items():
            self._learn(node.identity.hostname, self.name(name))
        for cable in report.wiring.cables:
            self._learn_as("switch", [cable.switch])
        self._learn_as(
            "host",
            [*_former_members(report), *(n for result in report.results for n in result.nodes)],
        )
        for sort, words in known.items():
            self._learn_as(
                sort,
                [word for word in words if not re.fullmatch(r"[\d.]+|[\da-f:]*:[\da-f:]*", word)],
            )
        self._learn(report.cluster, "cluster")
        for result in report.results:
            self._learn(result.accepted, WITHHELD)
        for node in facts.values():
            self._learn_as("user", [node.raw.login.get("user", "")])
            self._learn(node.raw.login.get("home", "").rstrip("/"), "~")
            outputs = [
                *node.raw.files.values(),
                *(output.out for output in node.raw.commands.values()),
            ]
            serials = [
                *node.identity.machine.split("/"),
                *(s for out in outputs for s in re.findall(SERIALS, out)),
            ]
            self._learn_as("serial", [serial for serial in serials if len(serial) > 4])
            self._outside |= {
                node.panel_address,
                *(r.via for r in node.routes if r.device not in node.fabric_names),
            }
            for interface in node.interfaces.values():
                if interface.name in node.fabric_names:
                    self._fabric |= {
                        address.network for address in interface.addresses if address.is_private
                    }
                else:
                    self._outside |= {address.ip for address in interface.addresses}
        self._lans = {
            address.network
            for node in facts.values()
            for interface in node.interfaces.values()
            for address in interface.addresses
            if interface.name not in node.fabric_names
        }
        words = "|".join(map(_pattern_of, sorted(self._words, key=len, reverse=True))) or "(?!)"
        shapes = "|".join(f"(?P<{sort}>{pattern})" for sort, pattern in SHAPES.items())
        # One pass, so that a stand-in is never taken for a name. A host name takes its domain along.
        named = rf"(?<![a-z0-9])(?P<word>{words})(?![a-z0-9])(?P<domain>(?:\.[a-z][\w-]*)*)"
        self._pattern = re.compile(f"{shapes}|{named}|(?P<host>{LOCAL_NAME})", re.IGNORECASE)

    def name(self, name: str) -> str:
        return self._words.get(name.lower(), name)

    def text(self, text: str) -> str:
        return self._pattern.sub(self._replace, text)

    def _learn(self, word: str, stand_in: str) -> None:
        if is_telling(word):
            self._words.setdefault(word.lower(), stand_in)

    def _learn_as(self, sort: str, words: Iterable[str]) -> None:
        for word in words:
            if is_telling(word) and word.lower() not in self._words:
                self._learn(word, WITHHELD if sort == "reason" else self._stand_in(sort, word))

    def _stand_in(self, sort: str, value: str) -> str:
        key = sort, value.lower().replace("-", ":")
        if key not in self._given:
            self._counts[sort] += 1
            self._given[key] = f"{sort}-{self._counts[sort]}"
        return self._given[key]

    def _replace(self, match: re.Match[str]) -> str:
        word = match["word"]
        if word:
            ending = re.search(r"\.(?:yaml|conf|service|nmconnection)$", match["domain"])
            return self._words.get(word.lower(), "name") + (ending[0] if ending else "")
        sort, value = match.lastgroup or "", match[0]
        if sort == "home":
            return "~"
        if sort == "login":
            return f"{self._stand_in('user', value[:-1])}@"
        if sort in ("ipv4", "ipv6"):
            return value if self._may_show(sort, value) else self._stand_in("address", value)
        return self._stand_in(sort, value)

    def _may_show(self, sort: str, value: str) -> bool:
        """The fabric's own addresses explain findings and identify nobody. So does what is no address at all."""
        with suppress(ValueError):
            if sort == "ipv6":
                return IPv6Address(value).is_unspecified
            address = IPv4Address(value)
            if address.is_unspecified or address.is_link_local:
                return True
            shared = address in self._outside or any(address in network for network in self._lans)
            return not shared and any(address in network for network in self._fabric)
        return True


def _pattern_of(word: str) -> str:
    return rf"(?<![/.=_-])(?-i:{word})(?![/_-])" if word in STOCK_NAMES else re.escape(word)


def is_telling(word: str) -> bool:
    return (
        len(word) > 1
        and not (word.isdecimal() and len(word) < 5)
        and word.lower() not in COMMON_WORDS
    )


def _former_members(report: Report) -> list[str]:
    """A node that has left is known only from the sentence that says so."""
    subjects = (
        change.partition(": ")[0] for change in report.changes or () if "left the cluster" in change
    )
    return [name for subject in subjects for name in re.split(r", | and ", subject)]
