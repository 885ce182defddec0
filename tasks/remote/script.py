"""Starts the node script on an SSH channel, and carries requests to it."""

import itertools
import json
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import paramiko

from cluster.text import last_line
from tasks.remote import sudo_talk
from tasks.remote.target import Target, Unreachable

READY = "patchbay-is-ready"
# In single quotes with no backslash, so that every login shell passes it on alike.
COMMAND = f"""python3 -I -c 'import sys;print("{READY}",flush=True);exec(eval(sys.stdin.buffer.readline()))'"""
LOADER = """
import importlib.util, sys
class Loader:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] == "patchbay_node":
            return importlib.util.spec_from_loader(name, self, is_package="." not in name)
    def create_module(self, spec): pass
    def exec_module(self, module):
        name = module.__name__.partition(".")[2] or "__init__"
        exec(compile(SOURCES[name], name + ".py", "exec"), vars(module))
sys.meta_path.insert(0, Loader())
from patchbay_node import host, server
server.serve(host.Host(), sys.stdin.buffer, lambda data: (sys.stdout.buffer.write(data), sys.stdout.flush()))
"""
START_SECONDS = 20
QUIET_SECONDS = 2
SILENT_SECONDS = 10


@cache
def sources() -> dict[str, str]:
    return {
        path.stem: path.read_text()
        for path in sorted((Path(__file__).parent.parent / "agent").glob("*.py"))
    }


class Script:
    """One running copy of the node script. Any number of threads may call it at once."""

    def __init__(self, transport: paramiko.Transport, target: Target, root: bool) -> None:
        self.transport, self.target = transport, target
        self._numbers = itertools.count(1)
        self._waiting: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}
        self._sending = threading.Lock()
        self._last_words = ""
        self.sudo_asked = False
        try:
            self._start(sudo_talk.prefix(bool(target.password)) if root else "")
        except paramiko.ChannelException:  # the connection is sound, and other jobs are using it
            fix = "Wait for another job to end, or raise MaxSessions in its sshd_config."
            raise target.problem(
                "node.busy", f"SSH on {target.name} allows no more sessions.", fix
            ) from None
        except (OSError, EOFError, paramiko.SSHException):
            transport.close()
            raise Unreachable(target, "the connection dropped") from None
        self.heard_at = time.monotonic()
        self.alive = True
        threading.Thread(target=self._read, daemon=True, name=f"ssh-{target.name}").start()

    def _start(self, sudo: str) -> None:
        """Skips whatever the shell's start-up files print, and gives sudo the password only when it asks."""
        channel = self._channel = self.transport.open_session(timeout=SILENT_SECONDS)
        channel.set_combine_stderr(
            True
        )  # one stream to drain: unread stderr would stall the channel
        channel.settimeout(START_SECONDS)
        channel.exec_command(sudo + COMMAND)
        said = ""
        while f"{READY}\n" not in said:
            chunk = channel.recv(1 << 16)
            said = said[-(1 << 16) :] + chunk.decode(errors="replace")
            asks = sudo_talk.prompts_in(said) if sudo else 0
            if asks > 1 or not chunk:
                channel.close()
                plainer = sudo_talk.prefix_to_retry(sudo, said)
                if plainer:
                    self._start(plainer)
                    return
                raise self._why_not_started(said, root=bool(sudo))
            if asks and not self.sudo_asked:
                channel.sendall(f"{self.target.password}\n".encode())
                self.sudo_asked = True
        channel.sendall(f"{f'SOURCES = {sources()!r}{LOADER}'!r}\n".encode())
        channel.settimeout(None)

    def _why_not_started(self, said: str, root: bool) -> Exception:
        target = self.target
        if not self.transport.is_active():
            return Unreachable(target, "the connection dropped")
        if root:
            return sudo_talk.refusal(target, said)
        fix = (
            f"Check that `ssh {target.user}@{target.address} python3 -V` works. If not: sudo apt"
            " install python3"
        )
        return target.problem(
            "node.tools", f"{target.name} cannot run python3: {last_line(said)}", fix
        )

    def close(self) -> None:
        """The script ends what it had started, and exits."""
        self.alive = False
        with suppress(OSError, EOFError, paramiko.SSHException):
            self._channel.close()

    def _read(self) -> None:
        pending = b""
        with suppress(OSError, EOFError):
            while chunk := self._channel.recv(1 << 20):
                self.heard_at = time.monotonic()
                *lines, pending = (pending + chunk).split(b"\n")
                for line in lines:
                    try:
                        message = json.loads(line)
                        inbox = self._waiting.get(message["id"])
                    except (ValueError, TypeError, KeyError):
                        self._last_words = line.decode(errors="replace")[:300]
                        continue
                    if inbox:
                        inbox.put(message)
        self.alive = False

    def _send(self, number: int, operation: str, arguments: dict[str, Any]) -> None:
        with (
            self._sending,
            suppress(OSError, EOFError, paramiko.SSHException),
        ):  # the waiting caller notices
            self._channel.sendall(
                json.dumps({"id": number, "op": operation, "args": arguments}).encode() + b"\n"
            )

    def call(
        self,
        operation: str,
        arguments: dict[str, Any],
        check: Callable[[], None] = lambda: None,
        on_line: Callable[[str], None] = lambda line: None,
        patience: float = SILENT_SECONDS,
    ) -> Any:
        """Waits for as long as the node shows signs of life. If `check` raises, the operation is stopped."""
        number, asked_at = next(self._numbers), time.monotonic()
        inbox = self._waiting[number] = queue.SimpleQueue()
        prodded_at = asked_at
        try:
            self._send(number, operation, arguments)
            while True:
                check()
                try:
                    message = inbox.get(timeout=0.05)
                except queue.Empty:
                    self._give_up_if_gone(time.monotonic() - max(asked_at, self.heard_at), patience)
                    if time.monotonic() - max(prodded_at, self.heard_at) > QUIET_SECONDS:
                        prodded_at = time.monotonic()
                        self._send(
                            0, "ping", {}
                        )  # TCP and SSH keepalives do not notice a silent peer
                    continue
                if "line" in message:
                    on_line(message["line"])
                elif "error" in message:
                    fix = "Put that right on the node, and try again."
                    raise self.target.problem(
                        "node.operation", f"{self.target.name}: {message['error']}.", fix
                    )
                else:
                    return message["result"]
        except BaseException:
            self._send(number, "stop", {})
            raise
        finally:
            del self._waiting[number]

    def _give_up_if_gone(self, silence: float, patience: float) -> None:
        if silence > patience:
            self.transport.close()
            raise Unreachable(self.target, "it stopped answering")
        if not self.alive and self._last_words and self.transport.is_active():
            summary = f"Patchbay's script ended on {self.target.name}: {self._last_words}"
            raise self.target.problem(
                "node.tools", summary, "It needs Python 3.10 or later, as DGX OS has."
            )
        if not self.alive:
            raise Unreachable(self.target, "the connection dropped")
