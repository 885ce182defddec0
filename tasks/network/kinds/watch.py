"""The job that follows the cables live while somebody plugs them in. It records no wiring."""

from cluster.network.cabling.discovery import linked_ends
from cluster.results import Problem
from tasks.jobs.kind import JobKind
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.network import cables, switch_reading
from tasks.network.cables import CablesOutput
from tasks.nodes.observe import read_links, read_network

PAUSE_SECONDS = 0.4
POLLS_BETWEEN_SEARCHES = 10  # polling alone would miss two cables swapped between polls


@register("watch")
class Watch(JobKind[CablesOutput]):
    """Shows what is plugged in, while somebody plugs. It records nothing as intended."""

    label = "Watch the cables"
    only_reads = True
    follows = True
    needs_stable_links = True
    minutes = 20

    def run(self, run: Run[CablesOutput]) -> None:
        _watch_a_while(run, "Read")
        is_waiting = False
        while True:
            try:
                _watch_a_while(run, "")
                is_waiting = False
            except Problem as problem:  # people switch units off to cable them
                if any(result.check != "node.reachable" for result in problem.results):
                    raise
                if not is_waiting:
                    run.log(f"{problem} Waiting for it.")
                    is_waiting = True
                run.sleep(1)


def _watch_a_while(run: Run[CablesOutput], step: str) -> None:
    """Find the cables once. Return when a link has changed, or it is time to search again."""
    facts = cables.wake_ports(run, run.each(step, read_network))
    wiring = cables.find_wiring(run, facts, run.cluster.seen_wiring(), step="")
    if cables.note_seen(run, facts, wiring) or not run.output.topology:
        cables.announce(run, wiring)
        switch_reading.update_ports(run)  # which switch each cable is in
    for _ in range(POLLS_BETWEEN_SEARCHES):
        run.sleep(PAUSE_SECONDS)
        links, away = run.attempt("", read_links)
        if away or linked_ends(links) != linked_ends(facts):
            return
