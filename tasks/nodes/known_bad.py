"""Loads the list of known-bad versions, with the owner's additions from the data folder."""

from dataclasses import replace

from cluster import home
from cluster.nodes.facts.system.known_bad import (
    FILE,
    MAX_BYTES,
    KnownBad,
    malformed,
    parse_known_bad,
    shipped,
)
from cluster.results import Problem
from cluster.text import decode


def load() -> KnownBad:
    """Return the list. If the owner's file is malformed, return the shipped one with `problem`."""
    try:
        return shipped() | _additions()
    except Problem as problem:
        return replace(shipped(), problem=replace(problem.result, status="unknown"))


def _additions() -> KnownBad:
    name = f"{FILE} in the panel's data folder"
    try:
        with (home.folder() / FILE).open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return KnownBad()
    except OSError as error:
        raise malformed(name, f"it cannot be read ({error.strerror})") from None
    if len(raw) > MAX_BYTES:
        raise malformed(name, f"it is larger than {MAX_BYTES // 1024} KB")
    return parse_known_bad(decode(raw), name)
