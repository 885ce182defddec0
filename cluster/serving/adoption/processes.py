"""Recognises the processes of inference engines in a node's process list."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address
from typing import Any, Literal, NamedTuple

from cluster.serving.engines import engine_named
from cluster.serving.runtime import docker
from cluster.serving.shell import Command
from cluster.text import CONTROLS

# What a node sends. `call_in` then tells an engine from, say, an editor with its name open.
WANTED = (
    r"vllm serve|vllm\.entrypoints|sglang serve|sglang\.launch_server|llama-server|rpc-server"
    r"|trtllm-serve|dgpp-serve|raylet|\bray start|docker (container )?(run|start)"
)
# Anybody may read a process's cgroup and mounts, so Patchbay's own are known without Docker.
OWN = rf"/patchbay-\S*-rank\d+\.service|/{docker.COMPILE_CACHE.partition(':')[0]}/_data "
MAX_WORDS, MAX_WORD = 1000, 10_000
FIRST_DYNAMIC_PORT = 32768
RPC_PORT, RAY_PORT, VLLM_MEETING_PORT = "50052", "6379", "29501"

# A head has the model's endpoint. Ray's processes belong to a cluster, which may outlast a model.
Role = Literal["head", "worker", "ray"]

_PYTHON = re.compile(r"python[\d.]*")
_SHELL = re.compile(r"-?(ba|da|z|a)?sh")
_VLLM_SERVER = re.compile(r"vllm\.entrypoints\.(openai\.api_server|cli\.main)")
_WRAPPERS = re.compile(
    r"docker-init|tini|dumb-init|env|uv|conda|micromamba|numactl|timeout|sudo|mpirun|prterun"
)


class Listener(NamedTuple):
    address: str
    port: int
    uid: int
    inode: str


class Call(NamedTuple):
    """An engine's command line, without the interpreter that runs it."""

    engine: str
    role: Role
    argv: list[str]

    @property
    def command(self) -> Command:
        return Command(()).plus(*self.argv)


@dataclass(frozen=True)
class Process:
    """What a node shows of one process. It may hold secrets, so it is never stored."""

    pid: int
    started: int
    uid: int = 0
    argv: list[str] = field(default_factory=list, repr=False)
    cgroup: str = ""
    parents: list[tuple[int, list[str]]] = field(default_factory=list, repr=False)  # nearest first
    listeners: list[Listener] = field(default_factory=list)  # all of its network's
    shares_network: bool = True  # with the node
    # Only its user and root can read these.
    env: dict[str, str] | None = field(default=None, repr=False)
    folder: str = ""
    sockets: list[str] | None = None

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> "Process":
        environ = row["environ"]
        read: dict[str, Any] = {
            "argv": [printable(word) for word in row["argv"][:MAX_WORDS]],
            "listeners": [*filter(None, map(_listener, row["listeners"]))],
            "env": None if environ is None else variables(environ),
            "folder": printable(row["folder"]),
        }
        return cls(**{name: value for name, value in row.items() if name != "environ"} | read)

    @property
    def container(self) -> str:
        """Return the id of the Docker container that it runs in, if any."""
        ids = re.findall(r"/docker[-/]([0-9a-f]{64})", self.cgroup)
        return ids[-1] if ids else ""

    @property
    def service(self) -> str:
        """Return the systemd service in whose cgroup it runs. That may be cron's, or sshd's."""
        name = re.search(r"/(\w[\w@:.\\-]{0,200}\.service)$", self.cgroup, re.MULTILINE)
        return name[1] if name else ""

    @property
    def is_of_user_manager(self) -> bool:
        return bool(re.search(r"/user@\d+\.service/", self.cgroup))

    def is_purpose_of(self, main_pid: int) -> bool:
        """Return whether that process is this one, or a script or wrapper that only runs it."""
        for pid, argv in [] if self.pid == main_pid else self.parents:
            if not _is_wrapper(argv):
                return False
            if pid == main_pid:
                return True
        return self.pid == main_pid


def printable(text: str) -> str:
    return CONTROLS.sub("\ufffd", text[:MAX_WORD])


def variables(pairs: Iterable[str]) -> dict[str, str]:
    split = (printable(pair).partition("=") for pair in pairs)
    return {name: value for name, equals, value in split if equals}


def _listener(line: str) -> Listener | None:
    """Parse a row of /proc/net/tcp or tcp6, which writes each four bytes of an address reversed."""
    try:
        cells = line.split()
        digits, port = cells[1].split(":")
        packed = bytes.fromhex(digits)
        address = ip_address(b"".join(packed[at : at + 4][::-1] for at in range(0, len(packed), 4)))
        mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
        return Listener(str(mapped or address), int(port, 16), int(cells[7]), cells[9])
    except (ValueError, IndexError):
        return None


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _is_wrapper(argv: list[str]) -> bool:
    """Return whether a program only runs another. A shell that somebody types into does more."""
    program = base_name(argv[0]) if argv else ""
    if _SHELL.fullmatch(program):
        return any(not word.startswith("-") for word in argv[1:])
    return bool(_WRAPPERS.fullmatch(program))


