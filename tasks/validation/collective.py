"""Runs an NCCL all-gather across all nodes, in a container image that they already have."""

import itertools
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from cluster.nodes.facts import host
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Request
from cluster.nodes.facts.system import meminfo
from cluster.results import Problem, Result
from cluster.serving import placement, transports
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.text import last_line
from cluster.validation import collective_test
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.collective import RankLog, judge_ranks, result
from cluster.validation.collective_test import REMOVE, SECONDS, START
from tasks.jobs.run import Run
from tasks.remote.node import Remote
from tasks.serving.in_use import running_models
from tasks.serving.runtime.containers import Docker

STEP = "NCCL test"
REMOVE_BY_HAND = f"Run there: {' '.join(REMOVE)}"
MEMORY_AND_PORTS = Request(files=(meminfo.PATH,), commands={"listeners": ["ss", "-Hltn"]})

Dockers = Mapping[str, Docker]


class Skipped(Exception):
    """Raised with the reason why the test is left out."""


class AnotherRankEnded(Exception):
    pass


def measure(run: Run, evidence: Evidence, force: bool) -> list[Result]:
    nodes = evidence.wiring.nodes
    if len(nodes) < 2:
        return []
    try:
        return [_measure(run, evidence, force)]
    except Skipped as reason:
        return [result("skip", nodes, f"The NCCL test was left out. {reason}")]
    except Problem as problem:
        summary = f"The NCCL test did not finish. {problem}"
        return [result("unknown", problem.result.nodes or nodes, summary)]


def _measure(run: Run, evidence: Evidence, force: bool) -> Result:
    nodes = list(evidence.wiring.nodes)
    if set(nodes) - set(evidence.facts):
        raise Skipped("It needs every node.")
    serving = [] if force else running_models(run, nodes, "the test")
    if serving:
        raise Skipped(serving[0].summary)
    try:
        group = placement.choose(evidence.wiring, len(nodes), nodes)
        transport = transports.transport_for(group)
        links = transports.links(group, transport, evidence.facts)
        dockers = run.each("", Docker.on, group.nodes)
    except Problem as problem:  # other checks report what is wrong here
        raise Skipped(str(problem)) from None
    image, ids = _find_image(run, dockers)
    reports = run.each("", lambda remote: remote.gather(MEMORY_AND_PORTS), nodes)
    free = {name: host.memory(raw).available_kb or 0 for name, raw in reports.items()}
    size = collective_test.size_for(1024 * min(free.values()))
    if not size:
        raise Skipped(f"{min(free, key=free.__getitem__)} has too little free memory for it.")
    taken = NodeLaunchFacts(NodeFacts(group.nodes[0], reports[group.nodes[0]])).ports or ()
    port = next(port for port in itertools.count(collective_test.FIRST_PORT) if port not in taken)
    run.log(
        f"all-gather of up to {size >> 20} MiB in {image}, with the settings for a {transport.name}"
    )
    commands = collective_test.create_ranks(ids, transport, links, port, size)
    with _containers(run, dockers, commands) as refusals:
        logs = {
            name: RankLog(complaint=refusals.get(name, ""), ended_alone=name in refusals)
            for name in dockers
        }
        if not refusals:
            _gather(run, dockers, logs)
    return judge_ranks(image, logs, ring=group.shape == "ring")


def _docker(docker: Docker, argv: list[str]) -> Output:
    return docker.remote.run(argv, docker.root, timeout=120)


def _on_all(run: Run, dockers: Dockers, argv: list[str]) -> dict[str, Output]:
    return run.each("", lambda remote: _docker(dockers[remote.name], argv), dockers)


def _find_image(run: Run, dockers: Dockers) -> tuple[str, dict[str, str]]:
    """Return an image with torch that every node has, and its id on each."""
    outputs = _on_all(run, dockers, collective_test.LIST_IMAGES)
    listings = {name: output.out for name, output in outputs.items()}
    recent = run.cluster.deployments.all()[:20]
    used = (rank.get("image", "") for deployment in recent for rank in deployment.ranks)
    for image, ids in collective_test.candidates(listings, used).items():
        run.log(f"looking for torch in {image}")
        probes = {name: collective_test.create_probe(ids[name]) for name in dockers}
        with _containers(run, dockers, probes) as refusals:
            if refusals:
                continue
            if all(output.ok for output in _on_all(run, dockers, START).values()):
                return image, ids
    raise Skipped("No container image with torch is on every node, and the test pulls none.")


@contextmanager
def _containers(
    run: Run, dockers: Dockers, commands: Mapping[str, list[str]]
) -> Iterator[dict[str, str]]:
    """Create the containers, yield why any node refused, and remove them afterwards.

    A cancel waits for the creation, which could otherwise finish after the removal.
    """

    def create(remote: Remote) -> Output:
        # A killed worker may have left one that it never started.
        _docker(dockers[remote.name], REMOVE)
        return _docker(dockers[remote.name], commands[remote.name])

    try:
        with run.shielded():
            created = run.each("", create, dockers)
        yield {
            name: last_line(output.err) or "Docker refused it."
            for name, output in created.items()
            if not output.ok
        }
    finally:
        with run.shielded():
            _, away = run.attempt("", lambda remote: _remove(run, dockers[remote.name]), dockers)
            for name, problem in away.items():
                summary = f"The NCCL test's container may be left on {name}. {problem}"
                run.report(result("unknown", [name], summary, REMOVE_BY_HAND))


def _remove(run: Run, docker: Docker) -> None:
    """Remove the container. Docker may be removing it already, since it has ended."""
    for _ in range(50):
        output = _docker(docker, REMOVE)
        if output.ok or "No such container" in output.err:
            return
        if "in progress" not in output.err:
            break
        run.sleep(0.2)
    raise Problem("node.docker", last_line(output.err), REMOVE_BY_HAND, [docker.remote.name])


def _gather(run: Run, dockers: Dockers, logs: Mapping[str, RankLog]) -> None:
    """Run all ranks. When one fails, stop the others, which would wait until their time is up."""
    failed = threading.Event()

    def check() -> None:
        run.check()
        if failed.is_set():
            raise AnotherRankEnded

    def follow_rank(remote: Remote) -> None:
        log = logs[remote.name]

        def note(line: str) -> None:
            remote.log(line)
            log.note(line)

        try:
            with suppress(AnotherRankEnded):
                stoppable = replace(remote, check=check)
                stoppable.follow(START, note, SECONDS + 30, dockers[remote.name].root)
                log.ended_alone = not failed.is_set()
        finally:
            if not log.is_done:
                failed.set()

    run.each(STEP, follow_rank, dockers)
    run.mark(STEP, [name for name, log in logs.items() if not log.is_done], "failed")
