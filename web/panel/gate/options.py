"""Reads the environment variables that say how the panel is reached.

A mistake in one stops the start, with an error that names the variable.
"""

import ipaddress
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from cluster.results import Problem

LOOPBACK = ["127.0.0.0/8", "::1"]
USUAL_PORTS = {"http": 80, "https": 443}


def _text(name: str) -> str:
    return os.environ.get(name, "").strip().strip("\"'")


def _words(name: str) -> list[str]:
    words = _text(name).lower().replace(",", " ").replace(";", " ").split()
    return [word.strip("\"'") for word in words]


def _wrong(name: str, fault: str, example: str) -> Problem:
    return Problem("up.setting", f"{name} {fault}.", f"Write it like {example}")


def public_url() -> str:
    """Return the panel's public address as a browser writes an origin, or "" if none is set."""
    text = _text("PATCHBAY_PUBLIC_URL")
    if not text:
        return ""
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        has_extras = url.path.strip("/") or url.query or url.username
        host = url.hostname
        if url.scheme in USUAL_PORTS and host and not has_extras:
            host = f"[{host}]" if ":" in host else host.encode("idna").decode()
            port = "" if url.port in (None, USUAL_PORTS[url.scheme]) else f":{url.port}"
            return f"{url.scheme}://{host}{port}"
    example = "https://panel.example.org"
    raise _wrong("PATCHBAY_PUBLIC_URL", "must be a web address without a path", example)


def host_names() -> list[str]:
    """Return the further names that the panel answers to, in Django's form.

    A scheme or a port is dropped, and `*.example.org` becomes `.example.org`.
    """
    words = _words("PATCHBAY_ALLOWED_HOSTS")
    try:
        names = [urlsplit(word if "://" in word else f"//{word}").hostname for word in words]
    except ValueError:
        example = "panel.example.org,.lab.example.org"
        raise _wrong("PATCHBAY_ALLOWED_HOSTS", "is not a list of names", example) from None
    return [name if name == "*" else name.removeprefix("*").rstrip(".") for name in names if name]


def trusted_proxies() -> list[str]:
    """Return the networks whose forwarding headers are believed.

    Loopback is the default only with a public address. Without one there is no proxy, and a local
    program could claim to be anyone.
    """
    words = _words("PATCHBAY_TRUSTED_PROXIES") or (LOOPBACK if public_url() else [])
    try:
        return [str(ipaddress.ip_network(word, strict=False)) for word in words]
    except ValueError:
        example = "10.0.0.5,172.16.0.0/12"
        raise _wrong("PATCHBAY_TRUSTED_PROXIES", "is not a list of addresses", example) from None


def is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name.strip("[]")).is_loopback
    return name == "localhost"


def plain_http() -> bool:
    """Say whether the owner has chosen plain HTTP, outright or by an http:// public address."""
    text = _text("PATCHBAY_PLAIN_HTTP").lower()
    if text not in ("", "0", "no", "false", "1", "yes", "true"):
        raise _wrong("PATCHBAY_PLAIN_HTTP", "must be 1 or 0", "PATCHBAY_PLAIN_HTTP=1")
    public = urlsplit(public_url())
    is_implied = public.scheme == "http" and not is_loopback(public.hostname or "")
    return is_implied or text in ("1", "yes", "true")


def tls_files() -> tuple[Path, Path] | None:
    """Return the owner's certificate and key, which may be one file."""
    certificate = _text("PATCHBAY_TLS_CERT")
    key = _text("PATCHBAY_TLS_KEY")
    if not certificate:
        if key:
            fix = "Add --tls-cert or PATCHBAY_TLS_CERT."
            raise Problem("up.tls", "A key for TLS is given, but no certificate.", fix)
        return None
    if plain_http():
        fix = (
            "Drop the certificate, or else --plain-http, PATCHBAY_PLAIN_HTTP"
            " and an http:// PATCHBAY_PUBLIC_URL."
        )
        raise Problem("up.tls", "Both a certificate and plain HTTP are asked for.", fix)
    return Path(certificate).expanduser(), Path(key or certificate).expanduser()


def published_address() -> str:
    """Return the address on which a container's port is published. It counts instead of --bind."""
    return _text("PATCHBAY_PUBLISHED_ON")


def number(name: str, default: int) -> int:
    text = _text(name)
    if not text:
        return default
    if not (text.isdecimal() and len(text) < 10):
        raise _wrong(name, "must be a whole number", f"{default}, or 0 for none.")
    return int(text)
