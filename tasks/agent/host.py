"""`Host`: the agent's only access to the machine's files, processes and sockets."""

import fcntl
import glob
import os
import pwd
import select
import signal
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

NOT_INSTALLED, TIMED_OUT = 127, 124
MAX_FILE = 1 << 20
MAX_LINE = 1 << 14
ETHER_TYPE = 0x88B5  # set aside by the IEEE for local experiments
IP_MTU_DISCOVER, NEVER_FRAGMENT = 10, 2  # Linux's, which the socket module lacks
ECHO_REQUEST, ECHO_REPLY, IP_HEADER = 8, 0, 20
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

Lines = Generator[tuple[int, str], None, None]


class Ran(NamedTuple):
    code: int
    out: str = ""
    err: str = ""


class Command(NamedTuple):
    """A command to run, with the arguments of `Host.run`."""

    argv: list[str]
    stdin: str
    timeout: float
    stop: threading.Event
    on_line: Callable[[str], None] | None
    env: dict[str, str]


class Host:
    def login(self) -> dict[str, str]:
        user = pwd.getpwuid(os.getuid())
        return {
            "user": user.pw_name,
            "uid": str(user.pw_uid),
            "gid": str(user.pw_gid),
            "home": user.pw_dir,
            "ssh_connection": os.environ.get("SSH_CONNECTION", ""),
        }

    def glob(self, pattern: str) -> list[str]:
        return sorted(glob.glob(pattern))

    def resolve(self, path: str) -> str:
        return os.path.realpath(path)

    def read(self, path: str) -> str | None:
        """Return a file's text, or None if it cannot be read.

        Bytes that are not UTF-8 survive a read and a write.
        """
        try:
            with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
                return file.read(MAX_FILE)
        except OSError:
            return None

    def mode(self, path: str) -> int:
        return os.stat(path).st_mode & 0o7777

    def make_folder(self, path: str, mode: int = 0o755) -> None:
        os.makedirs(path, mode, exist_ok=True)

    def write(self, path: str, text: str, mode: int = 0o600) -> None:
        """Write a file whole or not at all, even across a power cut."""
        folder, name = os.path.split(os.path.realpath(path))
        draft = f"{folder}/.{name}.patchbay"
        self.make_folder(folder)
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(text.encode(errors="surrogateescape"))
                file.flush()
                os.fchmod(file.fileno(), mode)
                os.fsync(file.fileno())
            os.replace(draft, f"{folder}/{name}")
        finally:
            self.remove(draft)
        self._sync(folder)

    def link(self, path: str, target: str) -> None:
        self.make_folder(os.path.dirname(path))
        with suppress(FileExistsError):
            os.symlink(target, path)
        self._sync(os.path.dirname(path))

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(path)
            self._sync(os.path.dirname(path))

    def tune(self, path: str, value: str) -> None:
        """Set a value under /proc/sys."""
        with open(path, "w") as file:
            file.write(value)

    def signal(self, pid: int, number: int) -> None:
        os.kill(pid, number)

    @contextmanager
    def lock(self, folder: str) -> Iterator[None]:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def run(
        self,
        argv: list[str],
        stdin: str = "",
        timeout: float = 30,
        stop: threading.Event | None = None,
        on_line: Callable[[str], None] | None = None,
        env: dict[str, str] | None = None,
    ) -> Ran:
        """Run a command, and kill its whole group on `stop` or after `timeout`.

        `on_line` gets each line of both output streams as it comes.
        """
        stop = stop or threading.Event()
        return self.execute(Command(argv, stdin, timeout, stop, on_line, env or {}))

    def execute(self, command: Command) -> Ran:
        argv, stdin, timeout, stop, on_line, env = command
        path = f"{SYSTEM_PATH}:{os.getenv('PATH')}"
        environment = os.environ | {"LC_ALL": "C.UTF-8", "LANGUAGE": "", "PATH": path} | env
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if on_line else subprocess.PIPE,
                env=environment,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            return Ran(NOT_INSTALLED, "", f"{argv[0]}: {error.strerror}")
        ended = threading.Event()
        deadline = time.monotonic() + timeout

        def end_when_due() -> None:
            while not ended.wait(0.1):
                if time.monotonic() > deadline or stop.is_set():
                    with suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)

        threading.Thread(target=end_when_due, daemon=True).start()
        try:
            if on_line and process.stdout:
                if stdin and process.stdin:
                    with suppress(OSError):
                        process.stdin.write(stdin)
                        process.stdin.flush()
                    stdin = ""
                while line := process.stdout.readline(MAX_LINE):
                    on_line(line.rstrip("\n"))
            out, err = process.communicate(stdin or None)
        finally:
            ended.set()
        if process.returncode < 0 and time.monotonic() > deadline:
            return Ran(TIMED_OUT, out, f"{err or ''}\n{argv[0]} did not finish in {timeout:g} s")
        return Ran(process.returncode, out, err or "")

    def exchange_frames(
        self, interfaces: list[str], payload: bytes, seconds: float
    ) -> dict[str, list[str]]:
        """Broadcast the payload on each interface. Return for each the MACs that sent the same."""
        senders: dict[str, set[str]] = {name: set() for name in interfaces}
        with ExitStack() as stack:
            sockets = {}
            for name in interfaces:
                endpoint = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM))
                endpoint.bind((name, ETHER_TYPE))
                sockets[endpoint] = name
            frame = payload.ljust(46, b"\0")
            deadline = time.monotonic() + seconds
            next_send = 0.0
            while (now := time.monotonic()) < deadline:
                if now >= next_send:
                    next_send = now + min(0.05, seconds / 5)
                    for endpoint, name in sockets.items():
                        with suppress(OSError):  # the link may drop at any moment
                            endpoint.sendto(frame, (name, ETHER_TYPE, 0, 0, b"\xff" * 6))
                for endpoint in select.select(list(sockets), [], [], next_send - now)[0]:
                    with suppress(OSError):
                        data, sender = endpoint.recvfrom(2048)
                        if data.startswith(payload):
                            senders[sockets[endpoint]].add(sender[4].hex(":"))
            # The kernel takes tens of milliseconds to close each packet socket.
            threading.Thread(target=stack.pop_all().close, daemon=True).start()
        return {name: sorted(macs) for name, macs in senders.items()}

    def echo(self, calls: list[tuple[str, str, int]], timeout: float) -> list[bool]:
        """Ping once for each source, target and size, and say which answered. It needs root."""
        # Small enough for the checksum not to carry.
        mark = int.from_bytes(os.urandom(2), "big") >> 1
        answered = [False] * len(calls)
        waiting = {}
        with ExitStack() as stack:
            for index, (source, target, size) in enumerate(calls):
                # Numbered, because a raw socket gets other paths' replies until it is connected.
                checksum = 0xFFFF - (ECHO_REQUEST << 8) - mark - index
                header = struct.pack("!BxHHH", ECHO_REQUEST, checksum, mark, index)
                with suppress(OSError):
                    endpoint = stack.enter_context(
                        socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
                    )
                    endpoint.setblocking(False)
                    endpoint.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, NEVER_FRAGMENT)
                    endpoint.bind((source, 0))
                    endpoint.connect((target, 0))
                    endpoint.send(header.ljust(size - IP_HEADER, b"\0"))
                    waiting[endpoint] = index
            deadline = time.monotonic() + timeout
            while waiting and (left := deadline - time.monotonic()) > 0:
                for endpoint in select.select(list(waiting), [], [], left)[0]:
                    with suppress(OSError, struct.error):
                        reply = struct.unpack_from("!BxxxHH", endpoint.recv(64), IP_HEADER)
                        if reply == (ECHO_REPLY, mark, waiting[endpoint]):
                            answered[waiting.pop(endpoint)] = True
        return answered

    def listen_tcp(self, seconds: float) -> int:
        """Open a dynamic port for a while, and return it.

        The kernel completes the handshakes; nothing is accepted or read.
        """
        listener = socket.create_server(("", 0), backlog=512)
        closing = threading.Timer(seconds, listener.close)
        closing.daemon = True
        closing.start()
        return int(listener.getsockname()[1])

    def dial_tcp(self, calls: list[tuple[str, str, int]], timeout: float) -> list[str]:
        """Connect for each source, target and port. Return why each failed, or an empty text."""

        def dial(source: str, target: str, port: int) -> str:
            try:
                socket.create_connection((target, port), timeout, (source, 0)).close()
            except OSError as error:
                return error.strerror or str(error)
            return ""

        with ThreadPoolExecutor(64) as pool:
            return list(pool.map(lambda call: dial(*call), calls))

    def greeting(self, address: str, port: int, timeout: float) -> str:
        """Return what a server sends first, or nothing if it does not."""
        with suppress(OSError), socket.create_connection((address, port), timeout) as connection:
            return connection.recv(64).decode(errors="replace")
        return ""

    def http(
        self, url: str, body: str | None, headers: dict[str, str], timeout: float
    ) -> tuple[int, str]:
        """Send a GET, or a POST if there is a body, and return the status and the text.

        Status 0 means no answer, and the text then says why.
        """
        status, text = 0, ""
        with closing(self.stream(url, body, headers, timeout)) as answer:
            for status, line in answer:
                text = text + line if status else line
                if len(text) > MAX_FILE:
                    break
        return status, text

    def stream(self, url: str, body: str | None, headers: dict[str, str], timeout: float) -> Lines:
        """Send a request as `http` does, and yield each line with the status as it arrives."""
        import http.client
        import urllib.parse

        parts = urllib.parse.urlsplit(url)
        with closing(http.client.HTTPConnection(parts.netloc, timeout=timeout)) as connection:
            try:
                connection.request(
                    "GET" if body is None else "POST", parts.path, body and body.encode(), headers
                )
                response = connection.getresponse()
                yield response.status, ""
                while line := response.readline(MAX_FILE):
                    yield response.status, line.decode(errors="replace")
            except (OSError, http.client.HTTPException) as error:
                yield 0, str(error)

    def _sync(self, folder: str) -> None:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
