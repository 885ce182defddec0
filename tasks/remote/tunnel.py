"""Opens TCP connections from a node's side, through SSH connections that no job uses."""

from __future__ import annotations

import ipaddress
import shlex
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from cluster.nodes.facts.raw import Request
from cluster.results import Problem
from tasks.remote import identify, ssh
from tasks.remote.agent_client import READY
from tasks.remote.target import Target, Unreachable

OPEN_SECONDS = 5
RETRY_SECONDS = 2  # after a failed login, so that those who queued do not each try again
MAX_CONNECTIONS = 32
PIECE_BYTES = 1 << 16
# Stands in for a forwarded port where sshd allows none.
RELAY = f"""
import os, socket, sys, threading
server = socket.create_connection((sys.argv[1], int(sys.argv[2])))
def send():
    while piece := os.read(0, {PIECE_BYTES}):
        server.sendall(piece)
    os._exit(0)
print("{READY}", flush=True)
threading.Thread(target=send, daemon=True).start()
while piece := server.recv({PIECE_BYTES}):
    sys.stdout.buffer.write(piece)
    sys.stdout.flush()
"""
ADMINISTRATIVELY_PROHIBITED = 1  # a reason for refusing a channel, from RFC 4254


def _ssh_errors() -> tuple[type[Exception], ...]:
    return OSError, EOFError, ssh.SSHException


class Tunnel:
    """The way to one node's ports. Any number of threads may use it at once."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._lock = threading.Lock()
        self._transports: list[ssh.Transport] = []
        self._own_address = ""
        self._failure: tuple[float, Problem] | None = None
        self._may_forward = True

    def own_address(self) -> str:
        """Return the address at which the node itself is reached, or nothing if it has none.

        Behind a jump host or a forwarded port, the other ports of its address are not the node's.
        """
        self._transport(0)
        return self._own_address

    def connect(self, host: str, port: int) -> socket.socket:
        """Return a socket that is joined to that port, as the node reaches it.

        Raise `ConnectionRefusedError` if nothing listens there, and `Problem` if SSH fails.
        """
        channel = self._forward(host, port) if self._may_forward else None
        channel = channel or self._relay(host, port)
        near, far = socket.socketpair()
        threading.Thread(target=_pump, args=(channel, far), daemon=True, name="tunnel").start()
        return near

    def close(self) -> None:
        for transport in list(self._transports):
            transport.close()

    def _forward(self, host: str, port: int) -> ssh.Channel | None:
        """Return a forwarded channel, or None if sshd forbids those."""
        transport = self._transport(0)
        began = time.monotonic()
        try:
            return transport.open_channel(
                "direct-tcpip", (host, port), ("127.0.0.1", 0), timeout=OPEN_SECONDS
            )
        except ssh.ChannelException as refusal:
            if refusal.code != ADMINISTRATIVELY_PROHIBITED:
                raise ConnectionRefusedError from None
            self._may_forward = False
        except _ssh_errors():
            # Paramiko gives the reason to only one of several threads that are refused at once.
            self._require_alive(transport, began)
        return None

    def _relay(self, host: str, port: int) -> ssh.Channel:
        channel = self._session()
        # In hexadecimal, so that every login shell passes it on alike.
        command = f"""python3 -IS -c 'exec(bytes.fromhex("{RELAY.encode().hex()}"))'"""
        try:
            channel.settimeout(OPEN_SECONDS)
            channel.exec_command(f"{command} {shlex.quote(host)} {port}")
            printed = b""  # the login shell may print something first
            while not printed.endswith(f"{READY}\n".encode()):
                piece = channel.recv(PIECE_BYTES)
                if not piece:
                    raise EOFError
                printed = printed[-len(READY) :] + piece
            channel.settimeout(None)
        except _ssh_errors():
            channel.close()
            raise ConnectionRefusedError from None
        return channel

    def _session(self) -> ssh.Channel:
        """Open a session on the first connection that has room. sshd allows ten on each."""
        for number in range(MAX_CONNECTIONS):
            transport = self._transport(number)
            began = time.monotonic()
            try:
                return transport.open_session(timeout=OPEN_SECONDS)
            except _ssh_errors():
                self._require_alive(transport, began)
        summary = f"SSH on {self._target.name} allows no more sessions."
        fix = "Set AllowTcpForwarding to yes in its sshd_config."
        raise self._target.problem("node.busy", summary, fix)

    def _require_alive(self, transport: ssh.Transport, asked_at: float) -> None:
        if not transport.is_active() or time.monotonic() - asked_at >= OPEN_SECONDS:
            transport.close()
            raise Unreachable(self._target, "it stopped answering")

    def _transport(self, number: int) -> ssh.Transport:
        with self._lock:
            self._transports = [each for each in self._transports if each.is_active()]
            if number < len(self._transports):
                return self._transports[number]
            if self._failure and time.monotonic() - self._failure[0] < RETRY_SECONDS:
                raise self._failure[1].with_traceback(None)
            try:
                self._transports.append(self._log_in())
            except Problem as problem:
                self._failure = time.monotonic(), problem
                raise
            return self._transports[-1]

    def _log_in(self) -> ssh.Transport:
        agent = identify.connect(self._target).agent
        try:
            seen = agent.gather(Request(), OPEN_SECONDS).login.get("ssh_connection", "")
        except Problem:
            agent.transport.close()
            raise
        agent.close()
        self._own_address = _own_address(agent.transport.sock, seen)
        return agent.transport


def _own_address(connection: object, ssh_connection: str) -> str:
    """Return the address that was called, if the node says that the call arrived at it."""
    if not isinstance(connection, socket.socket):  # it is a ProxyCommand
        return ""
    with suppress(OSError, ValueError):
        _, from_port, address, port = ssh_connection.split()
        called = connection.getpeername()[:2]
        # Every machine has a loopback address, so the caller's port must agree too.
        is_local = int(from_port) == connection.getsockname()[1]
        if (address, int(port)) == called and (
            is_local or not ipaddress.ip_address(address).is_loopback
        ):
            return address
    return ""


def _pump(channel: ssh.Channel, far: socket.socket) -> None:
    """Copy both ways until either side ends, and then close the other."""

    def send() -> None:
        _copy(far.recv, channel.sendall)
        with suppress(*_ssh_errors()):
            channel.close()

    sender = threading.Thread(target=send, daemon=True, name="tunnel")
    sender.start()
    with far:
        _copy(channel.recv, far.sendall)
        with suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)
        with suppress(*_ssh_errors()):
            channel.close()
        sender.join()


def _copy(read: Callable[[int], bytes], write: Callable[[bytes], object]) -> None:
    with suppress(*_ssh_errors()):
        while piece := read(PIECE_BYTES):
            write(piece)
