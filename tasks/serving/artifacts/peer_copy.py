"""Copies files over the 200G network, from the nodes that hold them to those that lack them."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from cluster.results import Problem
from cluster.serving.artifacts import transfers
from cluster.serving.artifacts.transfers import Hop, Way
from cluster.serving.node_launch_facts import Reports
from tasks.jobs.run import Run, raise_any
from tasks.nodes import trust
from tasks.remote.node import Remote
from tasks.serving.artifacts import store_client


class PeerCopier:
    """Copies files in waves: each node that has received them can send them on."""

    def __init__(self, run: Run, reports: Reports) -> None:
        self.run = run
        self.facts = {node: report.facts for node, report in reports.items()}
        self.links = transfers.hops(run.cluster.wiring(), self.facts)
        self.tried: set[Hop] = set()

    def distribute(
        self,
        step: str,
        name: str,
        verb: str,
        folders: dict[str, str],
        holders: list[str],
        nodes: Collection[str],
        **what: Any,
    ) -> list[str]:
        """Copy to the nodes, and return those to which no cable leads.

        A holder whose copy proves corrupt is repaired from another.
        """
        run = self.run

        def copy(node: str, way: Way) -> None:
            holder = way[-1].end
            store_client.ask(
                run.remotes[node],
                f"copy {name} from {holder}",
                verb,
                show=cell(run, step, node),
                argv=transfers.command(way),
                source=folders[holder],
                folder=folders[node],
                **what,
            )

        lacking = [node for node in nodes if node not in holders]
        corrupt = list[Problem]()
        repaired: set[str] = set()
        while wave := transfers.next_wave(self.links, holders, lacking):
            self._trust({hop for way in wave.values() for hop in way})
            copies = {node: partial(copy, node, way) for node, way in wave.items()}
            done, failed = run.in_parallel(step, copies)
            raise_any(
                problem for problem in failed.values() if problem.result.check != "storage.corrupt"
            )
            corrupt += failed.values()
            sources = {wave[node][-1].end for node in failed}
            if sources & repaired:  # then the fault is not the holder's
                raise_any(failed.values())
            repaired |= sources
            holders = [node for node in holders if node not in sources] + list(done)
            lacking = [node for node in nodes if node not in holders]
        if lacking:
            raise_any(corrupt)
        run.report(*(replace(problem.result, status="warn") for problem in corrupt))
        return lacking

    def _trust(self, hops: set[Hop]) -> None:
        def refused(remote: Remote) -> bool:
            return not all(
                remote.run(hop.ssh(["true"])).ok for hop in untried if hop.start == remote.name
            )

        untried = hops - self.tried
        self.tried |= hops
        if any(self.run.each("", refused, {hop.start for hop in untried}).values()):
            trust.set_up_peer_ssh(self.run, self.facts, None)


def cell(run: Run, step: str, node: str) -> Callable[[str], None]:
    """Return the function that shows a node's progress in the job's grid."""
    return partial(run.mark, step, [node], "running")
