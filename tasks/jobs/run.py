"""What a flow works with: its nodes, its log, its results, and word of when to stop."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Generic

from typing_extensions import TypeVar

from cluster import vault
from cluster.models.jobs import Event, Job
from cluster.models.nodes import Node
from cluster.nodes.facts.hardware import Hardware
from cluster.results import Problem, Problems, Result, results_of
from cluster.text import listed
from tasks.jobs import sightings, sudo
from tasks.jobs.events import Recorder
from tasks.jobs.output import JobOutput
from tasks.remote.node import Remote
from tasks.remote.session import Loan, Session, session_for
from tasks.remote.target import HostKeyChanged, Member, Place, Target

T = TypeVar("T")
Output_co = TypeVar("Output_co", bound=JobOutput, default=JobOutput, covariant=True)


class Cancelled(BaseException):
    """Not an Exception, so that no handler for a node's failure swallows it."""


class Overdue(Cancelled):
    pass


def target_of(node: Node) -> Target:
    rows = Node.objects.filter(cluster=node.cluster_id).exclude(pk=node.pk)
    others = (
        Member(
            row.name,
            Place(row.address, row.port),
            row.host_key,
            row.machine,
            Hardware.from_json(row.hardware),
        )
        for row in rows.defer("profile")
    )
    return Target(
        name=node.name,
        address=node.address,
        port=node.port,
        user=node.user,
        host_key=node.host_key,
        password=vault.unseal(node.sealed_password),
        machine=node.machine,
        hardware=Hardware.from_json(node.hardware),
        next_host_key=node.next_host_key,
        key_is_cloned=node.key_is_cloned,
        panel_keys=tuple(node.panel_keys),
        others=tuple(others),
    )


