"""A real SSH server for one unit, on loopback. It runs the agent, and forwards ports to engines."""

import io
import logging
import shlex
import socket
import threading
from contextlib import suppress

import paramiko
from paramiko.common import (
    AUTH_FAILED,
    AUTH_SUCCESSFUL,
    OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED,
    OPEN_FAILED_CONNECT_FAILED,
    OPEN_SUCCEEDED,
)

from cluster.serving.endpoints import url_of
from tasks.agent.server import serve
from tasks.demo.arguments import option
from tasks.demo.engines import forwarded
from tasks.demo.host import SimulatedHost
from tasks.demo.network.listener import Listener
from tasks.demo.state.disk import ROOT
from tasks.demo.state.install import HOST_KEY
from tasks.demo.state.lab import UnitState
from tasks.remote.agent_client import COMMAND, READY

SUDO_TRIES = 3
ACCEPT_SECONDS = 1

# A client that hangs up early is no news, but Paramiko would log a traceback.
logging.getLogger(__name__).addHandler(logging.NullHandler())
logging.getLogger(__name__).propagate = False


class Server(Listener):
    """Serves one unit. While it is off, this keeps the port and hangs up on callers."""

    def __init__(self, unit: UnitState, port: int) -> None:
        self.unit = unit
        self._connections: list[socket.socket] = []
        super().__init__(f"demo-sshd-{unit.name}", port)

    def take(self, connection: socket.socket) -> None:
        with self.unit.lab.lock:
            if self._closed or not self.unit.reachable:
                connection.close()
                return
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connections = [other for other in self._connections if other.fileno() >= 0]
            self._connections.append(connection)
            transport = paramiko.Transport(connection)
            transport.set_log_channel(__name__)
            transport.add_server_key(
                paramiko.Ed25519Key.from_private_key(io.StringIO(self.unit.disk.read(HOST_KEY)))
            )
            transport.start_server(threading.Event(), Login(self.unit, transport))

    def drop_connections(self) -> None:
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        super().close()
        self.drop_connections()


class Login(paramiko.ServerInterface):
    def __init__(self, unit: UnitState, transport: paramiko.Transport) -> None:
        self.unit = unit
        self._transport = transport
        self._counted = False
        self._origins: dict[int, str] = {}  # of the forwarded channels that have yet to be served
        self._sessions: list[paramiko.Channel] = []  # Paramiko closes one that nobody holds

    def _verdict(self, username: str, proved: bool) -> int:
        if not proved or username != self.unit.spec.user:
            return AUTH_FAILED
        self.unit.logins += not self._counted  # a key may be offered first and proved afterwards
        self._counted = True
        return AUTH_SUCCESSFUL

    def get_allowed_auths(self, username: str) -> str:
        return "publickey,password"

    def check_auth_password(self, username: str, password: str) -> int:
        self.unit.passwords_heard += 1
        return self._verdict(username, bool(password) and password == self.unit.spec.password)

    def check_auth_publickey(self, username: str, key: paramiko.PKey) -> int:
        offered = f"{key.get_name()} {key.get_base64()}"
        return self._verdict(username, self.unit.accepts_key(offered))

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_SUCCEEDED if kind == "session" else OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED

    def check_channel_direct_tcpip_request(
        self, chanid: int, origin: tuple[str, int], destination: tuple[str, int]
    ) -> int:
        host, port = destination
        url = url_of(host, port)
        if not forwarded.listens(self.unit, url):
            return OPEN_FAILED_CONNECT_FAILED
        self._origins[chanid] = url
        threading.Thread(target=self._forward, daemon=True, name=f"demo-{self.unit.name}").start()
        return OPEN_SUCCEEDED

    def _forward(self) -> None:
        """Serve the next forwarded channel. Sessions wait in the same queue."""
        while self._transport.is_active():
            channel = self._transport.accept(ACCEPT_SECONDS)
            if channel and channel.get_id() in self._origins:
                forwarded.serve(self.unit, channel, self._origins.pop(channel.get_id()))
                return
            self._sessions += [channel] if channel else []

    def check_channel_exec_request(self, channel: paramiko.Channel, command: bytes) -> bool:
        arguments = self.unit, channel, command.decode(errors="replace")
        threading.Thread(
            target=_session, args=arguments, daemon=True, name=f"demo-{self.unit.name}"
        ).start()
        return True


def _session(unit: UnitState, channel: paramiko.Channel, command: str) -> None:
    with suppress(OSError, EOFError, ValueError, paramiko.SSHException):
        try:
            complaint = _execute(unit, channel, command)
            if complaint:
                channel.sendall_stderr(f"{complaint}\n".encode())
                # Paramiko acknowledges the request only after starting this thread.
                # A round trip keeps the close from overtaking that.
                transport = channel.get_transport()
                if transport:
                    transport.global_request("keepalive@openssh.com")
            channel.send_exit_status(1 if complaint else 0)
        finally:
            channel.close()


def _execute(unit: UnitState, channel: paramiko.Channel, command: str) -> str:
    """Run the agent, or return why it cannot run."""
    if not command.endswith(COMMAND):
        return "This unit is simulated: it runs Patchbay's node script and nothing else."
    before = shlex.split(command.removesuffix(COMMAND))
    stdin = channel.makefile("rb")
    refusal = "sudo" in before and _sudo(unit, channel, stdin, before)
    if refusal:
        return refusal
    if not unit.has_tool("python3"):
        return "bash: line 1: python3: command not found"
    host = SimulatedHost(unit, ROOT if "sudo" in before else unit.spec.user)
    channel.sendall(f"{READY}\n".encode())
    stdin.readline()  # the script's source: this process has the same code already

    def send(data: bytes) -> None:
        if not host.kernel.halted:
            with suppress(EOFError):
                channel.sendall(data)

    serve(host, stdin, send)
    return ""


def _sudo(
    unit: UnitState, channel: paramiko.Channel, stdin: paramiko.ChannelFile, words: list[str]
) -> str:
    """Act as sudo, and return its refusal if any.

    Like the real one, it asks for the password before it says that the user is no sudoer.
    """
    spec = unit.spec
    if not unit.has_tool("sudo"):
        return "env: 'sudo': No such file or directory"
    if spec.sudo == "nopasswd":
        return ""
    if "-n" in words:
        return "sudo: a password is required"
    for _ in range(SUDO_TRIES):
        channel.sendall_stderr(option(words, "-p").encode())
        if stdin.readline() == f"{spec.password}\n".encode():
            return "" if spec.sudo == "password" else f"{spec.user} is not in the sudoers file."
        channel.sendall_stderr(b"Sorry, try again.\n")
    return f"sudo: {SUDO_TRIES} incorrect password attempts"
