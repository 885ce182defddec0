"""Opens a connection to a panel, and proves that it is the right one before a token is sent."""

import hashlib
import http.client
import re
import ssl
from contextlib import closing, suppress
from urllib.parse import SplitResult, urlsplit

from cluster.results import Problem

HEALTH_SECONDS = 10


def connect(url: SplitResult, fingerprint: str, timeout: float) -> http.client.HTTPConnection:
    """Accept only the certificate with this fingerprint, or without one, any that is trusted."""
    host = url.hostname or ""
    if url.scheme == "http":
        return http.client.HTTPConnection(host, url.port or 80, timeout=timeout)
    context = ssl.create_default_context()
    if fingerprint:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    connection = http.client.HTTPSConnection(
        host, url.port or 443, timeout=timeout, context=context
    )
    try:
        connection.connect()
    except ssl.SSLCertVerificationError as error:
        summary = f"This machine does not trust the certificate of {host}: {error.verify_message}."
        fix = (
            "If the panel made its own, set PATCHBAY_FINGERPRINT"
            " to the SHA-256 that it printed as it started."
        )
        raise Problem("cli.certificate", summary, fix) from None
    offered = hashlib.sha256(connection.sock.getpeercert(binary_form=True) or b"").hexdigest()
    # As typed, or as a browser or `openssl x509 -fingerprint` shows it.
    expected = re.sub(r"[:\s]", "", fingerprint.rpartition("=")[2]).lower()
    if fingerprint and offered != expected:
        connection.close()
        summary = (
            f"The certificate of {host} does not have the expected fingerprint. No token was sent."
        )
        fix = "Compare PATCHBAY_FINGERPRINT with the SHA-256 that the panel printed at its start."
        raise Problem("cli.certificate", summary, fix)
    return connection


def is_healthy(url: str, fingerprint: str) -> bool:
    with (
        suppress(OSError, http.client.HTTPException),
        closing(connect(urlsplit(url), fingerprint, HEALTH_SECONDS)) as panel,
    ):
        panel.request("GET", "/healthz")
        return panel.getresponse().status == 200
    return False
