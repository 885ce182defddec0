"""Finds the names and identifiers in a text, and replaces each with its pseudonym."""

import re
from collections.abc import Callable, Iterable, Mapping

from cluster.network.wiring import SWITCH, Wiring
from cluster.nodes.facts.raw import Raw
from cluster.validation.reports.pseudonyms import Style

WITHHELD = "reason withheld"
# As a name, one of these says nothing about an owner, and replacing it would garble our sentences.
_COMMON_WORDS = re.compile(
    f"cable|cluster|docker|fabric|gb10|gpu|link|node|pair|port|ring|root|single|{SWITCH}"
    "|test|the|unit|user"
)
_ADDRESS = re.compile(r"[\d.]+|[\da-f:]*:[\da-f:]*")
_SERIAL = re.compile(r"(?:Vendor SN[ \t]*:|DGX_SERIAL_NUMBER=)[ \t\"']*([^\s\"']+)")
_FILE_ENDING = re.compile(r"\.(?:yaml|conf|service|nmconnection|pub)$")
_LOCAL_NAME = (
    r"(?<![\w.-])(?:[\w-]{1,63}\.){1,6}"
    r"(?:local|lan|home|internal|localdomain|home\.arpa|ts\.net)\b(?![/-]|\.\w)"
)

KnownWords = Mapping[str, Iterable[str]]  # by kind, such as "host", "user" or "reason"


class Anonymiser:
    """Replaces the words that it has learnt, and whatever has the shape of an identifier.

    One value always gets the same pseudonym. The style decides what pseudonyms look like.
    """

    def __init__(self, style: Style, wiring: Wiring) -> None:
        self._style = style
        self._words: dict[str, str] = {}  # in lower case, each with its pseudonym
        for number, name in enumerate(wiring.nodes, 1):
            self.learn_as(name, f"node{number}")
        self.learn("switch", (cable.box for cable in wiring.cables))

    def learn_as(self, word: str, pseudonym: str) -> None:
        if self._identifies(word):
            self._words.setdefault(word.lower(), pseudonym)

    def learn(self, kind: str, words: Iterable[str]) -> None:
        """Give each new word the next pseudonym of its kind, such as `host-2`."""
        for word in filter(self._identifies, words):
            if word.lower() not in self._words:
                self.learn_as(word, WITHHELD if kind == "reason" else self._style.word(kind, word))

    def learn_known(self, known: KnownWords) -> None:
        """Learn the words that the panel knows. Addresses are found by their shape instead."""
        for kind, words in known.items():
            self.learn(kind, (word for word in words if not _ADDRESS.fullmatch(word)))

    def learn_node(self, name: str, raw: Raw, more_serials: Iterable[str] = ()) -> None:
        """Learn the host name, the login user and the serial numbers that a node reports."""
        hostname = raw.text("/proc/sys/kernel/hostname")
        pseudonym = self._words.get(name.lower()) or self._style.word("host", hostname)
        self.learn_as(hostname, pseudonym)
        self.learn_as(hostname.partition(".")[0], pseudonym)
        home = raw.login.get("home", "").rstrip("/")
        self.learn("user", [raw.login.get("user", ""), home.rpartition("/")[2]])
        serials = [*more_serials, raw.text("/sys/class/dmi/id/product_serial")]
        for text in (*raw.files.values(), *(output.out for output in raw.commands.values())):
            serials += _SERIAL.findall(text)
        self.learn("serial", (serial for serial in serials if len(serial) > 4))

    def name(self, name: str) -> str:
        """Return the pseudonym of a whole name, or the name itself if it was not learnt."""
        return self._words.get(name.lower(), name)

    def rewriter(self) -> Callable[[str], str]:
        """Return a function that anonymises a text, with the words learnt so far.

        It makes one pass, so that a pseudonym is never taken for a name.
        """
        longest_first = sorted(self._words, key=len, reverse=True)
        words = "|".join(map(self._style.pattern_of, longest_first)) or "(?!)"
        shapes = "|".join(f"(?P<{kind}>{shape})" for kind, shape in self._style.shapes.items())
        # A host name is replaced together with its domain.
        named = rf"(?<![a-z0-9])(?P<word>{words})(?![a-z0-9])(?P<domain>(?:\.[a-z][\w-]*)*)"
        pattern = re.compile(f"{shapes}|{named}|(?P<host>{_LOCAL_NAME})", re.IGNORECASE)
        return lambda text: pattern.sub(self._replace, text)

    def _replace(self, match: re.Match[str]) -> str:
        if match["word"]:
            ending = _FILE_ENDING.search(match["domain"])
            return self._words.get(match["word"].lower(), "name") + (ending[0] if ending else "")
        kind, value = match.lastgroup or "", match[0]
        if kind == "user" and (value.lower() in self._words or not self._identifies(value)):
            return self.name(value)
        return self._style.pseudonym(kind, value)

    def _identifies(self, word: str) -> bool:
        return (
            len(word) > 1
            and not (word.isdecimal() and len(word) < 5)
            and not _COMMON_WORDS.fullmatch(word.lower())
            and word.lower() not in self._style.kept_words
        )
