"""A real SSH server for one unit, on loopback. The one command that it knows is the node script's."""

import io
import logging
import shlex
import socket
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import paramiko
from paramiko.common import (
    AUTH_FAILED,
    AUTH_SUCCESSFUL,
    OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED,
    OPEN_SUCCEEDED,
)

from tasks.agent.server import serve
from tasks.demo import keys
from tasks.demo.disk import ROOT
from tasks.demo.host import SimulatedHost
from tasks.demo.install import HOST_KEY
from tasks.demo.process import option
from tasks.remote.script import COMMAND, READY

if TYPE_CHECKING:
    from tasks.demo.unit import Unit

LOOPBACK = "127.0.0.1"
SUDO_TRIES = 3

# A client that hangs up early is no news, but Paramiko would log a traceback.
logging.getLogger(__name__).addHandler(logging.NullHandler())
logging.getLogger(__name__).propagate = False


class Server:
    """Keeps its port while the unit is off, so that nothing else takes it, and hangs up on callers meanwhile."""

    def __init__(self, unit: "Unit", port: int) -> None:
        self.unit = unit
        self._connections: list[socket.socket] = []
        self._closed = False
        try:
            self._listener = socket.create_server((LOOPBACK, port))
        except OSError:
            self._listener = socket.create_server((LOOPBACK, 0))
        self.port: int = self._listener.getsockname()[1]
        self._thread = threading.Thread(
            target=self._accept, daemon=True, name=f"demo-sshd-{unit.name}"
        )
        self._thread.start()

    def _accept(self) -> None:
        with self._listener:
            while not self._closed:
                with suppress(OSError):
                    self._greet(self._listener.accept()[0])

    def _greet(self, connection: socket.socket) -> None:
        with self.unit.lab.lock:
            if self._closed or not self.unit.reachable:
                connection.close()
                return
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connections = [
                *(other for other in self._connections if other.fileno() >= 0),
                connection,
            ]
            transport = paramiko.Transport(connection)
            transport.set_log_channel(__name__)
            transport.add_server_key(
                paramiko.Ed25519Key.from_private_key(io.StringIO(self.unit.disk.read(HOST_KEY)))
            )
            transport.start_server(threading.Event(), Login(self.unit))

    def hang_up(self) -> None:
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):  # the one way to wake accept() that works on Linux and macOS alike
            socket.create_connection((LOOPBACK, self.port), 1).close()
        self._thread.join(5)
        self.hang_up()


class Login(paramiko.ServerInterface):
    def __init__(self, unit: "Unit") -> None:
        self.unit = unit
        self._counted = False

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
        listed = self.unit.read("~/.ssh/authorized_keys") or ""
        return self._verdict(username, keys.lists(listed, f"{key.get_name()} {key.get_base64()}"))

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_SUCCEEDED if kind == "session" else OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED

    def check_channel_exec_request(self, channel: paramiko.Channel, command: bytes) -> bool:
        arguments = self.unit, channel, command.decode(errors="replace")
        threading.Thread(
            target=_session, args=arguments, daemon=True, name=f"demo-{self.unit.name}"
        ).start()
        return True


def _session(unit: "Unit", channel: paramiko.Channel, command: str) -> None:
    with suppress(OSError, EOFError, ValueError, paramiko.SSHException):
        try:
            complaint = _execute(unit, channel, command)
            if complaint:
                channel.sendall_stderr(f"{complaint}\n".encode())
                # Paramiko acknowledges the request only after starting this thread, and a close must not overtake that.
                transport = channel.get_transport()
                if transport:
                    transport.global_request("keepalive@openssh.com")
            channel.send_exit_status(1 if complaint else 0)
        finally:
            channel.close()


def _execute(unit: "Unit", channel: paramiko.Channel, command: str) -> str:
    """Returns why it could not run, if so."""
    if not command.endswith(COMMAND):
        return "This unit is simulated: it runs Patchbay's node script and nothing else."
    before = shlex.split(command.removesuffix(COMMAND))
    stdin = io.BufferedReader(_Input(channel))
    if "sudo" in before and (refusal := _sudo(unit, channel, stdin, before)):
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
    unit: "Unit", channel: paramiko.Channel, stdin: io.BufferedIOBase, words: list[str]
) -> str:
    """As the real one does, it asks for the password before it says that the user is no sudoer."""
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


class _Input(io.RawIOBase):
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._channel.recv(len(buffer))
        buffer[: len(data)] = data
        return len(data)
