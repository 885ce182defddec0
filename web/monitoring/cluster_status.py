"""How a cluster stands: its verdict, and how far its set-up has come. All is derived from what is stored."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q

from cluster.access import Person
from cluster.models.jobs import ACTIVE, Job, last_job, last_measurement, last_validation, under_way
from cluster.models.network import AddressPlan, current_address_plan
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment
from cluster.network.addresses import held_addresses
from cluster.network.plan import Plan
from cluster.network.wiring import HALVES, Cable, Half, Wiring
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.network.cables import record_faults
from cluster.validation.checks.speed.bandwidth import RECORDED
from cluster.validation.history.speeds import Reading
from tasks.health import monitor
from tasks.jobs import registry
from tasks.network import growth
from tasks.validation.history import queries
from web.monitoring.history_context import HistoryContext
from web.network.picture import marks
from web.serving import outages

STEPS = ("nodes", "cables", "network", "apply", "validate", "launch")
HEADLINES = {
    "pass": "Healthy",
    "warn": "Working, with warnings",
    "fail": "Has a fault",
    "error": "Could not be checked",
    "": "Not validated yet",
}


@dataclass(frozen=True)
class Step:
    number: int
    name: str
    done: bool
    reopened: bool  # done before, but a further change awaits it

    @property
    def ticked(self) -> bool:
        return self.done and not self.reopened


def plan_fits(plan: Plan | None, wiring: Wiring) -> bool:
    """Whether both ends of every cable have addresses that reach each other."""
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


class ClusterStatus:
    def __init__(self, cluster: Cluster, reader: Person | None = None) -> None:
        """`reader` is the person whose previews count."""
        self.cluster = cluster
        self.reader = reader
        self.past = HistoryContext(cluster)

    def latest(self, *kinds: str) -> Job | None:
        return last_job(self.cluster, *kinds)

    def own(self, kind: str, **conditions: object) -> Job | None:
        """Return the last such job that the reader started, or the panel itself. Nobody else's fills in a form."""
        makers = Q(started_by=None) | Q(started_by=self.reader and self.reader.pk)
        return self.cluster.jobs.filter(makers, kind=kind, **conditions).first()

    @cached_property
    def wiring(self) -> Wiring:
        return self.cluster.wiring()

    @cached_property
    def active(self) -> list[Job]:
        """Jobs under way, less those that only watch."""
        return [
            job
            for job in under_way([self.cluster]).select_related("started_by")
            if not registry.kind_of(job).follows
        ]

    @cached_property
    def validating(self) -> Job | None:
        return next((job for job in self.active if job.kind == "validate"), None)

    @property
    def awaiting_verdict(self) -> bool:
        """A run that nobody asked for gives way, so it is no reason to hold a button back."""
        return any(
            job.kind == "validate" and not job.params.get("unattended") for job in self.active
        )

    @cached_property
    def running(self) -> list[Deployment]:
        return list(
            self.cluster.deployments.filter(state__in=LIVE).select_related("health", "owner")
        )

    @property
    def serving(self) -> list[Deployment]:
        return [one for one in self.running if one.condition in ("starting", "ready")]

    @cached_property
    def outages(self) -> list[outages.Outage]:
        return outages.of_cluster(self.cluster, self.running)

    @cached_property
    def failed_stop(self) -> Job | None:
        """Return the last change of the cluster, if it was a stop that left a rank running."""
        last = self.cluster.jobs.filter(exclusive=True).defer("results", "output").first()
        if last is None or (last.kind, last.state) != ("stop", Job.State.ERRORED):
            return None
        return (
            last if any(result.check == "deployment.stop" for result in last.as_results()) else None
        )

    @cached_property
    def away(self) -> set[str]:
        """Return the nodes that do not answer the watcher."""
        missed = {live["node"] for live in self.past.live_nodes if live["reachable"] is False}
        return missed.union(
            *(one.health.away for one in self.running if one.condition == "unreachable")
        )

    @cached_property
    def unlinked(self) -> list[Cable]:
        """Return the cables that the watcher has seen without a link since the verdict, though their nodes answer."""
        if self.validation is None:
            return []
        ports = queries.ports_without_link(
            self.cluster, self.validation.ended_at or self.validation.created_at
        )
        cables = (
            cable
            for cable in self.wiring.cables
            if cable.a in self.wiring.ends and not self._is_cut_off(cable)
        )
        return [cable for cable in cables if not ports.isdisjoint(cable.ends)]

    def _is_cut_off(self, cable: Cable) -> bool:
        return any(end.node in self.away for end in cable.ends)

    @cached_property
    def validation(self) -> Job | None:
        return last_validation(self.cluster)

    @cached_property
    def results(self) -> list[Result]:
        return self.validation.as_results() if self.validation else []

    @property
    def verdict(self) -> str:
        return self.validation.verdict if self.validation else ""

    @property
    def headline(self) -> str:
        return (
            "Was healthy"
            if self.verdict == "pass" and self.out_of_date
            else HEADLINES[self.verdict]
        )

    @property
    def out_of_date(self) -> bool:
        """Say whether the cluster has changed since the verdict, or has lost a node or link that the verdict passed."""
        if self.validation is None:
            return False
        if monitor.fault() or self.predates_change(
            self.validation
        ):  # a panel at fault may have recorded nothing since
            return True
        return self.verdict in ("pass", "warn") and bool(self.away or self.unlinked)

    @property
    def stale_reasons(self) -> list[str]:
        if not self.out_of_date:
            return []
        away = [f"{name} does not answer" for name in sorted(self.away)]
        lost = [f"The cable from {cable} lost its link" for cable in self.unlinked]
        fault = monitor.fault()
        own = [fault.title] if fault else []
        return list(
            dict.fromkeys(
                [
                    *own,
                    *away,
                    *lost,
                    *(reason.text for reason in self.past.watcher_state.as_reasons()),
                ]
            )
        )

    def predates_change(self, job: Job) -> bool:
        return (job.started_at or job.created_at) < self.cluster.changed_at

    @cached_property
    def measurement(self) -> Job | None:
        return last_measurement(self.cluster)

    @property
    def readings(self) -> list[Reading]:
        return self.measurement.output["bandwidth"] if self.measurement else []

    @cached_property
    def marks(self) -> dict[Cable, marks.Mark]:
        # A change may have mended anything else, but only a measurement clears a slow link.
        results = [
            r
            for r in self.results
            if not self.out_of_date or (r.check == RECORDED and r.is_problem)
        ]
        found = marks.validated(self.wiring, results, self.readings)
        for cable, mark in found.items():
            if self._is_cut_off(cable) or cable in self.unlinked:
                found[cable] = marks.Mark("fail" if mark.state == "fail" else "unknown")
            elif marks.is_broken(cable, self.results):
                found[cable] = marks.Mark(mark.state)
        seen = (
            Wiring.from_json(self.cluster.seen).cables if self.cluster.seen else ()
        )  # whoever has come or gone since
        absent = [
            cable
            for cable, mark in found.items()
            if mark.state == "unchecked" and cable not in seen
        ]
        return found | dict.fromkeys(absent, marks.Mark("planned"))

    @cached_property
    def preview(self) -> Job | None:
        """The reader's last preview, unless the cluster has changed since."""
        job = self.own("preview")
        return job if job and not self.is_outdated(job) else None

    def is_outdated(self, preview: Job) -> bool:
        """Say whether the cluster has changed since this preview, or an apply has found that the nodes have."""
        later = self.cluster.jobs.filter(kind__in=("apply", "rollback"), pk__gt=preview.pk)
        if self.predates_change(preview) or later.filter(state=Job.State.PASSED).exists():
            return True
        attempts = later.filter(params__preview=preview.pk)
        return any(
            result.check == "network.preview" for job in attempts for result in job.as_results()
        )

    def was_overtaken(self, preview: Job) -> bool:
        """Say whether this preview showed a change, and became outdated without being applied."""
        if (
            preview.state != Job.State.PASSED
            or not preview.output.get("changed")
            or not self.is_outdated(preview)
        ):
            return False
        applies = self.cluster.jobs.filter(
            kind="apply", pk__gt=preview.pk, params__preview=preview.pk
        )
        return not applies.filter(state__in=(*ACTIVE, Job.State.PASSED)).exists()

    @property
    def pending(self) -> Job | None:
        """A preview that is ready to be applied."""
        return self.preview if self.preview and self.preview.state == Job.State.PASSED else None

    @cached_property
    def applied(self) -> AddressPlan | None:
        return current_address_plan(self.cluster)

    @cached_property
    def plan(self) -> Plan | None:
        """The applied plan, less the nodes that have left."""
        return self.applied.as_plan().among(self.wiring.nodes) if self.applied else None

    @cached_property
    def _newest_plan(self) -> AddressPlan | None:
        return self.cluster.address_plans.order_by("-pk").first()

    @property
    def rolled_back(self) -> AddressPlan | None:
        """The last plan that was applied, if it has been rolled back."""
        return self._newest_plan if self._newest_plan and self._newest_plan.rolled_back_at else None

    @cached_property
    def _held(self) -> dict[str, held_addresses.Held]:
        """Each node's addresses, if it was read after the last apply or rollback. Those check their own outcome."""
        nodes = self.cluster.nodes.all()
        last = self._newest_plan
        if last:
            nodes = nodes.filter(seen_at__gt=last.rolled_back_at or last.applied_at)
        return {
            name: profile.get("addresses", {})
            for name, profile in nodes.values_list("name", "profile")
        }

    @property
    def has_addresses(self) -> bool:
        """Say whether any node is known to have a fabric address."""
        return bool(self.plan and self.plan.addresses) or any(
            any(held.values()) for held in self._held.values()
        )

    @cached_property
    def lacking(self) -> list[Half]:
        """The cabled halves that were seen without their planned address."""
        halves = held_addresses.lacking(self.plan, self._held) if self.plan else []
        return [half for half in halves if half.end in self.wiring.ends]

    @cached_property
    def in_force(self) -> bool:
        """Say whether the plan addresses every cable, and no node was seen without its part of it."""
        return plan_fits(self.plan, self.wiring) and not self.lacking

    @cached_property
    def shortfall(self) -> str:
        """Say why the applied plan needs another apply. Empty if it does not."""
        if not self.plan:
            return ""
        nodes = list(dict.fromkeys(half.node for half in self.lacking))
        if nodes:
            return f"{listed(nodes)} did not have the plan's addresses when last read."
        if not self.in_force:
            return "The plan does not fit the cables that are recorded now."
        ends = list(
            dict.fromkeys(
                half.end for half in self.plan.addresses if half.end not in self.wiring.ends
            )
        )
        if ends:
            return (
                f"The plan still addresses {listed(ends)}, where no recorded cable leads to a"
                " member."
            )
        return ""

    @cached_property
    def is_unplugged(self) -> bool:
        """Say whether the last look at the ports missed a recorded cable."""
        seen = self.cluster.seen_wiring()
        faults = record_faults(self.wiring, seen, growth.port_states(self.cluster)) if seen else []
        return any(fault.status == "fail" for fault in faults)

    @cached_property
    def steps(self) -> list[Step]:
        cabled = len(self.wiring.islands) == 1
        applied = cabled and self.in_force
        applying = any(job.kind == "apply" for job in self.active)
        done = (
            bool(self.wiring.nodes),
            cabled,
            applied or (cabled and (applying or self.pending is not None)),
            applied,
            self.verdict in ("pass", "warn") and not self.out_of_date,
            any(deployment.condition == "ready" for deployment in self.running),
        )
        reopened = {
            "cables": self.is_unplugged,
            "apply": bool(self.shortfall or (self.pending and self.pending.output.get("changed"))),
            "validate": self.is_unplugged,
        }
        return [
            Step(index + 1, name, done[index], reopened.get(name, False))
            for index, name in enumerate(STEPS)
        ]

    @property
    def next_step(self) -> Step:
        return next((step for step in self.steps if not step.done), self.steps[-1])

    @property
    def unfinished(self) -> bool:
        """A later fault, or no model running, does not send a cluster back to set-up."""
        return self.next_step.number < 5 or self.validation is None
