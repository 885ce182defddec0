"""Copies every rank's log into the job, and notices when one ends."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import TracebackType

from cluster.results import Problem, Result
from cluster.serving.health import causes
from tasks.jobs.run import Cancelled, Run
from tasks.nodes.boots import boot_of
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable
from tasks.serving.runtime.ranks import Ranks

LAST_LINES = 12
AWAY_SECONDS = 60  # a node that is loading weights may not answer for a while


class RankEnded(Exception):
    pass


class Followers:
    """`containers` maps each node to its rank, and the name of that rank's container or unit."""

    def __init__(
        self,
        run: Run,
        containers: Mapping[str, tuple[int, str]],
        tail: str = "all",
        on_line: Callable[[str, str], None] = lambda node, line: None,
    ) -> None:
        self.endings: list[Result] = []
        self._run, self._first, self._tail, self._on_line = run, containers, tail, on_line
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        self._unheard: dict[str, str] = {}  # the ranks of which no line has come yet, by node

    def __enter__(self) -> "Followers":
        self.add(self._first)
        return self

    def add(self, containers: Mapping[str, tuple[int, str]]) -> None:
        for node, rank in containers.items():
            self._unheard[node] = rank[1]
            thread = threading.Thread(
                target=self._follow,
                args=(node, *rank, self._tail),
                daemon=True,
                name=f"logs-{node}",
            )
            self._threads.append(thread)
            thread.start()

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()

    @property
    def busy(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def check(self) -> None:
        self._run.check()
        if self.endings:
            raise RankEnded

    def await_first_lines(self, seconds: float) -> None:
        """Waits for the log of each rank that has printed something. A model may answer before that is being read."""
        unheard, deadline = dict(self._unheard), time.monotonic() + seconds
        tails, _ = self._run.attempt(
            "", lambda remote: Ranks.on(remote).tail(unheard[remote.name], 1), unheard
        )
        due = [node for node, lines in tails.items() if "".join(lines).strip()]
        while any(node in self._unheard for node in due) and time.monotonic() < deadline:
            self._run.sleep(0.05)

    def guarded(self, node: str) -> Remote:
        """A node whose calls are cut short when any rank ends."""
        return replace(self._run.remotes[node], check=self.check)

    def _check_open(self) -> None:
        if self._closing.is_set():
            raise Cancelled

    def _follow(self, node: str, rank: int, name: str, tail: str) -> None:
        remote = replace(self._run.remotes[node], check=self._check_open)
        last: deque[str] = deque(maxlen=LAST_LINES)
        lost_at, boot = None, ""

        def on_line(line: str) -> None:
            remote.log(line)
            if line.strip():
                masked = self._run.recorder.clean(line)  # before a cut can split a secret
                last.append(masked[:400])
                self._on_line(node, masked)
                self._unheard.pop(node, None)

        while not self._closing.is_set():
            try:
                here = Ranks.on(remote)
                lost_at, boot = None, boot or boot_of(remote)
                if name in here.found:
                    since, tail = tail, "0"
                    here.follow(name, since, on_line)
                container = Ranks.on(remote).found.get(name)
                if not (container and container.runs):
                    ending = ended(node, rank, container.status if container else "removed", last)
                    self.endings.append(
                        ending if boot_of(remote) == boot else causes.rebooted([node])
                    )
                    return
            except Problem as problem:
                if time.monotonic() - (lost_at := lost_at or time.monotonic()) > AWAY_SECONDS:
                    cause = (
                        causes.off([node]) if isinstance(problem, Unreachable) else problem.result
                    )
                    self.endings.append(
                        replace(
                            problem.result,
                            summary=f"Rank {rank} is lost. {cause.summary}",
                            fix=cause.fix,
                        )
                    )
                    return
            except Cancelled:
                return
            self._closing.wait(1)


def ended(node: str, rank: int, status: str, last: Sequence[str]) -> Result:
    how = status.partition(")")[0].lower().replace("exited (", "exit code ")
    lines = "Its last lines:\n" + "\n".join(last) if last else "It printed nothing."
    fix = "Mend what its log names, and launch again."
    if how == "exit code 137":
        fix = (
            "It was killed, often for want of memory: see `journalctl -k` and `journalctl -u"
            " earlyoom` there."
        )
    return Result(
        "deployment.rank", "fail", (node,), f"Rank {rank} on {node} ended ({how}). {lines}", fix
    )
