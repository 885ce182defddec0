"""Keeps the picture of what is plugged in current while somebody plugs. It records nothing as intended."""

from cluster.network.cabling.discovery import linked_ends
from cluster.results import Problem, results_of
from tasks.jobs.kind import JobKind
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.network import cables, switch_reading
from tasks.network.cables import CablesOutput
from tasks.nodes.observe import read_facts, read_links

PAUSE_SECONDS = 0.4
LOOKS_BETWEEN_LISTENS = 10  # two cables can be swapped between one look and the next


@register("watch")
class Watch(JobKind[CablesOutput]):
    """Shows what is plugged in, while somebody plugs. It records nothing as intended."""

    label = "Watch the cables"
    follows = True
    needs_stable_links = True
    minutes = 20

    def run(self, run: Run[CablesOutput]) -> None:
        _watch_a_while(run, "Read")
        said = ""
        while True:
            try:
                _watch_a_while(run, "")
                said = ""
            except Problem as problem:  # people switch units off to cable them
                if any(result.check != "node.reachable" for result in results_of(problem)):
                    raise
                if not said:
                    run.log(said := f"{problem} Waiting for it.")
                run.sleep(1)


def _watch_a_while(run: Run[CablesOutput], step: str) -> None:
    """Listens once, and returns when a link has changed or it is time to listen again."""
    facts = cables.wake_ports(run, run.each(step, read_facts))
    wiring = cables.find_wiring(run, facts, run.cluster.seen_wiring(), step="")
    if cables.note_seen(run, facts, wiring) or not run.output.topology:
        cables.announce(run, wiring)
        switch_reading.learn(run)  # which switch each cable is in
    for _ in range(LOOKS_BETWEEN_LISTENS):
        run.sleep(PAUSE_SECONDS)
        links, away = run.attempt("", read_links)
        if away or linked_ends(links) != linked_ends(facts):
            return
