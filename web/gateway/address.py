"""Says at which address programs reach the gateway, and which certificate they meet there."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from django.conf import settings
from django.http import HttpRequest

from cluster import home
from web.core import panel_state


@dataclass(frozen=True)
class Certificate:
    pem: str
    fingerprint: str
    names: list[str]  # the host names and addresses for which it is valid

    def covers(self, origin: str) -> bool:
        host = urlsplit(origin).hostname or ""
        try:
            return str(ipaddress.ip_address(host)) in self.names
        except ValueError:
            return host in self.names


def origin(request: HttpRequest) -> str:
    """Return the panel's public address, or else the one that this request used."""
    return str(settings.PUBLIC_URL or request.build_absolute_uri("/")).rstrip("/")


def shared_origin() -> str:
    """Return the address that the panel announced for other computers as it started."""
    return str(panel_state.read().get("shared_url", ""))


def own_certificate(request: HttpRequest) -> Certificate | None:
    """Return the certificate that the panel made, unless callers meet another, or none."""
    is_proxied = "X-Forwarded-Proto" in request.headers or "X-Forwarded-For" in request.headers
    if is_proxied or not origin(request).startswith("https:"):
        return None
    try:
        leaf = x509.load_pem_x509_certificate((home.folder() / home.CERTIFICATE_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    fingerprint = leaf.fingerprint(hashes.SHA256()).hex(":").upper()
    if fingerprint != panel_state.read().get("fingerprint"):  # left from an earlier start
        return None
    names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    pem = leaf.public_bytes(serialization.Encoding.PEM).decode()
    return Certificate(pem, fingerprint, [str(name.value) for name in names])
