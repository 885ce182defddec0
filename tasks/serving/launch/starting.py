"""Starts a plan's ranks in their order, and waits for the model's first answer."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from cluster.nodes.facts.raw import Output
from cluster.results import Problem, Result, verdict_of
from cluster.serving.launch.plan import LaunchPlan, Rank
from cluster.text import listed
from tasks import intervals
from tasks.jobs.run import Run
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable
from tasks.serving.runtime import access_checks
from tasks.serving.runtime.inference_probe import Endpoint
from tasks.serving.runtime.log_follower import LOG_FIX, Followers, RankEnded
from tasks.serving.runtime.page_cache import PageCache
from tasks.serving.runtime.ranks import Ranks

WAIT = "Load the model"
BROKEN_ANSWERS = 3
REMINDER_SECONDS = 60
# A job that ends this soon, as on a mistake in its command, ends its launch in the same way.
JOB_SECONDS = 10
ENDING_SECONDS = 10  # for a follower to say how a rank ended


def waiting_step(workload: str) -> str:
    return {"model": WAIT, "service": "Wait for an answer", "job": "Watch its start"}[workload]


def protect_ports(run: Run, plan: LaunchPlan) -> None:
    """Set every firewall and start the key's proxy. No rank starts without them."""
    rules = plan.firewalls
    run.check()
    with run.shielded():
        run.each(
            "Firewall", lambda remote: Ranks.on(remote).set_firewall(rules[remote.name]), rules
        )
        front = plan.proxy
        if front:
            run.each("API key", lambda remote: Ranks.on(remote).start_proxy(front), [plan.head])


def start_and_wait(
    run: Run, name: str, plan: LaunchPlan, on_line: Callable[[str, str], None]
) -> list[Result]:
    """Return how the start went. There is no result for a job that has already finished."""
    nodes = tuple(plan.by_node)
    is_job = plan.service.workload == "job"
    step = waiting_step(plan.service.workload)

    def read_line(node: str, line: str) -> None:
        on_line(node, line)
        fault = plan.service.engine.ignored_fault_in(line)
        if fault:
            followers.endings.append(Result("deployment.rank", "fail", (node,), *fault))

    started: list[str] = []
    state = "failed"
    cache = PageCache(run, nodes)
    cache.drop()
    try:
        with Followers(run, on_line=read_line, may_finish=is_job) as followers:
            try:
                for turn in plan.turns:
                    containers = {rank.node: rank.container for rank in turn}
                    _start(run, plan, containers)
                    started += containers
                    run.mark(step, containers, "running")
                    followers.add(containers)
                    for rank in turn:
                        _await_gate(run, rank, followers, cache)
                if is_job:
                    outcome = _watch_job(run, name, plan, followers)
                    state = "done"
                    return outcome
                result = replace(_poll(run, name, plan, followers, cache), nodes=nodes)
            except RankEnded:
                return list(followers.endings)
        if result.status != "pass":
            return [result]
        doubts = list(_idle_workers(run, name, plan))
        if plan.proxy:
            head = run.remotes[plan.head]
            doubts.append(access_checks.prove(head, name, plan.local_url, plan.proxy.moved_to))
        elif plan.service.workload == "service":
            doubts += access_checks.unreachable(run.remotes[plan.head], name, plan.service)
        if verdict_of(doubts) == "fail":
            return doubts
        state = "done"
        return [result, *doubts]
    finally:
        run.mark(step, started, state)


def _start(run: Run, plan: LaunchPlan, nodes: Iterable[str]) -> None:
    def start(remote: Remote) -> None:
        rank = plan.by_node[remote.name]
        here = Ranks.on(remote)
        remote.run(["mkdir", "-p", *rank.access.folders, *rank.folders])
        here.start(rank)

    run.check()
    with run.shielded():  # a `docker run` cut short could make its container after the clean-up
        run.each("Start", start, nodes)


