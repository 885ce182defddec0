"""Drops the nodes' page cache before and during a load.

The GPU shares the host's memory, but CUDA counts cached pages as taken. Reading the weights fills
the cache again.
"""

import time
from collections.abc import Collection

from cluster.nodes.facts.raw import Request
from cluster.nodes.facts.system import meminfo
from cluster.results import Result
from tasks.jobs.run import Run
from tasks.remote.node import Remote

LOOK_SECONDS = 2
MOST_KB = 8 * meminfo.GIB


class PageCache:
    def __init__(self, run: Run, nodes: Collection[str]) -> None:
        self._run = run
        self._nodes = list(nodes)
        self._looked_at = time.monotonic()

    def drop(self) -> None:
        """Drop the cache before any rank starts.

        A node that cannot is reported, then left alone.
        """
        done, failed = self._run.attempt(
            "Free memory", lambda remote: _drop(remote, flush=True), self._nodes
        )
        self._nodes = list(done)
        for node, problem in failed.items():
            summary = (
                f"{node} could not drop its page cache,"
                " so the engine may find less memory than is free."
            )
            self._run.report(
                Result("memory.cache", "info", (node,), f"{summary} {problem}", problem.result.fix)
            )

    def trim(self) -> None:
        """Drop the cache again where it has grown. It is cheap to call often."""
        if time.monotonic() - self._looked_at >= LOOK_SECONDS:
            self._run.attempt("", _trim, self._nodes)
            self._looked_at = time.monotonic()


def _trim(remote: Remote) -> None:
    memory = meminfo.parse_meminfo(remote.gather(Request(files=(meminfo.PATH,))).text(meminfo.PATH))
    if memory.droppable_kb > MOST_KB:
        _drop(remote, flush=False)


def _drop(remote: Remote, flush: bool) -> None:
    remote.call("memory.drop_cache", True, flush=flush)
    if flush:
        remote.log("Dropped the page cache.")
