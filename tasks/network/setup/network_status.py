"""Works out the state of a cluster's 200G network: its applied plan, and the user's preview."""

from functools import cached_property

from cluster import access
from cluster.models.jobs import ACTIVE, Job
from cluster.models.network import AddressPlan, current_address_plan
from cluster.models.nodes import Cluster
from cluster.network.addresses import held_addresses
from cluster.network.plan import Plan
from cluster.network.wiring import HALVES, Half, Wiring
from cluster.text import listed
from cluster.validation.checks.network.cables import record_faults
from tasks.network import growth
from tasks.network.kinds.apply import Preview
from tasks.team import current_work


def plan_fits(plan: Plan | None, wiring: Wiring) -> bool:
    """Return whether both ends of every cable have addresses that reach each other."""
    addresses = plan.addresses if plan else {}
    for segment in wiring.segments:
        for side in HALVES:
            networks = {
                addresses[half].network if half in addresses else None
                for half in segment.halves(side)
            }
            if len(networks) > 1 or None in networks:
                return False
    return True


def predates_change(job: Job, cluster: Cluster) -> bool:
    """Return whether the cluster has changed since the job began."""
    return (job.started_at or job.created_at) < cluster.changed_at


class NetworkStatus:
    """Reads each part only when it is asked for. `reader` is the person whose previews count."""

    def __init__(self, cluster: Cluster, reader: access.Person | None = None) -> None:
        self.cluster = cluster
        self.reader = reader

    @cached_property
    def wiring(self) -> Wiring:
        return self.cluster.wiring()

    def own_preview(self, **conditions: object) -> Job | None:
        return current_work.last_own_job(self.reader, self.cluster, Preview.kind, **conditions)

    @cached_property
    def preview(self) -> Job | None:
        """Return the reader's last preview, unless the cluster has changed since."""
        job = self.own_preview()
        return job if job and not self.is_outdated(job) else None

    @property
    def pending(self) -> Job | None:
        """Return the reader's preview, if it is ready to be applied."""
        return self.preview if self.preview and self.preview.state == Job.State.PASSED else None

    def is_outdated(self, preview: Job) -> bool:
        """Return whether the cluster has changed since a preview, or an apply found it had."""
        later = self.cluster.jobs.filter(kind__in=("apply", "rollback"), pk__gt=preview.pk)
        if predates_change(preview, self.cluster) or later.filter(state=Job.State.PASSED).exists():
            return True
        attempts = later.filter(params__preview=preview.pk)
        return any(
            result.check == "network.preview" for job in attempts for result in job.as_results()
        )

    def expired_unapplied(self, preview: Job) -> bool:
        """Return whether a preview showed a change, and became outdated without being applied."""
        showed_change = preview.state == Job.State.PASSED and Preview.output_of(preview).changed
        if not (showed_change and self.is_outdated(preview)):
            return False
        later = self.cluster.jobs.filter(kind="apply", pk__gt=preview.pk)
        applies = later.filter(params__preview=preview.pk, state__in=(*ACTIVE, Job.State.PASSED))
        return not applies.exists()

    @property
    def awaits_apply(self) -> bool:
        """Return whether the applied plan falls short, or a previewed change is waiting."""
        return bool(self.shortfall or (self.pending and Preview.output_of(self.pending).changed))

    @cached_property
    def applied(self) -> AddressPlan | None:
        return current_address_plan(self.cluster)

    @cached_property
    def plan(self) -> Plan | None:
        """Return the applied plan, less the nodes that have left."""
        return self.applied.as_plan().among(self.wiring.nodes) if self.applied else None

    @cached_property
    def _newest_plan(self) -> AddressPlan | None:
        return self.cluster.address_plans.last()

    @property
    def rolled_back(self) -> AddressPlan | None:
        """Return the last plan that was applied, if it has been rolled back."""
        return self._newest_plan if self._newest_plan and self._newest_plan.rolled_back_at else None

    @cached_property
    def _held(self) -> dict[str, held_addresses.Held]:
        """Return the addresses of each node that was read after the last apply or rollback.

        Those two jobs check their own outcome.
        """
        nodes = self.cluster.nodes.all()
        last = self._newest_plan
        if last:
            nodes = nodes.filter(seen_at__gt=last.rolled_back_at or last.applied_at)
        profiles = nodes.values_list("name", "profile")
        return {name: profile.get("addresses", {}) for name, profile in profiles}

    @property
    def has_addresses(self) -> bool:
        """Return whether any node is known to have an address on the 200G network."""
        if self.plan and self.plan.addresses:
            return True
        return any(any(held.values()) for held in self._held.values())

    @cached_property
    def lacking(self) -> list[Half]:
        """Return the cabled halves that were seen without their planned address."""
        halves = held_addresses.lacking(self.plan, self._held) if self.plan else []
        return [half for half in halves if half.end in self.wiring.ends]

    @cached_property
    def is_current(self) -> bool:
        """Return whether the plan addresses every cable, and no node was seen without its part."""
        return plan_fits(self.plan, self.wiring) and not self.lacking

    @cached_property
    def shortfall(self) -> str:
        """Say why the applied plan needs another apply, or nothing if it does not."""
        if not self.plan:
            return ""
        nodes = dict.fromkeys(half.node for half in self.lacking)
        if nodes:
            return f"{listed(nodes)} did not have the plan's addresses when last read."
        if not self.is_current:
            return "The plan does not fit the cables that are recorded now."
        addressed = dict.fromkeys(half.end for half in self.plan.addresses)
        ends = [end for end in addressed if end not in self.wiring.ends]
        if not ends:
            return ""
        return f"The plan still addresses {listed(ends)}, where no recorded cable leads to a node."

    @cached_property
    def is_unplugged(self) -> bool:
        """Return whether the last look at the ports missed a recorded cable."""
        seen = self.cluster.seen_wiring()
        faults = record_faults(self.wiring, seen, growth.port_states(self.cluster)) if seen else []
        return any(fault.status == "fail" for fault in faults)
