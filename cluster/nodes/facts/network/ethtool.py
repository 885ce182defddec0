"""Parses `ethtool`'s reports: link, error correction, cable label and statistics."""

import re
from typing import NamedTuple

from cluster.nodes.facts.raw import Raw

APPROVED_CABLES = ("NJAAKK-N911", "NJAAKK0006", "LMTQF022-SD-R")
REPORTED_CABLES = ("NJAAKR-0006", "4X91U42988")  # owners say that these work


class Link(NamedTuple):
    up: bool | None  # None if the text does not say
    speed_mbps: int | None
    lanes: int | None
    reason: str  # why there is no link, such as "No cable"


class Fec(NamedTuple):
    configured: str
    active: str


class Module(NamedTuple):
    """A cable's label.

    Its type and length are left out: an approved cable decodes as QSFP28, 40G and 1 m.
    """

    vendor: str
    part: str
    serial: str  # the same at the two ends of one cable

    @property
    def is_known(self) -> bool:
        return any(
            _plain(part) in _plain(self.part) for part in (*APPROVED_CABLES, *REPORTED_CABLES)
        )


def _plain(part: str) -> str:
    return re.sub(r"\W", "", part).upper()


def parse_fields(text: str) -> dict[str, str]:
    """Parse lines of `name: value`. A repeated name keeps its first value."""
    pairs = (line.partition(":") for line in reversed(text.splitlines()))
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}


def _leading_number(text: str) -> int | None:
    digits = re.match(r"[0-9]{1,20}", text)
    return int(digits[0]) if digits else None


def parse_link(text: str) -> Link:
    """Parse plain `ethtool IF`."""
    fields = parse_fields(text)
    word, _, reason = fields.get("Link detected", "").partition(" ")
    speed, lanes = (_leading_number(fields.get(name, "")) for name in ("Speed", "Lanes"))
    return Link({"yes": True, "no": False}.get(word), speed, lanes, reason.strip("()"))


def parse_fec(text: str) -> Fec | None:
    """Parse `ethtool --show-fec`. Older versions say only "Configured"."""
    fields = parse_fields(text)
    older = fields.get("Configured FEC encodings", "")
    configured = fields.get("Supported/Configured FEC encodings") or older
    active = fields.get("Active FEC encoding")
    return Fec(configured, active) if active else None


def parse_module(text: str) -> Module:
    """Parse `ethtool -m`."""
    fields = parse_fields(text)
    return Module(*(fields.get(f"Vendor {name}", "") for name in ("name", "PN", "SN")))


def parse_statistics(text: str) -> dict[str, int]:
    """Parse `ethtool -S`. Both halves of a port report the same `_phy` counts."""
    numbers = {name: _leading_number(value) for name, value in parse_fields(text).items()}
    return {name: number for name, number in numbers.items() if number is not None}


def report_name(port: int, option: str = "") -> str:
    """Return the name under which a node's report holds `ethtool OPTION` for a port."""
    return f"ethtool {option} port {port}" if option else f"ethtool port {port}"


def cable_serial(raw: Raw, port: int) -> str:
    """Return the serial number of the port's cable, if the report has it."""
    return parse_module(raw.stdout(report_name(port, "-m")) or "").serial
