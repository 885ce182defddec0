"""Copies files from the nodes that hold them to those that lack them, over the fabric."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from cluster.results import Problem
from cluster.serving.artifacts import transfers
from cluster.serving.artifacts.transfers import Hop, Way
from cluster.serving.node_launch_facts import NodeLaunchFacts
from tasks.jobs.run import Run, raise_any
from tasks.nodes import trust
from tasks.remote.node import Remote
from tasks.serving.artifacts import store_client


class Spreading:
    def __init__(self, run: Run, sites: dict[str, NodeLaunchFacts]) -> None:
        self.run = run
        self.facts = {node: site.facts for node, site in sites.items()}
        self.links = transfers.hops(run.cluster.wiring(), self.facts)
        self.tried: set[Hop] = set()

    def spread(
        self,
        step: str,
        holders: list[str],
        nodes: Collection[str],
        copy: Callable[[Remote, Way], None],
    ) -> list[str]:
        """Returns the nodes to which no cable leads. A holder whose copy proves corrupt is mended from another."""
        run, lacking, corrupt = (
            self.run,
            [node for node in nodes if node not in holders],
            list[Problem](),
        )
        mended: set[str] = set()
        while wave := transfers.next_wave(self.links, holders, lacking):
            self._trust({hop for way in wave.values() for hop in way})
            done, failed = run.spread(
                step, {node: partial(copy, run.remotes[node], way) for node, way in wave.items()}
            )
            raise_any(
                problem for problem in failed.values() if problem.result.check != "storage.corrupt"
            )
            corrupt += failed.values()
            sources = {wave[node][-1].end for node in failed}
            raise_any(
                failed.values() if sources & mended else ()
            )  # then the fault is not the holder's
            mended |= sources
            holders = [node for node in holders if node not in sources] + list(done)
            lacking = [node for node in nodes if node not in holders]
        raise_any(corrupt if lacking else ())
        run.report(*(replace(problem.result, status="warn") for problem in corrupt))
        return lacking

    def copier(
        self, step: str, name: str, operation: str, folders: dict[str, str], **what: Any
    ) -> Callable[[Remote, Way], None]:
        def copy(remote: Remote, way: Way) -> None:
            holder, show = way[-1].end, cell(self.run, step, remote)
            ends: dict[str, Any] = {
                "source": folders[holder],
                "folder": folders[remote.name],
                **what,
            }
            store_client.ask(
                remote,
                f"copy {name} from {holder}",
                operation,
                show=show,
                argv=transfers.command(way),
                **ends,
            )

        return copy

    def _trust(self, hops: set[Hop]) -> None:
        def refused(remote: Remote) -> bool:
            return not all(
                remote.run(hop.ssh(["true"])).ok for hop in untried if hop.start == remote.name
            )

        untried = hops - self.tried
        self.tried |= hops
        if any(self.run.each("", refused, {hop.start for hop in untried}).values()):
            trust.introduce(self.run, self.facts, None)


def cell(run: Run, step: str, remote: Remote) -> Callable[[str], None]:
    """Returns the function that shows a node's progress in the job's grid."""
    return partial(run.mark, step, [remote.name], "running")
