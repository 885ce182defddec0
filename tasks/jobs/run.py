"""`Run`: what a running job uses to reach its nodes, log, report results and notice a cancel."""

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
from cluster.models.nodes import Cluster, Node
from cluster.results import Problem, Problems, Result
from cluster.text import listed
from tasks.jobs import sudo
from tasks.jobs.log.recorder import Recorder
from tasks.jobs.output import JobOutput
from tasks.remote import stored_nodes
from tasks.remote.node import Remote
from tasks.remote.session import JobSession, Session, session_for
from tasks.remote.stored_nodes import target_of
from tasks.remote.target import HostKeyChanged

T = TypeVar("T")
Output_co = TypeVar("Output_co", bound=JobOutput, default=JobOutput, covariant=True)


class Cancelled(BaseException):
    """The job must stop. It is no `Exception`, so no handler of a node's failure catches it."""


class Overdue(Cancelled):
    """The job has passed its time limit."""


class Run(Generic[Output_co]):
    """One running job.

    Only the job's own thread may use the database, and not the threads of `each` and `attempt`.
    """

    def __init__(self, job: Job, minutes: float, output: Output_co) -> None:
        self.job, self.cluster = job, job.cluster
        self.results: list[Result] = []
        self.output = output
        self.secrets: dict[str, str] = {}
        self._sudo_sessions: list[JobSession] = []
        self.nodes: dict[str, Node] = {}
        self.remotes: dict[str, Remote] = {}
        self._cancelled = threading.Event()
        self._deadline = time.monotonic() + 60 * minutes
        self.has_deadline = True
        self._shields = 0
        self.recorder = Recorder(job, self._cancelled.set)

    def prepare(self) -> None:
        """Load the cluster's nodes and the job's secrets. Repeat it after other jobs have run."""
        self.cluster.refresh_from_db()
        self.finish()
        given: dict[str, str] = json.loads(vault.unseal(self.job.sealed_secrets) or "{}")
        self.secrets = {name: text for name, text in given.items() if not sudo.is_password(name)}
        self.nodes = {node.name: node for node in self.cluster.nodes.all()}
        sessions = {name: self._session(node, given) for name, node in self.nodes.items()}
        self.remotes = {name: self.remote(session) for name, session in sessions.items()}
        logins = " ".join(f"{node.name} {node.user}" for node in self.nodes.values())
        public_text = logins + json.dumps(self.job.params)
        passwords = [session.target.password for session in sessions.values()]
        for secret in (*given.values(), *passwords):
            self.recorder.secrets.add_password(secret, public_text)

    def _session(self, node: Node, given: Mapping[str, str]) -> Session:
        kept = session_for(target_of(node, self.nodes.values()))
        kept.allow_search()
        password = sudo.given_for(node.name, given)
        if node.sealed_password or not password:
            return kept
        self._sudo_sessions.append(JobSession(kept, password))
        return self._sudo_sessions[-1]

    def finish(self) -> None:
        """Close the root sessions that this job's password opened. Note where sudo asks for one."""
        for session in self._sudo_sessions:
            session.close()
        self._sudo_sessions.clear()
        self._store_connection_facts()
        for name, remote in self.remotes.items():
            asks, remote.session.sudo_asks = remote.session.sudo_asks, None
            if asks is not None:
                self.cluster.nodes.filter(name=name).exclude(sudo_asks=asks).update(sudo_asks=asks)

    def _store_connection_facts(self) -> None:
        for node in self.nodes.values():
            move = stored_nodes.store_connection_facts(node)
            if move:
                self.log(move, node.name)

    def remote(self, session: Session) -> Remote:
        return Remote(session, self.check, lambda text: self.log(text, session.target.name))

    def node_names(self, names: Iterable[str] = ()) -> list[str]:
        """Return the named nodes, or all. Raise for an unknown name or a cluster without nodes."""
        return choose_nodes(self.cluster, list(self.nodes), list(names))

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
        """Set cells of the job's grid to running, done or failed. The note shows progress."""
        data = {"state": state, "note": note} if note else {"state": state}
        for node in nodes:
            self.recorder.add(Event.Kind.STEP, node, step, data)

    def save_output(self) -> None:
        """Store the output so far, for the recovery if this worker dies."""
        Job.objects.filter(pk=self.job.pk).update(output=self.recorder.clean(self.output.to_json()))

    def check(self) -> None:
        """Raise if the job is cancelled or overdue."""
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

    def polls(self, seconds: float, pause: float) -> Iterator[None]:
        """Yield at once, and again after each pause, until the time is up."""
        deadline = time.monotonic() + seconds
        while True:
            yield
            self.sleep(pause)
            if time.monotonic() >= deadline:
                return

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """Ignore a cancel meanwhile, as while cleaning up."""
        self._shields += 1
        try:
            yield
        finally:
            self._shields -= 1

    @contextmanager
    def without_deadline(self) -> Iterator[None]:
        """Stop the job's clock meanwhile, for work that takes as long as the network needs."""
        began = time.monotonic()
        self.has_deadline = False
        try:
            yield
        finally:
            self._deadline += time.monotonic() - began
            self.has_deadline = True

    def in_parallel(
        self, step: str, work: Mapping[str, Callable[[], T]]
    ) -> tuple[dict[str, T], dict[str, Problem]]:
        """Do each node's work at once, as one step. Return the values, and the problems.

        An empty `step` shows nothing in the job's grid.
        """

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
        self._store_connection_facts()
        done, failed = {}, {}
        for name, future in futures.items():
            try:
                done[name] = future.result()
            except Problem as problem:
                failed[name] = problem
                if isinstance(problem, HostKeyChanged):
                    self.cluster.nodes.filter(name=name).update(offered_host_key=problem.offered)
        return done, failed

    def all_in_parallel(self, step: str, work: Mapping[str, Callable[[], T]]) -> dict[str, T]:
        """Do each node's work at once, and raise if any fails."""
        done, failed = self.in_parallel(step, work)
        raise_any(failed.values())
        return done

    def attempt(
        self, step: str, work: Callable[[Remote], T], nodes: Iterable[str] | None = None
    ) -> tuple[dict[str, T], dict[str, Problem]]:
        """Do the same work on these nodes, or all. Return the values, and the problems."""
        names = self.node_names() if nodes is None else nodes
        return self.in_parallel(step, {name: partial(work, self.remotes[name]) for name in names})

    def each(
        self, step: str, work: Callable[[Remote], T], nodes: Iterable[str] | None = None
    ) -> dict[str, T]:
        """Do the same work on these nodes, or all, and raise if any fails."""
        done, failed = self.attempt(step, work, nodes)
        raise_any(failed.values())
        return done


def choose_nodes(cluster: Cluster, known: list[str], names: list[str]) -> list[str]:
    """Return the known nodes that have these names in any case, or all if none is given."""
    if not known:
        raise Problem("cluster.nodes", f"{cluster} has no nodes yet.", "Add its nodes first.")
    spelling = {name.lower(): name for name in known}
    unknown = [name for name in names if name.lower() not in spelling]
    if unknown:
        summary = f"{cluster} has no node named {listed(unknown)[:200]}."
        raise Problem("cluster.nodes", summary, f"Choose from {listed(known)}.")
    return list(dict.fromkeys(spelling[name.lower()] for name in names)) or known


def _with_advice(result: Result) -> Result:
    """Return the result with a fix that fits, if its cause is a node's full disk."""
    disk_is_full = "no space left on device" in result.summary.lower()
    if not (disk_is_full and result.nodes and result.is_problem):
        return result
    fix = (
        f"Make room on the disk of {listed(result.nodes)}, such as on the Storage page, and run"
        " this again."
    )
    return replace(result, fix=fix)


def raise_any(problems: Iterable[Problem]) -> None:
    results = [result for problem in problems for result in problem.results]
    if results:
        raise Problems(dict.fromkeys(results))
