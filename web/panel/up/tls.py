"""Loads the owner's certificate for HTTPS, or makes a self-signed one."""

import ipaddress
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import ifaddr
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cluster import home
from cluster.results import Problem
from web.panel.gate import options

KEY_FILE = "tls.key"
LIFE = timedelta(days=820)  # Apple's systems trust none that lasts over 825 days
RENEW_WITHIN = timedelta(days=30)


@dataclass(frozen=True)
class Tls:
    context: ssl.SSLContext
    fingerprint: str  # SHA-256, as browsers and openssl show it
    notes: list[str]  # for whoever starts the panel
    names: tuple[str, ...] = ()  # the host names of an owner's certificate


def from_files(certificate: Path, key: Path) -> Tls:
    fix = "Give the certificate with its chain, and its key without a passphrase, both in PEM."
    context, leaf = _load(certificate, key, fix)
    expiry = leaf.not_valid_after_utc
    notes = []
    if expiry < datetime.now(UTC):
        notes.append(f"The certificate in {certificate} expired on {expiry:%Y-%m-%d}.")
    names: tuple[str, ...] = ()
    with suppress(x509.ExtensionNotFound):
        extension = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        names = tuple(extension.value.get_values_for_type(x509.DNSName))
    return Tls(context, _fingerprint(leaf), notes, names)


def self_signed() -> Tls:
    """Return the panel's own certificate. Make it if it is missing or about to expire."""
    certificate = home.folder() / home.CERTIFICATE_FILE
    key = home.folder() / KEY_FILE
    fix = f"Delete {certificate}, and the panel makes a new one."
    soon = datetime.now(UTC) + RENEW_WITHIN
    if not certificate.exists() or _load(certificate, key, fix)[1].not_valid_after_utc < soon:
        _make(certificate, key)
    context, leaf = _load(certificate, key, fix)
    fingerprint = _fingerprint(leaf)
    note = (
        "It made its own certificate, so a browser warns at the first visit."
        " Go on if it shows this SHA-256:"
    )
    return Tls(context, fingerprint, [note, f"  {fingerprint}"])


def _load(certificate: Path, key: Path, fix: str) -> tuple[ssl.SSLContext, x509.Certificate]:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        leaf = x509.load_pem_x509_certificates(certificate.read_bytes())[0]
        key.read_bytes()  # OpenSSL would not say which file it cannot read
        context.load_cert_chain(certificate, key, password="")  # or it would ask on the terminal
    except ssl.SSLError:
        summary = f"{key} is not the unencrypted key of the certificate in {certificate}."
        raise Problem("up.tls", summary, fix) from None
    except OSError as error:
        raise Problem("up.tls", f"Cannot read {error.filename}: {error.strerror}.", fix) from None
    except ValueError:
        raise Problem("up.tls", f"{certificate} holds no certificate in PEM.", fix) from None
    return context, leaf


def _fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex(":").upper()


def _make(certificate_file: Path, key_file: Path) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)
    common_name = f"Patchbay on {socket.gethostname()}"[:64]
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(now - timedelta(days=1)).not_valid_after(now + LIFE)
    for extension in (
        x509.SubjectAlternativeName(_own_names()),
        x509.BasicConstraints(ca=False, path_length=None),  # trusting it trusts nothing else
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
    ):
        builder = builder.add_extension(extension, critical=False)
    pem = serialization.Encoding.PEM
    key_text = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
    certificate_text = builder.sign(key, hashes.SHA256()).public_bytes(pem).decode()
    # The certificate is deleted first and written last, so that a kill leaves no unmatched pair.
    certificate_file.unlink(missing_ok=True)
    key_file.unlink(missing_ok=True)
    home.secret_file(KEY_FILE, lambda: key_text)
    home.secret_file(home.CERTIFICATE_FILE, lambda: certificate_text)


def _own_names() -> list[x509.GeneralName]:
    """Return the names and addresses by which this machine is known today."""
    host = socket.gethostname().lower()
    addresses = [
        ip.ip if ip.is_IPv4 else ip.ip[0] for adapter in ifaddr.get_adapters() for ip in adapter.ips
    ]
    public = urlsplit(options.public_url()).hostname or ""
    words = [host, f"{host.partition('.')[0]}.local", "localhost", public, *options.host_names()]
    words += map(str, addresses)
    names: list[x509.GeneralName] = []
    for word in dict.fromkeys(words):
        try:
            names.append(x509.IPAddress(ipaddress.ip_address(word)))
        except ValueError:
            if word.isascii() and word[:1].isalnum():
                names.append(x509.DNSName(word))
    return names
