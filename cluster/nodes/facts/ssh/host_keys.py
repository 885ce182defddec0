"""Parses a node's public SSH host keys, and notes the state of the one that the panel trusts."""

import re
from dataclasses import replace
from typing import Literal

from cluster.nodes.facts.raw import Raw, Request

Pin = Literal["own", "cloned", "changing"]

REQUEST = Request(files=("/etc/ssh/ssh_host_*_key*.pub",))
_PUBLIC_FILE = re.compile(r"(/etc/ssh/ssh_host_(?:ed25519|ecdsa|rsa)_key)\.pub")
_PUBLIC_KEY = re.compile(r"[a-z0-9-]+ [A-Za-z0-9+/=]+")


def public_part(text: str) -> str:
    """Return "TYPE BASE64" from a .pub file's text, or nothing if it holds no key."""
    key_match = _PUBLIC_KEY.match(text)
    return key_match[0] if key_match else ""


def public_keys(raw: Raw) -> dict[str, str]:
    """Return each public key, by the path of its private half."""
    files = (
        (_PUBLIC_FILE.fullmatch(path), public_part(text))
        for path, text in sorted(raw.files.items())
    )
    return {path[1]: key for path, key in files if path and key}


def certificates(raw: Raw) -> list[str]:
    return [
        path
        for path in raw.files
        if path.startswith("/etc/ssh/") and path.endswith("_key-cert.pub")
    ]


def with_pin(raw: Raw, pin: Pin) -> Raw:
    """Add the pin's state, which only the panel knows, so that it is stored with the report."""
    return replace(raw, login=raw.login | {"pin": pin})


def pin_of(raw: Raw) -> str:
    return raw.login.get("pin", "")
