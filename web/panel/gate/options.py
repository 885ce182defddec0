"""Reads the variables that say how the panel is reached. A mistake stops the start, and names its variable."""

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
    return [
        word.strip("\"'")
        for word in _text(name).lower().replace(",", " ").replace(";", " ").split()
    ]


def _wrong(name: str, fault: str, example: str) -> Problem:
    return Problem("up.setting", f"{name} {fault}.", f"Write it like {example}")


def public_url() -> str:
    """As a browser writes an origin."""
    text = _text("PATCHBAY_PUBLIC_URL")
    if not text:
        return ""
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        if (
            url.scheme in USUAL_PORTS
            and url.hostname
            and not (url.path.strip("/") or url.query or url.username)
        ):
            host = (
                f"[{url.hostname}]" if ":" in url.hostname else url.hostname.encode("idna").decode()
            )
            return f"{url.scheme}://{host}" + (
                "" if url.port in (None, USUAL_PORTS[url.scheme]) else f":{url.port}"
            )
    raise _wrong(
        "PATCHBAY_PUBLIC_URL", "must be a web address without a path", "https://panel.example.org"
    )


def host_names() -> list[str]:
    """A scheme or a port is dropped, and `*.example.org` becomes Django's `.example.org`."""
    try:
        names = [
            urlsplit(word if "://" in word else f"//{word}").hostname
            for word in _words("PATCHBAY_ALLOWED_HOSTS")
        ]
        return [
            name if name == "*" else name.removeprefix("*").rstrip(".") for name in names if name
        ]
    except ValueError:
        raise _wrong(
            "PATCHBAY_ALLOWED_HOSTS", "is no list of names", "panel.example.org,.lab.example.org"
        ) from None


def trusted_proxies() -> list[str]:
    """Without a public address there is no proxy, and a local program could claim to be anyone."""
    words = _words("PATCHBAY_TRUSTED_PROXIES") or (LOOPBACK if public_url() else [])
    try:
        return [str(ipaddress.ip_network(word, strict=False)) for word in words]
    except ValueError:
        raise _wrong(
            "PATCHBAY_TRUSTED_PROXIES", "is no list of addresses", "10.0.0.5,172.16.0.0/12"
        ) from None


def is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name.strip("[]")).is_loopback
    return name == "localhost"


def plain_http() -> bool:
    """Say whether the owner has chosen plain HTTP for other machines, outright or by the public address."""
    text = _text("PATCHBAY_PLAIN_HTTP").lower()
    if text not in ("", "0", "no", "false", "1", "yes", "true"):
        raise _wrong("PATCHBAY_PLAIN_HTTP", "must be 1 or 0", "PATCHBAY_PLAIN_HTTP=1")
    public = urlsplit(public_url())
    return text in ("1", "yes", "true") or (
        public.scheme == "http" and not is_loopback(public.hostname or "")
    )


def tls_files() -> tuple[Path, Path] | None:
    """Return the owner's certificate and key, which may be one file."""
    certificate, key = _text("PATCHBAY_TLS_CERT"), _text("PATCHBAY_TLS_KEY")
    if key and not certificate:
        raise Problem(
            "up.tls",
            "A key for TLS is given, but no certificate.",
            "Add --tls-cert or PATCHBAY_TLS_CERT.",
        )
    if certificate and plain_http():
        fix = (
            "Drop the certificate, or else --plain-http, PATCHBAY_PLAIN_HTTP and an http://"
            " PATCHBAY_PUBLIC_URL."
        )
        raise Problem("up.tls", "Both a certificate and plain HTTP are asked for.", fix)
    return (
        (Path(certificate).expanduser(), Path(key or certificate).expanduser())
        if certificate
        else None
    )


def published_address() -> str:
    """Return the address at which a container's port is published, which counts in place of `--bind`."""
    return _text("PATCHBAY_PUBLISHED_ON")


def number(name: str, default: int) -> int:
    text = _text(name)
    if not text:
        return default
    if not (text.isdecimal() and len(text) < 10):
        raise _wrong(name, "must be a whole number", f"{default}, or 0 for none.")
    return int(text)
