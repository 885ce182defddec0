"""Makes a bundle fit to hand out. Unlike a report's, its stand-ins must still parse and be judged alike."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from cluster import redaction
from cluster.network.switches.facts import ETHERNET, MONITOR
from cluster.nodes.facts.raw import Raw
from cluster.results import Result
from cluster.validation.reports import privacy
from cluster.validation.reports.bundle.contents import Bundle
from cluster.validation.reports.bundle.rewriting import rewritten
from cluster.validation.reports.bundle.stand_ins import StandIns
from cluster.validation.reports.bundle.trimming import trimmed

_SHAPES = {
    "key": r"(?<![\w+/])(?-i:AAAA)[\w+/=]+",
    "fingerprint": privacy.SHAPES["fingerprint"],
    "model": r"(?<=/models--)[^/\s]+",
    "keyfile": (
        r"(?<=/\.ssh/)(?!(?:id_patchbay|authorized_keys|known_hosts|config)(?![\w-]))[^/\s\"'`:]+?"
        r"(?=(?:\.pub)?(?:[/\s\"'`:]|$))"
    ),
    "user": r"(?:(?<=/home/)|(?<=/linger/))[^/\s\"'`]*[\w$]",
    "mail": r"(?<![\w.+-])[\w.+-]{1,64}@[a-z][\w-]*(?:\.[a-z][\w-]*)+",
    "id": privacy.SHAPES["id"],
    "ipv6": (
        rf"(?<![\w:])[0-9a-f]{{4}}(?::[0-9a-f]{{4}}){{7}}(?![\w:])|(?![0-9a-f]{{4}}(?::[0-9a-f]{{4}}){{3}}(?!:))"
        rf"(?![0-9a-f]{{2}}(?::[0-9a-f]{{2}}){{5}}(?![\w:])){privacy.SHAPES['ipv6']}"
    ),
    "mac": privacy.SHAPES["mac"],
    "guid": privacy.SHAPES["guid"],
    "ipv4": privacy.SHAPES["ipv4"] + r"(?:/\d\d?\b)?",
}
_FILE_ENDING = re.compile(r"\.(?:yaml|conf|service|nmconnection|pub)$")


def without_secrets(bundle: Bundle) -> Bundle:
    """Those known by their shape. The ones that the panel knows, and netplan's, were never stored."""

    def masked(text: str) -> str:
        return redaction.by_shape(privacy.without_secrets(text))

    return rewritten(bundle, masked, masked)


def anonymised(bundle: Bundle, known: Mapping[str, Iterable[str]]) -> Bundle:
    """`known` lists words by their sort. They can only be in the panel's own sentences."""
    bundle = _without_reasons(trimmed(bundle))
    disguise = _Disguise(bundle, known)
    return rewritten(bundle, disguise.text, disguise.sentence)


def _without_reasons(bundle: Bundle) -> Bundle:
    def withheld(results: Iterable[Result]) -> tuple[Result, ...]:
        return tuple(replace(r, accepted=privacy.WITHHELD) if r.accepted else r for r in results)

    evidence = replace(bundle.evidence, earlier=withheld(bundle.evidence.earlier))
    return replace(
        bundle, evidence=evidence, judged=withheld(bundle.judged), others=withheld(bundle.others)
    )


