"""Runs ib_write_bw or ib_write_lat on several paths at once: first servers, then clients."""

import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple, Self

from cluster.network.probing import probes
from cluster.network.probing.probes import Path
from cluster.nodes.facts.network import perftest
from cluster.nodes.facts.node import Facts
from cluster.nodes.facts.raw import NOT_INSTALLED, Output
from cluster.text import last_line
from tasks.jobs.run import Run
from tasks.remote.node import Remote

FIRST_PORT = 18515
START_SECONDS = 10
# Other work begins this long after a test, so as not to slow its start or its clock's calibration.
SIDE_WORK_AFTER_SECONDS = 0.4
TRIES = 3  # of a test whose clock could not be calibrated
UNCALIBRATED = "could not calibrate its clock, likely because the processor is busy."


class Unmeasured(Exception):
    pass


class Tool(NamedTuple):
    name: str
    options: str
    seconds: int
    parse: Callable[[str], float | None]

    def argv(self, device: str, gid: int, port: int, server: str = "") -> list[str]:
        """Return the command of a client of `server` or, without one, of a server."""
        return [self.name, "-d", device, *f"-x {gid} -F {self.options} -p {port} {server}".split()]


LATENCY = Tool("ib_write_lat", "-n 1000", 1, perftest.parse_latency)


def bandwidth_for(seconds: int) -> Tool:
    options = f"-D {seconds} -s 65536 -q 4 --report_gbits"
    return Tool("ib_write_bw", options, seconds, perftest.parse_bandwidth)


class Ports:
    """Hands out each node's free TCP ports, none twice, so that tests can start side by side."""

    def __init__(self) -> None:
        self._free: dict[str, Iterator[int]] = {}
        self._lock = threading.Lock()

    def take(self, remote: Remote, number: int) -> list[int]:
        if remote.name not in self._free:
            taken = _listening(remote)
            self._free.setdefault(
                remote.name, (port for port in count(FIRST_PORT) if port not in taken)
            )
        with self._lock:
            return list(islice(self._free[remote.name], number))


class Trial:
    """One test, on paths between two nodes. Its servers start after `delay`, and wait."""

    def __init__(
        self, run: Run, facts: Facts, tool: Tool, paths: list[Path], ports: Ports, delay: float = 0
    ) -> None:
        self.run, self.facts, self.tool, self.paths = run, facts, tool, paths
        self._ended = threading.Event()
        self._pool = ThreadPoolExecutor(2 * len(paths) + 1)
        self._ports = self._pool.submit(self._serve, ports, delay)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stop whatever is left, since a server without a client waits for ever."""
        self._ended.set()
        self._pool.shutdown(wait=False)

    def await_servers(self) -> None:
        wait([self._ports])

    def figures(self) -> dict[str, float]:
        """Run the clients, and return the figure of each half."""
        sender = self._remote(self.paths[0].near.node)
        clients = self._start(sender, self._ports.result(), server=False)
        return {
            path.near.side: figure_of(sender.name, self.tool, client.result())
            for path, client in zip(self.paths, clients, strict=True)
        }

    def _serve(self, ports: Ports, delay: float) -> list[int]:
        self._ended.wait(delay)
        receiver = self._remote(self.paths[0].far.node)
        taken = ports.take(receiver, len(self.paths))
        servers = self._start(receiver, taken, server=True)
        _await_servers(self.run, receiver, self.tool, servers, set(taken))
        return taken

    def _start(self, remote: Remote, ports: list[int], server: bool) -> list[Future[Output]]:
        pairs = zip(self.paths, ports, strict=True)
        commands = [_command(self.facts, self.tool, path, server, port) for path, port in pairs]
        # A server also waits out a round.
        timeout = (self.tool.seconds + START_SECONDS) * (4 if server else 1)
        return [self._pool.submit(remote.run, argv, timeout=timeout) for argv in commands]

    def _remote(self, node: str) -> Remote:
        def check() -> None:
            self.run.check()
            if self._ended.is_set():
                raise Unmeasured

        return replace(self.run.remotes[node], check=check)


def _command(facts: Facts, tool: Tool, path: Path, server: bool, port: int) -> list[str]:
    half, address = (path.far, path.target) if server else (path.near, path.source)
    function = probes.function_at(facts, half)
    if not function or address not in function.gids:
        raise Unmeasured(f"{half} has no RoCE v2 GID.")
    return tool.argv(
        function.rdma, function.gids[address], port, "" if server else str(path.target)
    )


def _listening(remote: Remote) -> set[int]:
    listing = remote.run(["ss", "-Hltn"])
    if not listing.ok:
        raise Unmeasured(f"ss failed on {remote.name}: {last_line(listing.err)}")
    return {int(port) for port in re.findall(r":(\d+)\s", listing.out)}


def _await_servers(
    run: Run, remote: Remote, tool: Tool, servers: list[Future[Output]], ports: set[int]
) -> None:
    """Wait until the ports are listening. Connecting to see whether it is ready ends a server."""
    for _ in run.polls(START_SECONDS, 0.02):
        if ports <= _listening(remote):
            return
        for server in filter(Future.done, servers):
            figure_of(remote.name, tool, server.result())
    raise Unmeasured(f"{tool.name} did not start listening on {remote.name}.")


def figure_of(node: str, tool: Tool, output: Output) -> float:
    """Return what the tool measured on this node. Raise `Unmeasured` if it gave no figure."""
    if output.code == NOT_INSTALLED:
        raise Unmeasured(f"{tool.name} is not installed on {node} (sudo apt install perftest).")
    figure = tool.parse(output.out)
    if not figure and perftest.is_uncalibrated(output.err):
        raise Unmeasured(f"{tool.name} on {node} {UNCALIBRATED}")
    if figure is None:
        message = " ".join(output.err.split())[:200] or last_line(output.out)
        raise Unmeasured(f"{tool.name} on {node} gave no figure: {message}")
    return figure
