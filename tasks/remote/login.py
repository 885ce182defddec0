"""Opens an SSH connection, checks the host key, and only then logs in."""

import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cluster import home
from tasks.remote import openssh
from tasks.remote.target import HostKeyChanged, Target, Unreachable

CONNECT_SECONDS = 5
LOGIN_SECONDS = 15
REFUSALS = ("node.login", "node.host_key")  # trying again will not help


@cache
def panel_key() -> paramiko.PKey:
    def generate() -> str:
        form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        return Ed25519PrivateKey.generate().private_bytes(*form).decode()

    return openssh.read_private_key(home.secret_file("id_ed25519", generate))


def open_socket(target: Target) -> socket.socket | paramiko.ProxyCommand:
    try:
        if command := openssh.proxy_command(target.address, target.port):
            return paramiko.ProxyCommand(command)
        host = openssh.settings_for(target.address)["hostname"]
        connection = socket.create_connection((host, target.port), CONNECT_SECONDS)
    except (socket.gaierror, UnicodeError):
        raise Unreachable(target, "its name does not resolve", "Check the spelling, or use its IP address.") from None
    except ConnectionRefusedError:
        fix = "Check the port, and start SSH on it: sudo systemctl enable --now ssh"
        raise Unreachable(target, "the connection was refused", fix) from None
    except OSError as error:
        raise Unreachable(target, (error.strerror or "the connection timed out").lower()) from None
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or every small request waits 40 ms
    return connection


def knock(target: Target) -> None:
    """Proves that a new connection gets through, which a kept one does not. It costs no login."""
    connection = open_socket(target)
    try:
        connection.settimeout(CONNECT_SECONDS)
        if not connection.recv(4):
            raise Unreachable(target, "it hung up")
    except (OSError, paramiko.SSHException):
        raise Unreachable(target, "SSH does not answer") from None
    finally:
        connection.close()


def connect(target: Target) -> tuple[paramiko.Transport, str]:
    """The connection, not yet logged in, and the host key that it proved."""
    transport = paramiko.Transport(open_socket(target))
    transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = LOGIN_SECONDS
    pinned_type = target.host_key.partition(" ")[0].replace("ssh-rsa", "rsa-sha2-512")
    options = transport.get_security_options()
    options.key_types = sorted(options.key_types, key=lambda name: name != pinned_type)
    try:
        transport.start_client(timeout=LOGIN_SECONDS)
        offered = openssh.public_text(transport.get_remote_server_key())
    except (OSError, EOFError, paramiko.SSHException):
        transport.close()
        raise Unreachable(target, "what answers there does not speak SSH", "Check the address and port.") from None
    if target.host_key and offered != target.host_key:
        transport.close()
        raise HostKeyChanged(target, offered)
    transport.set_keepalive(30)
    return transport, offered


def _attempts(transport: paramiko.Transport, target: Target) -> Iterator[Callable[[], object]]:
    """What was given comes before what was found, since sshd allows six tries."""
    if target.private_key:
        yield partial(transport.auth_publickey, target.user, openssh.read_private_key(target.private_key))
        return
    yield partial(transport.auth_publickey, target.user, panel_key())
    if target.password:
        yield partial(transport.auth_password, target.user, target.password)
    for key in openssh.own_keys(target.address):
        yield partial(transport.auth_publickey, target.user, key)


def log_in(transport: paramiko.Transport, target: Target) -> None:
    try:
        for attempt in _attempts(transport, target):
            with suppress(paramiko.SSHException, EOFError, OSError):
                attempt()
            if transport.is_authenticated():
                return
        offered = "key" if target.private_key else "password" if target.password else ""
        if offered:
            summary = f"{target.name} refused the login: wrong {offered} or user name for {target.user}."
            raise target.problem("node.login", summary, f"Check the user name and {offered}, and try again.")
        summary = f"{target.name} accepts no key for {target.user}, and no password was given."
        raise target.problem("node.login", summary, "Add the node with its password or a private key.")
    except BaseException:
        transport.close()
        raise
