"""Restores what was there before the last apply that changed something. It is itself a guarded change."""

from typing import Any

from django.utils import timezone

from cluster.models.nodes import Cluster
from cluster.network.addresses import uplinks
from cluster.network.addresses.change import OWN_FILES, RETIRED
from cluster.nodes.facts.node import Facts
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.kinds import Rollback
from tasks.network import applied_plans
from tasks.network.commit_confirm import Wanted, change_network
from tasks.nodes import trust
from tasks.nodes.observe import read_facts, remember
from tasks.remote.node import Remote
from tasks.serving.in_use import refuse_if_serving


def run(run: Run, params: Rollback) -> None:
    run.output["changed"] = []
    last = applied_plans.undoable(run.cluster)
    if not last:
        summary = (
            f"There is nothing to roll back: no apply has changed {run.cluster}, or the last one is"
            " undone."
        )
        raise Problem(
            "network.rollback", summary, "To change the network, apply another address plan."
        )
    if params.undoes not in (None, last.pk):
        summary = (
            "Another plan has been applied since, so the rollback would not be the one that was"
            " shown."
        )
        raise Problem(
            "network.rollback",
            summary,
            "See what is in force under Network, and roll back from there.",
        )
    nodes = last.changed_members()
    facts, _ = run.attempt("", read_facts)
    wanted = run.each("Read", lambda remote: _old_state(remote, last.change, facts), nodes)
    refuse_if_serving(run, nodes, "the rollback", params.force)
    run.output["undone_plan"] = last.pk
    if change_network(run, wanted):
        record(run.cluster, run.output)
        summary = f"The old files, addresses and MTU are back on {listed(nodes)}."
        run.report(Result("network.rollback", "pass", tuple(nodes), summary))
        with run.shielded():
            facts, away = run.attempt("", read_facts)
            remember(run, facts)
            if not away:
                trust.introduce(run, facts, None)


def _old_state(remote: Remote, change: str, facts: Facts) -> Wanted:
    kept = remote.call("guard.record", True, change=change)
    node = facts.get(remote.name) or read_facts(remote)
    for name, reason in uplinks.protected(node, facts).items():
        if name in kept["before"]["links"]:
            summary = f"The rollback would change {name} on {node.name}, and {reason}."
            raise Problem("network.uplink", summary, uplinks.way_out(node), [node.name])
    # Another file may also configure management, so a later edit of it must not be overwritten.
    left = {path: file and file["text"] for path, file in kept["after"]["files"].items()}
    expected = {
        path: text
        for path, text in left.items()
        if path not in OWN_FILES and not path.endswith(RETIRED)
    }
    for path, text in expected.items():
        now, old = node.raw.files.get(path), kept["before"]["files"][path]
        if now not in (text, old and old["text"]):
            summary = (
                f"{path} on {node.name} has been edited since the apply, and the rollback would"
                " overwrite it."
            )
            fix = f"Undo that edit, or restore what you need from {path}{RETIRED} by hand."
            raise Problem("network.rollback", summary, fix, [node.name])
    return Wanted(kept["before"], {path: node.raw.files.get(path) for path in expected})


def record(cluster: Cluster, output: dict[str, Any]) -> None:
    """Plans stored since, without changing anything, described the undone network too."""
    undone = cluster.address_plans.filter(pk__gte=output["undone_plan"], rolled_back_at=None)
    undone.update(rolled_back_at=timezone.now())
    cluster.mark_changed()