def call_in(argv: list[str]) -> Call | None:
    """Return the engine that a process is. One that only starts an engine is none."""
    words = _without_interpreter(argv)
    if not words:
        return None
    program, command = base_name(words[0]), Command(()).plus(*words)
    module = words[2] if words[1:2] == ["-m"] and len(words) > 2 else ""
    if command.get("--help", "-h", "--version") is not None:
        return None
    if (program == "vllm" and words[1:2] == ["serve"]) or _VLLM_SERVER.fullmatch(module):
        is_worker = command.get("--headless") is not None or rank_in(command) > 0
        return Call("vllm", "worker" if is_worker else "head", words)
    if (program == "sglang" and words[1:2] == ["serve"]) or module == "sglang.launch_server":
        return Call("sglang", "worker" if rank_in(command) else "head", words)
    if program == "dgpp-serve":
        return Call("dgpp", "worker" if rank_in(command) else "head", words)
    if program == "trtllm-llmapi-launch" and len(words) > 1:  # it runs on every node, under MPI
        return Call("trtllm", "worker", words[1:])
    if program == "raylet" or (program == "ray" and words[1:2] == ["start"]):
        return Call("vllm", "ray", words)
    return {
        "trtllm-serve": Call("trtllm", "head", words),
        "llama-server": Call("llama-cpp", "head", words),
        "rpc-server": Call("llama-cpp", "worker", words),
        "ggml-rpc-server": Call("llama-cpp", "worker", words),
    }.get(program)


def _without_interpreter(argv: list[str]) -> list[str]:
    program = base_name(argv[0]) if argv else ""
    if _SHELL.fullmatch(program):
        is_mpi_rank = argv[1:] and base_name(argv[1]) == "trtllm-llmapi-launch"
        return argv[1:] if is_mpi_rank else []
    if not _PYTHON.fullmatch(program):
        return argv
    rest = argv[1:]
    while rest and rest[0].startswith("-") and rest[0] not in ("-m", "-c"):
        rest = rest[2:] if rest[0] in ("-X", "-W") else rest[1:]
    return [argv[0], *rest] if rest[:1] == ["-m"] else rest


def rank_in(command: Command) -> int:
    rank = command.get("--node-rank", "-r", "--rank") or ""
    return int(rank) if re.fullmatch("[0-9]{1,3}", rank) else 0


def engines_among(processes: list[Process]) -> list[tuple[Process, Call]]:
    """Return the engines, without the copies of themselves that they have started."""
    calls = {process.pid: call for process in processes if (call := call_in(process.argv))}

    def is_child(process: Process) -> bool:
        own = calls[process.pid]
        if own.role == "ray":  # `ray start` and its raylet each show a part of the cluster
            return False
        above = (calls.get(pid) for pid, _ in process.parents)
        return any(call and (call.engine, call.role) == (own.engine, own.role) for call in above)

    return [(one, calls[one.pid]) for one in processes if one.pid in calls and not is_child(one)]


def listener_of(process: Process, call: Call, env: dict[str, str]) -> Listener | None:
    """Return where an engine takes requests, or None while it does not listen yet."""
    if process.sockets is None:
        own = [one for one in process.listeners if one.uid == process.uid]
    else:
        own = [one for one in process.listeners if one.inode in process.sockets]
    port = port_of(call, env)
    named = [one for one in own if one.port == port]
    # A config file may name the port.
    if not named and process.sockets is not None and call.command.get("--config"):
        named = [one for one in own if one.port < FIRST_DYNAMIC_PORT]
    return min(named, key=lambda one: ":" in one.address, default=None)


def port_of(call: Call, env: dict[str, str]) -> int:
    """Return the port that an engine was told to use, or else its own default."""
    is_llama = call.engine == "llama-cpp"
    given = call.command.get("--port") or (env.get("LLAMA_ARG_PORT", "") if is_llama else "")
    if re.fullmatch("[0-9]{1,5}", given):
        return int(given)
    return 8080 if is_llama else engine_named(call.engine).default_port


def meeting_places(call: Call, addresses: Iterable[str]) -> list[str]:
    """Return names that the processes of one model share. `addresses` are those of its node."""
    get = call.command.get
    if call.role == "ray":
        own = f"{get('--node-ip-address')}:{get('--port') or RAY_PORT}"
        return [f"ray {get('--gcs-address', '--address') or own}"]
    if call.engine == "llama-cpp" and call.role == "worker":
        return [f"rpc {address}:{get('--port', '-p') or RPC_PORT}" for address in addresses]
    if call.engine == "llama-cpp":
        return [f"rpc {place}" for place in (get("--rpc") or "").split(",") if place]
    if call.engine == "trtllm":  # MPI gives every rank the same command
        return ["mpi " + " ".join(call.argv[1:])]
    if call.engine == "dgpp":
        heads = [get("--peer")] if call.role == "worker" else addresses
        return [f"dgpp {address}:{get('--fabric-port')}" for address in heads]
    places = {
        "torch": get("--master-addr")
        and f"{get('--master-addr')}:{get('--master-port') or VLLM_MEETING_PORT}",
        "data": get("--data-parallel-address", "-dpa")
        and f"{get('--data-parallel-address', '-dpa')}:{get('--data-parallel-rpc-port', '-dpp')}",
        "sglang": get("--dist-init-addr", "--nccl-init-addr"),
    }
    return [f"{kind} {place}" for kind, place in places.items() if place]
