"""The job that finds the cables, and records them as the intended wiring."""

from django.contrib.auth.models import User

from cluster.models.nodes import Cluster
from cluster.network import ports
from cluster.network.cabling.advice import advise
from cluster.network.wiring import Wiring
from cluster.results import Problem, Result
from cluster.text import listed
from cluster.validation.checks.management_port import with_cautions
from tasks.jobs import claims
from tasks.jobs.kind import JobKind
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.network import cables, growth, planned, switch_reading
from tasks.network.cables import CablesOutput
from tasks.nodes.observe import read_network, store_facts


@register("discover")
class Discover(JobKind[CablesOutput]):
    """Finds the cables, and records them as the intended wiring."""

    label = "Record the cables"
    changes_cluster = True

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        return []

    def run(self, run: Run[CablesOutput]) -> None:
        facts = cables.wake_ports(run, run.each("Read", read_network))
        store_facts(run, facts)
        wiring = cables.find_wiring(run, facts, run.cluster.seen_wiring())
        cables.note_seen(run, facts, wiring)
        cables.announce(run, wiring)
        _refuse_if_reserved(run, wiring)
        run.cluster.set_wiring(wiring)
        causes = switch_reading.update_ports(run)
        states = growth.port_states(run.cluster)
        if run.cluster.switches.exists():
            wiring = ports.with_unlinked_cables(wiring, states, to_switch=True)
        advice = [
            *advise(run.cluster.wiring(), ports.cabled_without_link(states)),
            *planned.differences(run.cluster, wiring),
        ]
        run.report(*with_cautions(switch_reading.mark_caused_by(causes, advice), facts))
        replugged = sorted((run.cluster.seen or {})["replugged"])
        if replugged:
            summary = (
                f"{listed(replugged)} got a cable while running,"
                " which often leaves the link at 13 Gb/s."
            )
            fix = "Reboot with the cables in."
            run.report(Result("cables.replugged", "info", tuple(replugged), summary, fix))


def _refuse_if_reserved(run: Run, seen: Wiring) -> None:
    """Refuse to drop a recorded cable of somebody else's reserved node. It may be out briefly."""
    gone = [cable for cable in run.cluster.wiring().cables if cable not in seen.cables]
    nodes = {end.node for cable in gone for end in cable.ends}
    reservations = claims.reserved(run.cluster, nodes, run.job.started_by)
    if reservations:
        summary = (
            f"Nothing was recorded, since that would remove {listed(gone)}."
            f" {reservations[0].result.summary}"
        )
        fix = "Ask them, or wait. An admin can remove the cable on its page, giving a reason."
        raise Problem("node.reserved", summary, fix, reservations[0].result.nodes)
