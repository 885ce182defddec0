"""Reads the further facts that the host checks need, which depend on a node's first answers."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from cluster.nodes.facts import host
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.system import clock
from cluster.validation.checks.evidence import Evidence
from tasks.jobs.run import Run
from tasks.nodes import known_bad
from tasks.remote.node import Remote


def complete(run: Run, evidence: Evidence) -> Evidence:
    """Add the follow-up answers and the known-bad list. The facts must answer `host.REQUEST`."""
    facts = run.each(
        "", lambda remote: follow_up(remote, evidence.facts[remote.name]), evidence.facts
    )
    return replace(evidence, facts=facts, known_bad=known_bad.load())


def follow_up(remote: Remote, node: NodeFacts) -> NodeFacts:
    """Add the follow-up answers. The clock is read separately, so a slow disk cannot skew it."""
    with ThreadPoolExecutor(1) as pool:
        more = pool.submit(remote.gather, host.follow_up(node.raw))
        asked_at = time.time()
        timed = clock.timed(remote.run(clock.COMMAND), asked_at, time.time())
        return node.plus(more.result() | timed)