class Run(Generic[Output_co]):
    """Only the flow's own thread may use the database; the threads of `each` and `attempt` may not."""

    def __init__(self, job: Job, minutes: float, output: Output_co) -> None:
        self.job, self.cluster = job, job.cluster
        self.results: list[Result] = []
        self.output = output
        self.secrets: dict[str, str] = {}
        self._loans: list[Loan] = []
        self.nodes: dict[str, Node] = {}
        self.remotes: dict[str, Remote] = {}
        self._cancelled = threading.Event()
        self._deadline = time.monotonic() + 60 * minutes
        self.has_deadline = True
        self._shields = 0
        self.recorder = Recorder(job, self._cancelled.set)

    def prepare(self) -> None:
        """Reads the cluster's nodes. A job that has let others run calls it again."""
        self.cluster.refresh_from_db()
        self.finish()
        given: dict[str, str] = json.loads(vault.unseal(self.job.sealed_secrets) or "{}")
        self.secrets = {
            name: secret for name, secret in given.items() if not sudo.is_password(name)
        }
        self.nodes = {node.name: node for node in self.cluster.nodes.all()}
        self.remotes = {
            name: self.remote(self._session(node, given)) for name, node in self.nodes.items()
        }
        public = " ".join(f"{node.name} {node.user}" for node in self.nodes.values()) + json.dumps(
            self.job.params
        )
        for secret in (
            *given.values(),
            *(remote.session.target.password for remote in self.remotes.values()),
        ):
            self.recorder.secrets.add_password(secret, public)

    def _session(self, node: Node, given: Mapping[str, str]) -> Session:
        kept = session_for(target_of(node))
        kept.allow_search()
        if node.sealed_password or not (password := sudo.given_for(node.name, given)):
            return kept
        self._loans.append(Loan(kept, password))
        return self._loans[-1]

    def finish(self) -> None:
        """Gives up the root that this job's password opened, and notes where the next job will need one."""
        for loan in self._loans:
            loan.close()
        self._loans.clear()
        self._store_sightings()
        for name, remote in self.remotes.items():
            asks, remote.session.sudo_asks = remote.session.sudo_asks, None
            if asks is not None:
                self.cluster.nodes.filter(name=name).exclude(sudo_asks=asks).update(sudo_asks=asks)

    def _store_sightings(self) -> None:
        for node in self.nodes.values():
            news = sightings.store(node)
            if news:
                self.log(news, node.name)

    def remote(self, session: Session) -> Remote:
        return Remote(session, self.check, lambda text: self.log(text, session.target.name))

    def members(self, names: Iterable[str] = ()) -> list[str]:
        """The named nodes, or all. Refuses a name that is no member, and a cluster without nodes."""
        if not self.nodes:
            raise Problem(
                "cluster.nodes", f"{self.cluster} has no nodes yet.", "Add its nodes first."
            )
        known = {name.lower(): name for name in self.nodes}
        strangers = [name for name in names if name.lower() not in known]
        if strangers:
            summary = f"{self.cluster} has no node named {listed(strangers)}."
            raise Problem("cluster.nodes", summary, f"Choose from {listed(self.nodes)}.")
        return list(dict.fromkeys(known[name.lower()] for name in names)) or list(self.nodes)

    def log(self, text: str, node: str = "") -> None:
        for line in text.splitlines() or [""]:
            self.recorder.add(Event.Kind.LINE, node, line)

    def report(self, *results: Result) -> None:
        for result in map(_with_advice, results):
            self.results.append(result)
            self.recorder.add(
                Event.Kind.RESULT, text=result.summary, data=self.recorder.clean_result(result)
            )

    def mark(self, step: str, nodes: Iterable[str], state: str, note: str = "") -> None:
        """Fills cells of the job's grid: running, done or failed. The note says how far a running one has got."""
        for node in nodes:
            self.recorder.add(
                Event.Kind.STEP, node, step, {"state": state} | ({"note": note} if note else {})
            )

    def save_output(self) -> None:
        """Stores the output so far, for whoever must clean up if this worker dies."""
        Job.objects.filter(pk=self.job.pk).update(output=self.recorder.clean(self.output.to_json()))

    def check(self) -> None:
        if not self._shields:
            if self._cancelled.is_set():
                raise Cancelled
            if self.has_deadline and time.monotonic() > self._deadline:
                raise Overdue

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, 0.05))

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """For cleaning up, which a cancel must not cut short."""
        self._shields += 1
        try:
            yield
        finally:
            self._shields -= 1

    @contextmanager
    def without_deadline(self) -> Iterator[None]:
        """For work that takes as long as the network needs. Its time is not counted against the job."""
        began, self.has_deadline = time.monotonic(), False
        try:
            yield
        finally:
            self._deadline += time.monotonic() - began
            self.has_deadline = True

    def spread(
        self, step: str, work: Mapping[str, Callable[[], T]]
    ) -> tuple[dict[str, T], dict[str, Problem]]:
        """Does every node's work at once, as one column of the grid (none if `step` is empty)."""

        def do(name: str) -> T:
            cell = [name] if step else []
            self.mark(step, cell, "running")
            try:
                value = work[name]()
            except BaseException:
                self.mark(step, cell, "failed")
                raise
            self.mark(step, cell, "done")
            return value

        with ThreadPoolExecutor(len(work) or 1, f"job-{self.job.pk}") as pool:
            futures = {name: pool.submit(do, name) for name in work}
        self._store_sightings()
        done, failed = {}, {}
        for name, future in futures.items():
            try:
                done[name] = future.result()
            except Problem as problem:
                failed[name] = problem
                if isinstance(problem, HostKeyChanged):
                    self.cluster.nodes.filter(name=name).update(offered_host_key=problem.offered)
        return done, failed

    def spread_all(self, step: str, work: Mapping[str, Callable[[], T]]) -> dict[str, T]:
        """Like `spread`, but the flow goes on only if every node succeeds."""
        done, failed = self.spread(step, work)
        raise_any(failed.values())
        return done

    def attempt(
        self, step: str, work: Callable[[Remote], T], nodes: Iterable[str] | None = None
    ) -> tuple[dict[str, T], dict[str, Problem]]:
        """On the named nodes, or all: what each returned, and why the others did not."""
        names = self.members() if nodes is None else nodes
        return self.spread(step, {name: partial(work, self.remotes[name]) for name in names})

    def each(
        self, step: str, work: Callable[[Remote], T], nodes: Iterable[str] | None = None
    ) -> dict[str, T]:
        """Like `attempt`, but the flow goes on only if every node succeeds."""
        done, failed = self.attempt(step, work, nodes)
        raise_any(failed.values())
        return done


def _with_advice(result: Result) -> Result:
    """Any tool may meet a full disk, and then the step's usual advice would mislead."""
    if not (
        result.nodes and result.is_problem and "no space left on device" in result.summary.lower()
    ):
        return result
    fix = (
        f"Make room on the disk of {listed(result.nodes)}, such as on the Storage page, and run"
        " this again."
    )
    return replace(result, fix=fix)


def raise_any(problems: Iterable[Problem]) -> None:
    results = [result for problem in problems for result in results_of(problem)]
    if results:
        raise Problems(dict.fromkeys(results))
