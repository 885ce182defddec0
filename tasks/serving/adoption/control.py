"""Checks, stops and starts one process of an adopted model, and reads its log."""

from collections.abc import Callable
from dataclasses import dataclass

from cluster.nodes.facts.raw import Output, Request
from cluster.results import Problem
from cluster.serving.adoption.containers import EUGR, SPARKRUN
from cluster.serving.adoption.members import Control, Member
from cluster.serving.runtime import docker
from cluster.text import last_line
from tasks.nodes.boots import boot_of
from tasks.remote.node import Remote
from tasks.serving.adoption import survey
from tasks.serving.runtime.containers import LONG

TERM_SECONDS = 20  # before a process is killed
COMMAND_SECONDS = 300
MAIN_PID = ("inspect", "--format", "{{.State.Pid}}")


@dataclass(frozen=True)
class AdoptedRank:
    remote: Remote
    member: Member

    def runs(self) -> bool:
        """Return whether the very process that was adopted still runs. It needs no sudo."""
        member = self.member
        if boot_of(self.remote) != member.boot:
            return False
        return bool(self.remote.call("processes.runs", pid=member.pid, started=member.started))

    def stop(self, control: Control) -> bool:
        """Stop it through whatever would otherwise start it again. Return whether it ran."""
        member = self.member
        if control == "nothing":
            return False
        ran = self.runs()
        if control == "unit":
            self._require(self._systemctl("stop"), "stop", "not loaded")
        if control != "process" and member.container:
            # There the main process only sleeps, and passes no signal on.
            hurry = ["-t", "1"] if member.launcher in (SPARKRUN, EUGR) else []
            self._require(self._docker("stop", *hurry), "stop", "No such container")
        if self.runs():
            self._end()
        return ran

    def start(self) -> None:
        """Start its service or its container. One that runs already is left as it is."""
        is_unit = self.member.control == "unit"
        self._require(self._systemctl("start") if is_unit else self._docker("start"), "start")

    def require_present(self) -> None:
        """Raise if its service or its container has been removed."""
        is_unit = self.member.control == "unit"
        self._require(self._systemctl("cat") if is_unit else self._docker(*MAIN_PID), "start")

    def is_active(self) -> bool:
        """Return whether its service or its container runs, whatever runs in that."""
        if self.member.control == "unit":
            return self._systemctl("is-active").ok
        return self._docker(*MAIN_PID).out.strip() not in ("", "0")

    def _end(self) -> None:
        member = self.member
        identity = {"pid": member.pid, "started": member.started}
        if not self.remote.call(
            "processes.end", self._needs_root(), **identity, patience=TERM_SECONDS
        ):
            summary = f"Process {member.pid} on {member.node} does not end, even when it is killed."
            fix = "A process that is stuck in the GPU driver goes only with a reboot."
            raise Problem("deployment.stop", summary, fix, [member.node])

    def _needs_root(self) -> bool:
        return self.remote.gather(Request()).login["uid"] != str(self.member.uid)

    def _docker(self, *words: str) -> Output:
        argv = ["docker", *words, self.member.container]
        return survey.docker(self.remote, argv, timeout=COMMAND_SECONDS)

    def _systemctl(self, verb: str) -> Output:
        is_users = self.member.is_user_unit
        argv = ["systemctl", *["--user"] * is_users, verb, self.member.unit]
        return self.remote.run(argv, not is_users, timeout=COMMAND_SECONDS)

    def _require(self, output: Output, verb: str, harmless: str = "") -> None:
        if not (output.ok or (harmless and harmless in output.err)):
            member = self.member
            failure = f"{member.node} could not {verb} {member.place}: {last_line(output.err)}"
            fix = f"{verb.capitalize()} it there, with the tool that started it."
            raise Problem(f"deployment.{verb}", failure, fix, [member.node])

    def follow(self, count: int, on_line: Callable[[str], None], wait: bool = True) -> bool:
        """Pass on its last lines and, with `wait`, those that follow. False if it keeps no log."""
        source = self._log_source(str(count), wait)
        if source:
            self.remote.follow(source[0], on_line, LONG if wait else 30, source[1])
        return bool(source)

    def tail(self, count: int) -> list[str]:
        lines: list[str] = []
        self.follow(count, lines.append, wait=False)
        return lines

    def _log_source(self, count: str, wait: bool) -> tuple[list[str], bool] | None:
        """Return the command that prints its log, and whether that needs root."""
        member = self.member
        runs = self.runs()
        outputs, root = self._outputs() if runs else ({}, False)
        # Through /proc, a file is found inside a container too, and after it was deleted.
        files = {
            target: link
            for link, target in outputs.items()
            if not target.startswith(("/dev/", "/proc/"))
        }
        if files:
            following = ["--follow", f"--pid={member.pid}"] * wait
            return ["tail", "--quiet", f"--lines={count}", *following, *files.values()], root
        if member.container:
            if any(target.startswith("/dev/") for target in outputs.values()) and (
                member.control == "process" or member.launcher == EUGR
            ):
                return None  # the terminal of whoever started it
            known = self.remote.run(["docker", *MAIN_PID, member.container])
            if "no such" not in known.err.lower():
                return docker.logs(member.container, count, wait and runs), not known.ok
        if member.unit:
            unit = f"--{'user-' * member.is_user_unit}unit={member.unit}"
            options = ["--quiet", "--output=cat", f"--lines={count}", *["--follow"] * wait]
            return ["journalctl", unit, *options], not member.is_user_unit
        return None

    def _outputs(self) -> tuple[dict[str, str], bool]:
        """Return where its standard output and error lead, and whether only root sees that."""
        request = Request(links=tuple(f"/proc/{self.member.pid}/fd/{fd}" for fd in (1, 2)))
        links = self.remote.gather(request).links
        if links:
            return links, False
        try:
            return self.remote.gather(request, root=True).links, True
        except Problem as problem:
            if problem.result.check != "node.sudo":
                raise
            return {}, False
