"""The job that restores the network from before the last apply that changed something.

Like an apply, it undoes itself unless every node confirms.
"""

from django.contrib.auth.models import User
from django.utils import timezone
from pydantic import Field

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.network.addresses import uplinks
from cluster.network.addresses.change import OWN_FILES, RETIRED
from cluster.nodes.facts.node import Facts
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.jobs.kind import JobKind, Remedy, node_names
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.network import applied_plans, commit_confirm
from tasks.network.commit_confirm import NetworkChangeOutput, TargetState, change_network
from tasks.network.kinds.apply import Apply
from tasks.nodes import trust
from tasks.nodes.observe import read_network, store_facts
from tasks.remote.node import Remote
from tasks.serving.in_use import refuse_if_serving


class RollbackOutput(NetworkChangeOutput):
    always_stored = ("changed",)

    undone_plan: int = 0


@register("rollback")
class Rollback(JobKind[RollbackOutput]):
    """Restores the network from before the last apply that changed something."""

    label = "Roll back the network"
    changes_cluster = True
    disturbs_links = True
    needs_recovery = True
    minutes = 15

    undoes: int | None = Field(
        None, description="The id of the applied plan that is to be undone, and no other."
    )
    force: bool = False

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        last = applied_plans.last_change(cluster)
        return list(last.changed_nodes) if last else node_names(cluster)

    def run(self, run: Run[RollbackOutput]) -> None:
        last = applied_plans.undoable(run.cluster)
        if not last:
            summary = (
                "There is nothing to roll back:"
                f" no address plan has changed {run.cluster}, or the last one is undone."
            )
            raise Problem(
                "network.rollback", summary, "To change the network, apply another address plan."
            )
        if self.undoes not in (None, last.pk):
            summary = (
                "Another plan has been applied since,"
                " so the rollback would not be the one that was shown."
            )
            fix = "Look at the current addresses on the Network page, and roll back from there."
            raise Problem("network.rollback", summary, fix)
        nodes = last.changed_nodes_in_cluster()
        facts, _ = run.attempt("", read_network)
        wanted = run.each("Read", lambda remote: _old_state(remote, last.change, facts), nodes)
        refuse_if_serving(run, nodes, "the rollback", self.force)
        run.output.undone_plan = last.pk
        if change_network(run, wanted):
            _record(run.cluster, last.pk)
            summary = f"The old files, addresses and MTU are back on {listed(nodes)}."
            run.report(Result("network.rollback", "pass", tuple(nodes), summary))
            with run.shielded():
                facts, away = run.attempt("", read_network)
                store_facts(run, facts)
                if not away:
                    trust.set_up_peer_ssh(run, facts, None)

    @classmethod
    def recover(cls, run: Run[RollbackOutput], interrupted: Job) -> None:
        undone_plan = cls.output_of(interrupted).undone_plan
        undone = run.cluster.address_plans.filter(pk=undone_plan, rolled_back_at__isnull=False)
        nodes = commit_confirm.recover(run, interrupted, undone.exists())
        if nodes is not None:
            _record(run.cluster, undone_plan)
            run.report(commit_confirm.change_stands(interrupted, nodes))

    @classmethod
    def remedy(cls, job: Job, original: Job) -> Remedy | None:
        return Apply.remedy(job, original)


def _record(cluster: Cluster, undone_plan: int) -> None:
    """Mark the plan as rolled back, with the later ones, which described the same network."""
    undone = cluster.address_plans.filter(pk__gte=undone_plan, rolled_back_at=None)
    undone.update(rolled_back_at=timezone.now())
    cluster.mark_changed()


def _old_state(remote: Remote, change: str, facts: Facts) -> TargetState:
    """Return the state that the node saved before the change. Raise if it is unsafe to restore."""
    kept = remote.call("guard.record", True, change=change)
    node = facts.get(remote.name) or read_network(remote)
    for name, reason in uplinks.protected(node, facts).items():
        if name in kept["before"]["links"]:
            summary = f"The rollback would change {name} on {node.name}, and {reason}."
            raise Problem("network.uplink", summary, uplinks.fix_for_protected(node), [node.name])
    # Another file may also configure management, so a later edit of it must not be overwritten.
    left = {path: file and file["text"] for path, file in kept["after"]["files"].items()}
    expected = {
        path: text
        for path, text in left.items()
        if path not in OWN_FILES and not path.endswith(RETIRED)
    }
    for path, text in expected.items():
        now = node.raw.files.get(path)
        old = kept["before"]["files"][path]
        if now not in (text, old and old["text"]):
            summary = (
                f"{path} on {node.name} has been edited since the plan was applied,"
                " and the rollback would overwrite it."
            )
            fix = f"Undo that edit, or restore what you need from {path}{RETIRED} by hand."
            raise Problem("network.rollback", summary, fix, [node.name])
    return TargetState(kept["before"], {path: node.raw.files.get(path) for path in expected})