def _await_gate(run: Run, rank: Rank, followers: Followers, cache: PageCache) -> None:
    """Wait until the rank's port listens.

    The kernel is asked, since a connection of ours might be taken for another rank's.
    """
    remote = followers.guarded(rank.node)
    port = rank.part.gate
    reminded = time.monotonic()
    while port:
        try:
            output = remote.run(["ss", "-Hltn", f"sport = :{port}"])
        except Unreachable:  # its follower decides when it is lost
            run.sleep(1)
            continue
        fix = f"On {rank.node}, run: sudo apt install iproute2"
        ports = remote.require(output, "node.tools", f"{rank.node} could not list its ports", fix)
        if ports.strip():
            return
        if time.monotonic() - reminded > REMINDER_SECONDS:
            reminded = time.monotonic()
            run.log(f"Waiting for the model's process to listen on port {port}.", rank.node)
        cache.trim()
        run.sleep(0.2)


def _idle_workers(run: Run, name: str, plan: LaunchPlan) -> Iterator[Result]:
    """Report the workers that the model does not use. llama.cpp looks healthy without them."""
    gates = {rank.node: rank.part.gate for rank in plan.ranks if rank.part.serves_head}

    def connections(remote: Remote) -> Output:
        return remote.run(["ss", "-Htn", "state", "established", f"sport = :{gates[remote.name]}"])

    fix = "See in its log that it finds that RPC device, and that n_gpu_layers gives it layers."
    for node, output in run.each("", connections, gates).items():
        if not output.ok:
            summary = f"{node} could not say whether {name} uses it."
            yield Result("deployment.rank", "unknown", (node,), summary, fix)
        elif not output.out.strip():
            summary = f"{name} answers, but without its worker on {node}."
            yield Result("deployment.rank", "fail", (node,), summary, fix)


def _watch_job(run: Run, name: str, plan: LaunchPlan, followers: Followers) -> list[Result]:
    for _ in run.polls(min(JOB_SECONDS, 2 * intervals.LOOK), 0.1):
        is_busy = followers.busy
        followers.check()
        if not is_busy:
            return []
    followers.await_first_lines(ENDING_SECONDS)
    _confirm_ranks(run, plan, followers)
    if followers.finished == plan.by_node.keys():
        return []
    summary = (
        f"{name} is running on {listed(plan.by_node)}. It has no `port`, so it is a job:"
        " only its own nodes can connect to it, and it is never started again by itself."
    )
    return [Result("deployment.ready", "pass", tuple(plan.by_node), summary)]


def _poll(run: Run, name: str, plan: LaunchPlan, followers: Followers, cache: PageCache) -> Result:
    service = plan.service
    generates = service.engine.generates_text(service.command)
    health = None if service.workload == "model" else service.recipe.health
    head = followers.guarded(plan.head)
    endpoint = Endpoint(head, plan.local_url, service.api_key, generates, health)
    began = reminded = time.monotonic()
    broken = 0
    while True:
        followers.check()
        try:
            answer = endpoint.ask()
        except Unreachable:  # its follower decides when it is lost
            run.sleep(1)
            continue
        if answer.state == "ready":
            followers.await_first_lines(ENDING_SECONDS)
            _confirm_ranks(run, plan, followers)
            summary = f"{name} answered {answer.detail} at {plan.endpoint}."
            return Result("deployment.ready", "pass", (), summary)
        broken = broken + 1 if answer.state == "broken" else 0
        if broken == BROKEN_ANSWERS:
            summary = f"{name} started but cannot answer: {answer.detail}"
            return Result("deployment.ready", "fail", (), summary, LOG_FIX)
        if time.monotonic() - reminded > REMINDER_SECONDS:
            reminded = time.monotonic()
            run.log(f"Waiting for {name} after {(reminded - began) / 60:.0f} min: {answer.detail}.")
        cache.trim()
        run.sleep(1 if broken else 0.3)


def _confirm_ranks(run: Run, plan: LaunchPlan, followers: Followers) -> None:
    """Raise unless every rank runs. The first may answer just before another's end is noticed.

    No end is noticed if Docker could not note a start, as on a full disk. It then lists a live
    container as created.
    """
    for _ in run.polls(ENDING_SECONDS, 0.5):
        seen = run.each("", Ranks.on, plan.by_node)
        idle = [rank.node for rank in plan.ranks if not seen[rank.node].runs(rank.container)]
        idle = [node for node in idle if node not in followers.finished]
        followers.check()
        if not idle:
            return
    summary = f"The model answers, but its process on {listed(idle)} is not listed as running."
    fix = "See that the disk there has room, and launch again."
    raise Problem("deployment.rank", summary, fix, idle)
