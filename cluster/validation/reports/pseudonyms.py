"""The two styles of pseudonym: readable ones for reports, and parseable ones for bundles."""

import re
from collections import defaultdict
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address
from uuid import UUID

from cluster.nodes.facts.node import Facts

_STOCK_NAMES = ("dgx", "nvidia", "spark", "ubuntu")  # also part of products, versions and paths
_HEX = "[0-9a-f]"
_FINGERPRINT = rf"SHA256:[\w+/=]{{20,}}|MD5(?::{_HEX}{{2}}){{16}}"
_ID = (
    rf"(?<=UUID=)[\w-]+|{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"
    rf"|(?<![a-z0-9]){_HEX}{{32}}(?![a-z0-9])"
)
_MAC = (
    rf"(?<![0-9a-f]){_HEX}{{2}}(?:[:-]{_HEX}{{2}}){{5}}(?!:?{_HEX})"
    rf"|(?:(?<=enx)|(?<=wlx)){_HEX}{{12}}"
)
_GUID = rf"(?<![\w:]){_HEX}{{4}}(?::{_HEX}{{4}}){{3}}(?!:?{_HEX})|\b(?:0x)?{_HEX}{{16}}\b"
_IPV6 = rf"(?<![\w:])(?:{_HEX}{{0,4}}:){{2,7}}(?:{_HEX}{{1,4}}(?!\w|\.\d)|(?<=::)(?!\w))"
_IPV4 = r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"

_SHARED = IPv4Network("100.64.0.0/10")  # carriers and Tailscale
_RESERVED = 240  # this first octet and the 14 after it lead nowhere


class Style:
    """Numbers the values of each kind in the order in which they are met."""

    shapes: dict[str, str]  # a pattern for each kind of identifier; the earlier one wins
    kept_words: tuple[str, ...] = ()

    def __init__(self) -> None:
        self._numbers: dict[str, dict[object, int]] = defaultdict(dict)

    def number(self, kind: str, value: object) -> int:
        numbers = self._numbers[kind]
        return numbers.setdefault(value, len(numbers) + 1)

    def word(self, kind: str, value: str) -> str:
        """Return a pseudonym such as `mac-2`. Case and a MAC's separators make no difference."""
        return f"{kind}-{self.number(kind, value.lower().replace('-', ':'))}"

    def pattern_of(self, word: str) -> str:
        """Return the pattern for a name. A stock name counts only alone and in lower case."""
        return rf"(?<![/.=_-])(?-i:{word})(?![/_-])" if word in _STOCK_NAMES else re.escape(word)

    def pseudonym(self, kind: str, value: str) -> str:
        """Return the pseudonym for a value that one of the shapes has matched."""
        raise NotImplementedError


class Readable(Style):
    """Pseudonyms for people to read, such as `address-1`.

    The 200G network's private addresses stay, because they explain findings and identify nobody.
    """

    shapes = {
        "key": r"(?:ssh-(?:ed25519|rsa)|ecdsa-sha2-\w+) AAAA[\w+/=]+",
        "fingerprint": _FINGERPRINT,
        "home": r"(?<![\w.])(?:/home/[^/\s\"'`]*[\w$]|/Users/[\w.-]*\w|/root\b)",
        "login": r"(?<![\w.+-])[\w.+-]{1,64}@(?=[\w\[])",
        "id": _ID,
        "mac": _MAC,
        "guid": _GUID,
        "ipv6": _IPV6,
        "ipv4": _IPV4,
    }

    def __init__(self, facts: Facts) -> None:
        super().__init__()
        self._fabric: set[IPv4Network] = set()
        self._outside: set[IPv4Network] = set()
        for node in facts.values():
            gateways = (route.via for route in node.routes if route.device not in node.fabric_names)
            self._outside.update(map(IPv4Network, filter(None, (node.panel_address, *gateways))))
            for interface in node.interfaces.values():
                for address in interface.addresses:
                    if interface.name not in node.fabric_names:
                        self._outside.add(address.network)
                    elif address.is_private:
                        self._fabric.add(address.network)

    def pseudonym(self, kind: str, value: str) -> str:
        if kind == "home":
            return "~"
        if kind == "login":
            return f"{self.word('user', value[:-1])}@"
        if kind in ("ipv4", "ipv6"):
            return value if self._may_show(kind, value) else self.word("address", value)
        return self.word(kind, value)

    def _may_show(self, kind: str, value: str) -> bool:
        with suppress(ValueError):
            if kind == "ipv6":
                return IPv6Address(value).is_unspecified
            address = IPv4Address(value)
            if address.is_unspecified or address.is_link_local:
                return True
            is_outside = any(address in network for network in self._outside)
            return not is_outside and any(address in network for network in self._fabric)
        return True  # it only looks like an address


