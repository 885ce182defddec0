"""Starts, follows and removes the ranks on one node, whether containers or systemd units."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cluster.nodes.facts.raw import Output, Request
from cluster.results import Problem
from cluster.serving.launch import proxy, rank_firewall
from cluster.serving.launch.plan import Rank
from cluster.serving.launch.proxy import Proxy
from cluster.serving.launch.rank_firewall import RankFirewall
from cluster.serving.runtime import docker, units
from cluster.serving.runtime.docker import Container
from cluster.text import last_line
from tasks.remote.node import Remote
from tasks.serving.runtime import key_proxy
from tasks.serving.runtime.containers import LONG, Docker, DockerAbsent

STOP = "deployment.stop"
STOP_SECONDS = units.DRAIN_SECONDS + 30


@dataclass(frozen=True)
class Ranks:
    """The ranks on one node, as they stood when it was reached.

    A deployment records each one's name as its `container`.
    """

    remote: Remote
    found: dict[str, Container]  # by name; `.runs` says whether it lives
    docker: Docker | None
    pids: dict[str, str]  # of those that are units
    firewalled: list[str]
    proxied: list[str]
    home: str

    @classmethod
    def on(cls, remote: Remote) -> "Ranks":
        try:
            here = Docker.on(remote)
        except DockerAbsent:
            here = None
        raw = remote.gather(Request(links=(units.PATTERN, rank_firewall.PATTERN, proxy.PATTERN)))

        def names(suffix: str) -> list[str]:
            return [units.name_of(path) for path in raw.links if path.endswith(suffix)]

        found = dict(here.found) if here else {}
        pids = {}
        for name in names(".service"):
            found[name], pids[name] = units.parse_state(remote.run(units.show(name)).out)
        return cls(remote, found, here, pids, names(".nft"), names(".py"), raw.login["home"])

    def runs(self, name: str) -> bool:
        return name in self.found and self.found[name].runs

    def follow(
        self, name: str, tail: str, on_line: Callable[[str], None], wait: bool = True
    ) -> None:
        """Pass on a rank's log until it ends. `tail` is how many earlier lines, or "all"."""
        if name in self.pids:
            pid = self.pids[name] if wait else "0"
            self.remote.follow(units.logs(name, self.home, pid, tail), on_line, LONG)
        elif self.docker and name in self.found:
            self.docker.follow(docker.logs(name, tail, wait), on_line)

    def tail(self, name: str, count: int) -> list[str]:
        """Return the last lines of a rank's log, without waiting for more."""
        lines: list[str] = []
        self.follow(name, str(count), lines.append, wait=False)
        return lines

    def set_firewall(self, rules: RankFirewall) -> None:
        path = rank_firewall.path_of(rules.name)
        self.remote.call("write", True, path=path, text=rules.rules, mode=0o644)
        output = self.remote.run(["nft", "-f", path], True)
        if not output.ok:
            self.remote.run(["rm", "-f", path], True)
            raise self._problem(
                "launch.firewall", "set its firewall rules", output, "sudo apt install nftables"
            )

    def start_proxy(self, front: Proxy) -> None:
        program = front.program(Path(key_proxy.__file__).read_text("utf-8"))
        self.remote.call("write", True, path=proxy.path_of(front.name), text=program, mode=0o600)
        output = self.remote.run(proxy.start(front.name), True, timeout=120)
        if not output.ok:
            what = f"start the proxy that checks the API key on {front.host}, port {front.port}"
            raise self._problem(
                "launch.api_key", what, output, f"sudo journalctl -u {proxy.unit_of(front.name)}"
            )

    def start(self, rank: Rank) -> None:
        for path, text in rank.node_files.items():
            self.remote.call("write", path=path, text=text, mode=0o600 if rank.is_unit else 0o644)
        if rank.is_unit:
            output = self.remote.run(rank.calls[0].argv, True)
            if not output.ok:
                self._remove_files(rank.container)
                raise self._problem("launch.start", "start its service", output, "systemctl status")
            return
        try:
            here = self.docker or Docker.on(self.remote)
            for call in rank.calls:
                here.start(*call)
        finally:
            self._remove_files(rank.container)  # Docker has read them

    def _remove_files(self, name: str) -> None:
        self.remote.run(["rm", "-rf", units.folder(self.home, name)])

    def remove(self, recipe: str) -> list[str]:
        """Remove the recipe's ranks, and only then their proxy and firewall. Return their names."""
        names = self.docker.remove(recipe) if self.docker else []
        for name in docker.belonging_to(recipe, self.pids):
            unit = f"{name}.service"
            output = self.remote.run(["systemctl", "stop", unit], True, timeout=STOP_SECONDS)
            if not output.ok:
                raise self._problem(STOP, f"stop {name}", output, f"systemctl status {name}")
            self.remote.run(["systemctl", "reset-failed", unit], True)
            self._remove_files(name)
            names.append(name)
        for name in docker.belonging_to(recipe, self.proxied):
            unit = proxy.unit_of(name)
            output = self.remote.run(["systemctl", "stop", unit], True)
            if not output.ok and "not loaded" not in output.err:
                raise self._problem(STOP, "stop its proxy", output, f"systemctl status {unit}")
            self.remote.run(["rm", "-f", proxy.path_of(name)], True)
        for name in docker.belonging_to(recipe, self.firewalled):
            table = rank_firewall.table_of(name)
            output = self.remote.run(["nft", "delete", "table", "inet", table], True)
            if not output.ok and "No such file" not in output.err:
                raise self._problem(
                    STOP, "remove its firewall rules", output, "sudo nft list tables"
                )
            self.remote.run(["rm", "-f", rank_firewall.path_of(name)], True)
        return names

    def _problem(self, check: str, what: str, output: Output, command: str) -> Problem:
        node = self.remote.name
        why = next(
            (line for line in output.err.splitlines() if "Error" in line), last_line(output.err)
        )
        return Problem(check, f"{node} could not {what}: {why}", f"Run there: {command}", [node])
