"""Opens an SSH connection, checks the host key, and only then logs in."""

from __future__ import annotations

import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from cluster import panel_keys
from cluster.results import Problem
from tasks.remote import lan, openssh, ssh
from tasks.remote.target import HostKeyChanged, Target, Unproven, Unreachable, WrongUnit

CONNECT_SECONDS = 5
LOGIN_SECONDS = 15
IDLE_WAKE_SECONDS = 0.5  # paramiko's own 0.1 s costs a hundredth of a core for eight nodes
NO_ANSWER = "it does not answer"
# Another machine answers, and has been sent no password.
OTHER_MACHINE_CHECKS = ("node.host_key", "node.identity")
REFUSALS = ("node.login", *OTHER_MACHINE_CHECKS)  # trying again at once will not help


def open_socket(target: Target) -> socket.socket | ssh.ProxyCommand:
    try:
        settings = openssh.settings_for(target.address, target.port, target.user)
        if settings.proxy_command:
            return ssh.ProxyCommand(settings.proxy_command)
        connection = socket.create_connection((settings.hostname, target.port), CONNECT_SECONDS)
    except (socket.gaierror, UnicodeError, openssh.NameNotFound):
        raise Unreachable(
            target, "its name does not resolve", "Check the spelling, or use its IP address."
        ) from None
    except ConnectionRefusedError:
        fix = (
            "Check that it has started, and the port. Then start SSH on it:"
            " sudo systemctl enable --now ssh"
        )
        raise Unreachable(target, "the connection was refused", fix) from None
    except OSError as error:
        raise Unreachable(target, (error.strerror or "the connection timed out").lower()) from None
    # Without this, every small request waits 40 ms.
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def require_reachable(target: Target) -> None:
    """Raise unless a new connection gets through, which a kept one cannot show.

    It does not log in.
    """
    connection = open_socket(target)
    try:
        connection.settimeout(CONNECT_SECONDS)
        if not connection.recv(4):
            raise Unreachable(target, NO_ANSWER)
    except (OSError, ssh.SSHException):
        raise Unreachable(target, NO_ANSWER) from None
    finally:
        connection.close()


def connect(target: Target) -> tuple[ssh.Transport, str]:
    """Return a connection that is not yet logged in, and the host key that it proved."""
    transport = ssh.Transport(open_socket(target))
    transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = LOGIN_SECONDS
    pinned_types = [
        key.partition(" ")[0].replace("ssh-rsa", "rsa-sha2-512") for key in target.host_keys
    ]
    options = transport.get_security_options()
    options.key_types = sorted(options.key_types, key=lambda name: name not in pinned_types)
    try:
        transport.start_client(timeout=LOGIN_SECONDS)
        offered = openssh.public_text(transport.get_remote_server_key())
    except (OSError, EOFError, ssh.SSHException):
        transport.close()
        # A unit without power looks like this through a jump host or a forwarded port.
        reason = "the SSH handshake broke off" if transport.remote_version else NO_ANSWER
        raise Unreachable(target, reason) from None
    if target.host_key and offered not in target.host_keys:
        transport.close()
        owner = next((other for other in target.others if other.host_key == offered), None)
        # A unit that was reinstalled from a cloned image has another node's key too.
        if owner and lan.mac_of(target.address) not in target.hardware.macs:
            raise WrongUnit(target, owner)
        raise HostKeyChanged(target, offered)
    transport.set_keepalive(30)
    transport.sock.settimeout(IDLE_WAKE_SECONDS)
    return transport, offered


def _may_send_password(transport: ssh.Transport, target: Target) -> bool:
    """Say whether this is surely the node.

    Before a login, only ARP tells it from a clone that has its address.
    """
    known = target.hardware
    mac = known.macs and lan.mac_of(transport.getpeername()[0])
    if mac:
        return mac in known.macs
    return not (target.key_is_cloned or known.lan)


def _attempts(
    transport: ssh.Transport, target: Target, with_password: bool
) -> Iterator[Callable[[], object]]:
    """Yield the ways to log in. Given ones come before found ones, since sshd allows six tries."""
    if target.private_key:
        yield partial(
            transport.auth_publickey, target.user, openssh.read_private_key(target.private_key)
        )
        return
    current, *retired = panel_keys.ring()
    for own in (current, *(key for key in retired if key.public in target.panel_keys)):
        yield partial(transport.auth_publickey, target.user, openssh.read_private_key(own.private))
    if with_password:
        yield partial(transport.auth_password, target.user, target.password)
    for key in openssh.own_keys(openssh.settings_for(target.address, target.port, target.user)):
        yield partial(transport.auth_publickey, target.user, key)


def log_in(transport: ssh.Transport, target: Target) -> None:
    try:
        with_password = bool(target.password) and _may_send_password(transport, target)
        for attempt in _attempts(transport, target, with_password):
            with suppress(ssh.SSHException, EOFError, OSError):
                attempt()
            if transport.is_authenticated():
                return
        if target.password and not (with_password or target.private_key):
            raise Unproven(target)
        raise _refusal(target)
    except BaseException:
        transport.close()
        raise


def _refusal(target: Target) -> Problem:
    if target.private_key or target.password:
        offered = "key" if target.private_key else "password"
        summary = (
            f"{target.name} refused the login: wrong {offered} or user name for {target.user}."
        )
        fix = f"Check the user name and {offered}, and try again."
    else:
        summary = f"{target.name} accepts no key for {target.user}, and no password was given."
        fix = "Add the node with its password or a private key."
    return target.problem("node.login", summary, fix)