class _Disguise:
    def __init__(self, bundle: Bundle, known: Mapping[str, Iterable[str]]) -> None:
        self._stand_ins = StandIns()
        self._words: dict[str, str] = {}  # in lower case, each with its stand-in
        evidence = bundle.evidence
        for number, name in enumerate(evidence.wiring.nodes, 1):
            self._learn(name, f"node{number}")
        self._learn_as(
            "host",
            (name for result in (*evidence.earlier, *bundle.others) for name in result.nodes),
        )
        for name, node in (*evidence.facts.items(), *evidence.previous.items()):
            self._learn_of_node(name, node.raw)
        self._learn_of_switches(bundle)
        # Netplan reads its files in the order of their names, which hold ids.
        paths = json.dumps([list(node.raw.files) for node in evidence.facts.values()])
        for found in sorted(re.findall(_SHAPES["id"], paths)):
            self._stand_ins.id(found)
        self._in_facts = self._pattern()
        for sort, words in known.items():
            self._learn_as(
                sort,
                (word for word in words if not re.fullmatch(r"[\d.]+|[\da-f:]*:[\da-f:]*", word)),
            )
        self._in_sentences = self._pattern()

    def text(self, text: str) -> str:
        return self._in_facts.sub(self._replace, text)

    def sentence(self, text: str) -> str:
        return self._in_sentences.sub(self._replace, text)

    def _learn_of_node(self, name: str, raw: Raw) -> None:
        hostname = raw.text("/proc/sys/kernel/hostname")
        for word in (hostname, hostname.partition(".")[0]):
            self._learn(
                word, self._words.get(name.lower()) or self._stand_ins.word("host", hostname)
            )
        home = raw.login.get("home", "").rstrip("/")
        self._learn_as("user", [raw.login.get("user", ""), home.rpartition("/")[2]])
        texts = [*raw.files.values(), *(output.out for output in raw.commands.values())]
        serials = [serial for text in texts for serial in re.findall(privacy.SERIALS, text)]
        self._learn_as(
            "serial",
            (s for s in (raw.text("/sys/class/dmi/id/product_serial"), *serials) if len(s) > 4),
        )

    def _learn_of_switches(self, bundle: Bundle) -> None:
        evidence = bundle.evidence
        names = [
            *(switch.name for switch in evidence.switching.switches),
            *(c.box for c in evidence.wiring.cables),
        ]
        self._learn_as("switch", names)
        for facts in evidence.switch_facts.values():
            self._learn_as(
                "serial", (row.get("sfp-vendor-serial", "").strip() for row in facts.rows(MONITOR))
            )
            renamed = (
                row for row in facts.rows(ETHERNET) if row.get("name") != row.get("default-name")
            )
            self._learn_as("port", (row.get("name", "") for row in renamed))

    def _learn(self, word: str, stand_in: str) -> None:
        if _is_telling(word):
            self._words.setdefault(word.lower(), stand_in)

    def _learn_as(self, sort: str, words: Iterable[str]) -> None:
        for word in words:
            if _is_telling(word) and word.lower() not in self._words:
                self._learn(word, self._stand_ins.word(sort, word))

    def _pattern(self) -> re.Pattern[str]:
        """One pass, so that a stand-in is never taken for a name. A host name takes its domain along."""
        words = "|".join(map(re.escape, sorted(self._words, key=len, reverse=True))) or "(?!)"
        shapes = "|".join(f"(?P<{sort}>{pattern})" for sort, pattern in _SHAPES.items())
        named = rf"(?<![a-z0-9])(?P<word>{words})(?![a-z0-9])(?P<domain>(?:\.[a-z][\w-]*)*)"
        return re.compile(f"{shapes}|{named}|(?P<host>{privacy.LOCAL_NAME})", re.IGNORECASE)

    def _replace(self, match: re.Match[str]) -> str:
        word = match["word"]
        if word:
            ending = _FILE_ENDING.search(match["domain"])
            return self._words.get(word.lower(), "name") + (ending[0] if ending else "")
        sort, value = match.lastgroup or "", match[0]
        if sort in ("id", "mac", "guid", "ipv4", "ipv6"):
            return str(getattr(self._stand_ins, sort)(value))
        if sort == "key":
            return f"AAAAkey{self._stand_ins.number(sort, value)}"
        if sort == "user" and (value.lower() in self._words or not _is_telling(value)):
            return self._words.get(value.lower(), value)
        return self._stand_ins.word(sort, value)


def _is_telling(word: str) -> bool:
    return privacy.is_telling(word) and word.lower() not in privacy.STOCK_NAMES
