"""Starts a plan's ranks in their order, and waits for the model's first answer."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from cluster.results import Problem, Result, verdict_of
from cluster.serving.launch.plan import LaunchPlan, Rank
from cluster.text import last_line, listed
from tasks.jobs.run import Run
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable
from tasks.serving.runtime import access_checks
from tasks.serving.runtime.inference_probe import ask
from tasks.serving.runtime.log_follower import Followers, RankEnded
from tasks.serving.runtime.page_cache import PageCache
from tasks.serving.runtime.ranks import Ranks

WAIT = "Load the model"
BROKEN_ANSWERS = 3
REMINDER_SECONDS = 60
WORD_SECONDS = 10  # for a follower to say how a rank ended


def fence_in(run: Run, plan: LaunchPlan) -> None:
    """Sets every firewall and starts the key's proxy. No rank starts without them."""
    fences = {rank.node: rank.fence for rank in plan.ranks if rank.fence}
    run.check()
    with run.shielded():
        run.each("Firewall", lambda remote: Ranks.on(remote).fence_in(fences[remote.name]), fences)
        front = plan.proxy
        if front:
            run.each(
                "API key", lambda remote: Ranks.on(remote).start_proxy(front), [plan.ranks[0].node]
            )


def bring_up(
    run: Run, name: str, plan: LaunchPlan, on_line: Callable[[str, str], None]
) -> list[Result]:
    nodes = tuple(rank.node for rank in plan.ranks)

    def heard(node: str, line: str) -> None:
        on_line(node, line)
        doom = plan.service.engine.doomed_by(line)
        if doom:
            followers.endings.append(Result("deployment.rank", "fail", (node,), *doom))

    started: list[str] = []
    state = "failed"
    cache = PageCache(run, nodes)
    cache.drop()
    try:
        with Followers(run, {}, on_line=heard) as followers:
            try:
                for turn in plan.turns:
                    _start(run, turn)
                    started += [rank.node for rank in turn]
                    run.mark(WAIT, [rank.node for rank in turn], "running")
                    followers.add({rank.node: (rank.rank, rank.container) for rank in turn})
                    for rank in turn:
                        _await_gate(run, rank, followers, cache)
                result = replace(_poll(run, name, plan, followers, cache), nodes=nodes)
            except RankEnded:
                return list(followers.endings)
        if result.status != "pass":
            return [result]
        doubts = list(_idle_workers(run, name, plan))
        if plan.proxy:
            doubts.append(
                access_checks.prove(
                    run.remotes[nodes[0]], name, plan.local_url, plan.proxy.moved_to
                )
            )
        if verdict_of(doubts) == "fail":
            return doubts
        state = "done"
        return [result, *doubts]
    finally:
        run.mark(WAIT, started, state)


def _start(run: Run, turn: list[Rank]) -> None:
    ranks = {rank.node: rank for rank in turn}

    def start(remote: Remote) -> None:
        here = Ranks.on(remote)
        remote.run(["mkdir", "-p", *ranks[remote.name].access.folders])
        here.start(ranks[remote.name])

    run.check()
    with run.shielded():  # a `docker run` cut short could make its container after the clean-up
        run.each("Start", start, ranks)


def _await_gate(run: Run, rank: Rank, followers: Followers, cache: PageCache) -> None:
    """Asks the kernel, since a connection of ours might be taken for a rank's."""
    remote, port, reminded = followers.guarded(rank.node), rank.part.gate, time.monotonic()
    while port:
        try:
            output = remote.run(["ss", "-Hltn", f"sport = :{port}"])
        except Unreachable:  # its follower decides when it is lost
            run.sleep(1)
            continue
        if not output.ok:
            summary = f"{rank.node} could not list its ports: {last_line(output.err)}"
            raise Problem(
                "node.tools",
                summary,
                f"On {rank.node}, run: sudo apt install iproute2",
                [rank.node],
            )
        if output.out.strip():
            return
        if time.monotonic() - reminded > REMINDER_SECONDS:
            reminded = time.monotonic()
            run.log(f"Waiting for rank {rank.rank} to listen on port {port}.", rank.node)
        cache.trim()
        run.sleep(0.2)


def _idle_workers(run: Run, name: str, plan: LaunchPlan) -> Iterator[Result]:
    """llama.cpp serves alone, and looks healthy, when it does not use a worker."""
    gates = {rank.node: rank.part.gate for rank in plan.ranks if rank.part.serves_head}
    used = run.each(
        "",
        lambda r: r.run(["ss", "-Htn", "state", "established", f"sport = :{gates[r.name]}"]),
        gates,
    )
    fix = "See in its log that it finds that RPC device, and that n_gpu_layers gives it layers."
    for node, output in used.items():
        if not output.ok:
            yield Result(
                "deployment.rank",
                "unknown",
                (node,),
                f"{node} could not say whether {name} uses it.",
                fix,
            )
        elif not output.out.strip():
            yield Result(
                "deployment.rank",
                "fail",
                (node,),
                f"{name} answers, but without its worker on {node}.",
                fix,
            )


def _poll(run: Run, name: str, plan: LaunchPlan, followers: Followers, cache: PageCache) -> Result:
    service, head = plan.service, followers.guarded(plan.ranks[0].node)
    generates = service.engine.generates_text(service.command)
    began = reminded = time.monotonic()
    broken = 0
    while True:
        followers.check()
        try:
            answer = ask(head, plan.local_url, service.api_key, generates)
        except Unreachable:  # its follower decides when it is lost
            run.sleep(1)
            continue
        if answer.state == "ready":
            followers.await_first_lines(WORD_SECONDS)
            _confirm_ranks(run, plan, followers)
            return Result(
                "deployment.ready",
                "pass",
                (),
                f"{name} answered {answer.detail} at {plan.endpoint}.",
            )
        broken = broken + 1 if answer.state == "broken" else 0
        if broken == BROKEN_ANSWERS:
            summary = f"{name} started but cannot answer: {answer.detail}"
            return Result(
                "deployment.ready",
                "fail",
                (),
                summary,
                "Mend what its log names, and launch again.",
            )
        if time.monotonic() - reminded > REMINDER_SECONDS:
            reminded = time.monotonic()
            run.log(f"Waiting for {name} after {(reminded - began) / 60:.0f} min: {answer.detail}.")
        cache.trim()
        run.sleep(1 if broken else 0.3)


def _confirm_ranks(run: Run, plan: LaunchPlan, followers: Followers) -> None:
    """The head may answer just before word of another rank's end arrives.

    No word comes if Docker could not note a start, as on a full disk: it then lists a live container as created.
    """
    deadline = time.monotonic() + WORD_SECONDS
    while True:
        seen = run.each("", Ranks.on, [rank.node for rank in plan.ranks])
        idle = [rank.node for rank in plan.ranks if not seen[rank.node].runs(rank.container)]
        if not idle:
            break
        followers.check()
        if time.monotonic() > deadline:
            summary = f"The model answers, but its rank on {listed(idle)} is not listed as running."
            raise Problem(
                "deployment.rank",
                summary,
                "See that the disk there has room, and launch again.",
                idle,
            )
        run.sleep(0.5)
    followers.check()