class Parseable(Style):
    """Pseudonyms that parse as what they replace, so that the checks judge them alike.

    They keep what the checks compare: equality, subnets and order.
    """

    kept_words = _STOCK_NAMES
    shapes = {
        "key": r"(?<![\w+/])(?-i:AAAA)[\w+/=]+",
        "fingerprint": _FINGERPRINT,
        "model": r"(?<=/models--)[^/\s]+",
        "keyfile": (
            r"(?<=/\.ssh/)(?!(?:id_patchbay|authorized_keys|known_hosts|config)(?![\w-]))"
            r"[^/\s\"'`:]+?(?=(?:\.pub)?(?:[/\s\"'`:]|$))"
        ),
        "user": r"(?:(?<=/home/)|(?<=/linger/))[^/\s\"'`]*[\w$]",
        "mail": r"(?<![\w.+-])[\w.+-]{1,64}@[a-z][\w-]*(?:\.[a-z][\w-]*)+",
        "id": _ID,
        "ipv6": (
            rf"(?<![\w:]){_HEX}{{4}}(?::{_HEX}{{4}}){{7}}(?![\w:])"
            rf"|(?!{_HEX}{{4}}(?::{_HEX}{{4}}){{3}}(?!:))"
            rf"(?!{_HEX}{{2}}(?::{_HEX}{{2}}){{5}}(?![\w:])){_IPV6}"
        ),
        "mac": _MAC,
        "guid": _GUID,
        "ipv4": _IPV4 + r"(?:/\d\d?\b)?",
    }

    def __init__(self) -> None:
        super().__init__()
        self._first_bits: dict[tuple[int, int], int] = {}

    def pseudonym(self, kind: str, value: str) -> str:
        if kind == "key":
            return f"AAAAkey{self.number(kind, value)}"
        if kind in ("id", "mac", "guid", "ipv4", "ipv6"):
            with suppress(ValueError):
                return str(getattr(self, kind)(value))
            return value  # it only looks like an address
        return self.word(kind, value)

    def mac(self, text: str) -> str:
        digits = text.lower().replace(":", "").replace("-", "")
        if digits in ("0" * 12, "f" * 12):
            return text
        mac = (2 << 40 | self.number("mac", digits)).to_bytes(6)
        return mac.hex() if digits == text.lower() else mac.hex(":")

    def guid(self, text: str) -> str:
        if text.isdecimal():  # a counter
            return text
        guid = self.number("guid", text.lower().replace(":", "").removeprefix("0x")).to_bytes(8)
        return guid.hex(":", 2) if ":" in text else guid.hex()

    def id(self, text: str) -> str:
        uuid = UUID(int=self.number("id", text.lower().replace("-", "")))
        return str(uuid) if "-" in text else uuid.hex

    def ipv4(self, text: str) -> str:
        """Replace an address, with or without a prefix length. A network stays a network."""
        host, slash, length = text.partition("/")
        address = IPv4Address(host)
        value = self._ipv4(address)
        host_bits = 32 - min(int(length or 32), 32)
        if not int(address) % (1 << host_bits):
            value = value >> host_bits << host_bits
        return f"{IPv4Address(value)}{slash}{length}"

    def _ipv4(self, address: IPv4Address) -> int:
        """Replace a public address. Two that share their first bits go on sharing them."""
        old = int(address)
        is_public = address.is_global or address in _SHARED
        if not is_public or address.is_multicast or not old & 0xFFFFFF:
            return old
        new = _RESERVED + (self.number("octet", old >> 24) - 1) % 15
        for shift in range(23, 7, -1):
            bit = old >> shift & 1
            new = new << 1 | bit ^ self._first_bits.setdefault((shift, old >> shift + 1), bit)
        return new << 8 | old & 0xFF

    def ipv6(self, text: str) -> str:
        """Replace an address or a GID. Even a link-local one may hold a MAC."""
        address = IPv6Address(text)
        if address.ipv4_mapped:
            return (0xFFFF << 32 | self._ipv4(address.ipv4_mapped)).to_bytes(16).hex(":", 2)
        if int(address) < 2 or address == IPv6Address("fe80::"):
            return text
        first = IPv6Address("fe80::" if address.is_link_local else "2001:db8::")
        new = first + self.number("ipv6", address)
        return new.exploded if len(text) == 39 else str(new)
