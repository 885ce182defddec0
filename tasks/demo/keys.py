"""Ed25519 keys in OpenSSH's formats."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)


def new_pair() -> tuple[str, str]:
    """The private key's file, and the public key as "TYPE BASE64"."""
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    return private.decode(), key.public_key().public_bytes(
        Encoding.OpenSSH, PublicFormat.OpenSSH
    ).decode()


def lists(authorized_keys: str, public_key: str) -> bool:
    blob = public_key.split()[1]
    return any(
        blob in line.split()
        for line in authorized_keys.splitlines()
        if not line.lstrip().startswith("#")
    )
