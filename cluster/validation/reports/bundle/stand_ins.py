"""Stand-ins that parse as what they stand for, and keep what checks compare: equality, subnets and order."""

from collections import defaultdict
from ipaddress import IPv4Address, IPv4Network, IPv6Address
from uuid import UUID

_SHARED = IPv4Network("100.64.0.0/10")  # carriers and Tailscale
_RESERVED = 240  # and the 14 first octets after it, which lead nowhere
_NOBODYS_MACS = ("0" * 12, "f" * 12)


class StandIns:
    def __init__(self) -> None:
        self._numbers: dict[str, dict[object, int]] = defaultdict(dict)
        self._first_bits: dict[tuple[int, int], int] = {}

    def number(self, sort: str, value: object) -> int:
        given = self._numbers[sort]
        return given.setdefault(value, len(given) + 1)

    def word(self, sort: str, value: str) -> str:
        return f"{sort}-{self.number(sort, value.lower())}"

    def mac(self, text: str) -> str:
        digits = text.lower().replace(":", "").replace("-", "")
        if digits in _NOBODYS_MACS:
            return text
        made = (2 << 40 | self.number("mac", digits)).to_bytes(6)
        return made.hex() if digits == text.lower() else made.hex(":")

    def guid(self, text: str) -> str:
        if text.isdecimal():  # a counter
            return text
        made = self.number("guid", text.lower().replace(":", "").removeprefix("0x")).to_bytes(8)
        return made.hex(":", 2) if ":" in text else made.hex()

    def id(self, text: str) -> str:
        made = UUID(int=self.number("id", text.lower().replace("-", "")))
        return str(made) if "-" in text else made.hex

    def ipv4(self, text: str) -> str:
        """With or without a prefix length. A network stays one."""
        host, slash, length = text.partition("/")
        try:
            address = IPv4Address(host)
        except ValueError:
            return text
        made = self._ipv4(address)
        spare = 32 - min(int(length or 32), 32)
        if not int(address) % (1 << spare):
            made = IPv4Address(int(made) >> spare << spare)
        return f"{made}{slash}{length}"

    def _ipv4(self, address: IPv4Address) -> IPv4Address:
        """Private ones stay. Two others that share their first bits go on sharing them."""
        value = int(address)
        if (
            not (address.is_global or address in _SHARED)
            or address.is_multicast
            or not value & 0xFFFFFF
        ):
            return address
        made = _RESERVED + (self.number("octet", value >> 24) - 1) % 15
        for shift in range(23, 7, -1):
            bit = value >> shift & 1
            made = made << 1 | bit ^ self._first_bits.setdefault((shift, value >> shift + 1), bit)
        return IPv4Address(made << 8 | value & 0xFF)

    def ipv6(self, text: str) -> str:
        """Also a GID. Even a link-local one may hold a MAC."""
        try:
            address = IPv6Address(text)
        except ValueError:
            return text
        if address.ipv4_mapped:
            value = 0xFFFF << 32 | int(self._ipv4(address.ipv4_mapped))
        elif int(address) < 2 or address == IPv6Address("fe80::"):
            return text
        else:
            value = int(
                IPv6Address("fe80::" if address.is_link_local else "2001:db8::")
            ) | self.number("ipv6", address)
        return (
            value.to_bytes(16).hex(":", 2)
            if len(text) == 39 or address.ipv4_mapped
            else str(IPv6Address(value))
        )
