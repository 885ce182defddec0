"""Completes the evidence for the checks of each host."""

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
    """The facts must hold the answers to `host.REQUEST`."""
    facts = run.each(
        "", lambda remote: follow_up(remote, evidence.facts[remote.name]), evidence.facts
    )
    return replace(evidence, facts=facts, known_bad=known_bad.load())


def follow_up(remote: Remote, node: NodeFacts) -> NodeFacts:
    """The clock has a round trip of its own, which a slow disk must not lengthen."""
    with ThreadPoolExecutor(1) as pool:
        more = pool.submit(remote.gather, host.follow_up(node.raw))
        asked_at = time.time()
        timed = clock.timed(remote.run(clock.COMMAND), asked_at, time.time())
        return replace(node, raw=node.raw | more.result() | timed)
