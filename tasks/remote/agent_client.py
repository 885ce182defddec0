"""Starts the agent (`tasks.agent`) on an SSH channel, and carries requests to it."""

from __future__ import annotations

import itertools
import json
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from cluster.nodes.facts.raw import Raw, Request
from cluster.text import last_line
from tasks.remote import ssh, sudo_prompts
from tasks.remote.target import Target, Unreachable

READY = "patchbay-is-ready"
# In single quotes with no backslash, so that every login shell passes it on alike.
COMMAND = (
    f"""python3 -I -c 'import sys;print("{READY}",flush=True);"""
    "exec(eval(sys.stdin.buffer.readline()))'"
)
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
def send(data):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
server.serve(host.Host(), sys.stdin.buffer, send)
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


class AgentClient:
    """One running copy of the agent. Any number of threads may call it at once."""

    def __init__(self, transport: ssh.Transport, target: Target, root: bool) -> None:
        self.transport, self.target = transport, target
        self._numbers = itertools.count(1)
        self._waiting: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}
        self._sending = threading.Lock()
        self._last_output = ""
        self.sudo_asked = False
        try:
            self._start(sudo_prompts.prefix(bool(target.password)) if root else "")
        except ssh.ChannelException:  # the connection is sound, and other jobs are using it
            fix = "Wait for another job to end, or raise MaxSessions in its sshd_config."
            raise target.problem(
                "node.busy", f"SSH on {target.name} allows no more sessions.", fix
            ) from None
        except (OSError, EOFError, ssh.SSHException):
            transport.close()
            raise Unreachable(target, "the connection dropped") from None
        self.heard_at = time.monotonic()
        self.alive = True
        threading.Thread(target=self._read, daemon=True, name=f"ssh-{target.name}").start()

    def _start(self, sudo: str) -> None:
        """Start the agent. Skip what the shell prints, and give the password only if sudo asks."""
        channel = self._channel = self.transport.open_session(timeout=SILENT_SECONDS)
        # One stream to drain: unread stderr would stall the channel.
        channel.set_combine_stderr(True)
        channel.settimeout(START_SECONDS)
        channel.exec_command(sudo + COMMAND)
        output = ""
        while f"{READY}\n" not in output:
            chunk = channel.recv(1 << 16)
            output = output[-(1 << 16) :] + chunk.decode(errors="replace")
            asks = sudo_prompts.prompts_in(output) if sudo else 0
            if asks > 1 or not chunk:
                channel.close()
                plainer = sudo_prompts.prefix_to_retry(sudo, output)
                if plainer:
                    self._start(plainer)
                    return
                raise self._why_not_started(output, root=bool(sudo))
            if asks and not self.sudo_asked:
                channel.sendall(f"{self.target.password}\n".encode())
                self.sudo_asked = True
        program = f"SOURCES = {sources()!r}{LOADER}"
        channel.sendall(f"{program!r}\n".encode())
        channel.settimeout(None)

    def _why_not_started(self, output: str, root: bool) -> Exception:
        target = self.target
        if not self.transport.is_active():
            return Unreachable(target, "the connection dropped")
        if root:
            return sudo_prompts.refusal(target, output)
        fix = (
            f"Check that `ssh {target.user}@{target.address} python3 -V` works. If not:"
            " sudo apt install python3"
        )
        return target.problem(
            "node.tools", f"{target.name} cannot run python3: {last_line(output)}", fix
        )

    def close(self) -> None:
        """Close the channel. The agent then stops what it had started, and exits."""
        self.alive = False
        with suppress(OSError, EOFError, ssh.SSHException):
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
                        self._last_output = line.decode(errors="replace")[:300]
                        continue
                    if inbox:
                        inbox.put(message)
        self.alive = False

    def _send(self, number: int, operation: str, arguments: dict[str, Any]) -> None:
        request = json.dumps({"id": number, "op": operation, "args": arguments})
        # The caller notices a lost connection while it waits for the answer.
        with self._sending, suppress(OSError, EOFError, ssh.SSHException):
            self._channel.sendall(f"{request}\n".encode())

    def call(
        self,
        operation: str,
        arguments: dict[str, Any],
        check: Callable[[], None] = lambda: None,
        on_line: Callable[[str], None] = lambda line: None,
        patience: float = SILENT_SECONDS,
    ) -> Any:
        """Run an operation, and wait as long as the node answers. If `check` raises, stop it."""
        number = next(self._numbers)
        asked_at = time.monotonic()
        inbox = self._waiting[number] = queue.SimpleQueue()
        pinged_at = asked_at
        try:
            self._send(number, operation, arguments)
            while True:
                check()
                try:
                    message = inbox.get(timeout=0.05)
                except queue.Empty:
                    self._give_up_if_gone(time.monotonic() - max(asked_at, self.heard_at), patience)
                    if time.monotonic() - max(pinged_at, self.heard_at) > QUIET_SECONDS:
                        pinged_at = time.monotonic()
                        # TCP and SSH keepalives do not notice a silent peer.
                        self._send(0, "ping", {})
                    continue
                if "line" in message:
                    on_line(message["line"])
                elif "error" in message:
                    fix = "Fix that on the node, and try again."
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

    def gather(self, request: Request, timeout: float) -> Raw:
        return Raw.from_json(self.call("gather", asdict(request) | {"timeout": timeout}))

    def _give_up_if_gone(self, silence: float, patience: float) -> None:
        if silence > patience:
            self.transport.close()
            raise Unreachable(self.target, "it stopped answering")
        if not self.alive and self._last_output and self.transport.is_active():
            summary = f"Patchbay's script ended on {self.target.name}: {self._last_output}"
            raise self.target.problem(
                "node.tools", summary, "It needs Python 3.10 or later, as DGX OS has."
            )
        if not self.alive:
            raise Unreachable(self.target, "the connection dropped")
