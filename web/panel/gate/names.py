"""The names under which the panel answers.

In DNS rebinding, a site points a name of its own at the panel. So the panel answers to every name that a stranger on
the internet cannot point anywhere, and to others only when told to.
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
    """Takes a Host header."""
    name = split_domain_port(host)[0]
    if not name:
        return Problem(
            "request.host", "The request names no valid host.", "Open the panel by its IP address."
        )
    own = [socket.gethostname().lower(), urlsplit(settings.PUBLIC_URL).hostname or ""]
    if (
        "." not in name
        or is_address(name)
        or validate_host(name, [*PRIVATE_DOMAINS, *own, *settings.HOST_NAMES])
    ):
        return None
    fix = (
        "If that name is yours, add it to PATCHBAY_ALLOWED_HOSTS (behind a reverse proxy, set"
        " PATCHBAY_PUBLIC_URL) and restart the panel. Its IP address always works."
    )
    return Problem("request.host", f"The panel does not answer to the name {name[:253]}.", fix)


def is_own_origin(origin: str, host: str, secure: bool) -> bool:
    """Cookies travel with a socket that any site opens, even one on another port of this host."""
    schemes = (
        ["https"] if secure else ["http", "https"]
    )  # an unannounced proxy may have taken the TLS off
    return bool(origin) and origin.lower() in [
        settings.PUBLIC_URL,
        *(f"{s}://{host.lower()}" for s in schemes),
    ]
