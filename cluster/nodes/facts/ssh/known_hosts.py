"""Reads OpenSSH's known_hosts, and rewrites it when hosts get new keys."""

import base64
import hmac
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple


class KeyChange(NamedTuple):
    names: Collection[str]  # of one host, as `name_for` writes them
    keys: Mapping[str, str]  # the new key for each old one, both "TYPE BASE64"


def name_for(host: str, port: int) -> str:
    return host.lower() if port == 22 else f"[{host.lower()}]:{port}"


def _entry(line: str) -> tuple[list[str], str]:
    """Return a line's names and key. Comments and marked lines, such as @revoked, have none."""
    words = line.split()
    if len(words) < 3 or words[0].startswith(("#", "@")):
        return [], ""
    return words[0].split(","), f"{words[1]} {words[2]}"


def _is_one_of(written: str, names: Collection[str]) -> bool:
    if not written.startswith("|1|"):
        return written.lower() in names
    try:
        salt, digest = map(base64.b64decode, written.split("|")[2:])
    except ValueError:
        return False
    return any(hmac.digest(salt, name.encode(), "sha1") == digest for name in names)


def keys_of(text: str, name: str) -> list[str]:
    entries = map(_entry, text.splitlines())
    return [key for names, key in entries if any(_is_one_of(written, [name]) for written in names)]


def rekeyed(text: str, changes: Sequence[KeyChange], keep_old: bool) -> str:
    """Return the text with a line for each new key, below the old key's line.

    OpenSSH accepts a host if any line fits. Other hosts keep their lines, even with the same old
    key. Doing it twice changes nothing more.
    """
    lines = text.split("\n")
    existing = {(name, key) for names, key in map(_entry, lines) for name in names}
    result = []
    for line in lines:
        names, key = _entry(line)
        moving = {}
        for change in changes:
            own = [name for name in names if key in change.keys and _is_one_of(name, change.names)]
            if own:
                moving[change.keys[key]] = own
        staying = [name for name in names if not any(name in own for own in moving.values())]
        if keep_old or not moving:
            result.append(line)
        elif staying:
            result.append(f"{','.join(staying)} {line.split(None, 1)[1]}")
        for new_key, own in moving.items():
            lacking = [name for name in own if (name, new_key) not in existing]
            if lacking:
                result.append(f"{','.join(lacking)} {new_key}")
    return "\n".join(result)
