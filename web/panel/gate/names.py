"""Decides which host names and origins the panel answers to.

In DNS rebinding, a site points a name of its own at the panel. So the panel answers to every name
that nobody on the internet can point anywhere, and to other names only when it is told to.
"""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from cluster.results import Problem

PRIVATE_DOMAINS = [
    ".localhost",
    ".local",
    ".localdomain",
    ".lan",
    ".home",
    ".home.arpa",
    ".internal",
    ".ts.net",
]


def is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name.strip("[]")))
    return False


def refusal_of(host: str) -> Problem | None:
    """Return why the panel refuses this Host header, or None if it does not."""
    name = split_domain_port(host)[0]
    if not name:
        fix = "Open the panel by its IP address."
        return Problem("request.host", "The request names no valid host.", fix)
    own = [socket.gethostname().lower(), urlsplit(settings.PUBLIC_URL).hostname or ""]
    allowed = [*PRIVATE_DOMAINS, *own, *settings.HOST_NAMES]
    if "." not in name or is_address(name) or validate_host(name, allowed):
        return None
    fix = (
        "If that name is yours, add it to PATCHBAY_ALLOWED_HOSTS (behind a reverse proxy, set"
        " PATCHBAY_PUBLIC_URL) and restart the panel. Its IP address always works."
    )
    return Problem("request.host", f"The panel does not answer to the name {name[:253]}.", fix)


def is_own_origin(origin: str, host: str, secure: bool) -> bool:
    """Say whether a WebSocket was opened by one of the panel's own pages.

    Cookies travel with a socket that any site opens, even one on another port of this host.
    """
    # HTTPS always counts: a proxy that the panel does not know of may have taken the TLS off.
    own = [settings.PUBLIC_URL, f"https://{host.lower()}"]
    if not secure:
        own.append(f"http://{host.lower()}")
    return bool(origin) and origin.lower() in own
