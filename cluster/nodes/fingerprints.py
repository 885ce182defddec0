"""Computes the fingerprint of an SSH key."""

import base64
import hashlib


def fingerprint(public_key: str) -> str:
    """Return the fingerprint of a key written "TYPE BASE64", as OpenSSH prints it."""
    digest = hashlib.sha256(base64.b64decode(public_key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")
