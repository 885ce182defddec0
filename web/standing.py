"""How a cluster stands: its verdict, and how far its set-up has come. All is derived from what is stored."""

from dataclasses import dataclass
from functools import cached_property

from cluster.checks.bandwidth import RECORDED
from cluster.fabric.plan import Plan
from cluster.fabric.wiring import HALVES, Cable, Wiring
from cluster.history.speeds import Reading
from cluster.models import Cluster, Deployment, Job
from cluster.models.jobs import FULL, under_way
from cluster.models.serving import LIVE
from cluster.results import Result
from tasks.kinds import KINDS
from web import outages
from web.past import Past
from web.picture import marks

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
            networks = {addresses[half].network if half in addresses else None for half in segment.halves(side)}
            if len(networks) > 1 or None in networks:
                return False
    return True


class Standing:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.past = Past(cluster)

    def latest(self, *kinds: str) -> Job | None:
        return self.cluster.last_job(*kinds)

    @cached_property
    def wiring(self) -> Wiring:
        return self.cluster.wiring()

    @cached_property
    def active(self) -> list[Job]:
        """Jobs under way, less those that only watch."""
        return [job for job in under_way([self.cluster]).select_related("started_by") if not KINDS[job.kind].follows]

    @cached_property
    def validating(self) -> Job | None:
        return next((job for job in self.active if job.kind == "validate"), None)

    @property
    def awaiting_verdict(self) -> bool:
        """A run that nobody asked for gives way, so it is no reason to hold a button back."""
        return any(job.kind == "validate" and not job.params.get("unattended") for job in self.active)

    @cached_property
    def running(self) -> list[Deployment]:
        return list(self.cluster.deployments.filter(state__in=LIVE).select_related("keeping", "owner"))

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
        return last if any(result.check == "deployment.stop" for result in last.as_results()) else None

    @cached_property
    def away(self) -> set[str]:
        """Return the nodes that do not answer the watcher."""
        missed = {live["node"] for live in self.past.live_nodes if live["reachable"] is False}
        return missed.union(*(one.keeping.away for one in self.running if one.condition == "unreachable"))

    @cached_property
    def validation(self) -> Job | None:
        return self.cluster.last_validation()

    @cached_property
    def results(self) -> list[Result]:
        return self.validation.as_results() if self.validation else []

    @property
    def verdict(self) -> str:
        return self.validation.verdict if self.validation else ""

    @property
    def headline(self) -> str:
        return "Was healthy" if self.verdict == "pass" and self.out_of_date else HEADLINES[self.verdict]

    @property
    def out_of_date(self) -> bool:
        """Say whether the cluster has changed since the verdict, or has lost a node that the verdict passed."""
        if self.validation is None:
            return False
        return self.predates_change(self.validation) or (self.verdict in ("pass", "warn") and bool(self.away))

    @property
    def stale_reasons(self) -> list[str]:
        if not self.out_of_date:
            return []
        away = [f"{name} does not answer" for name in sorted(self.away)]
        return list(dict.fromkeys([*away, *(reason.text for reason in self.past.watching.as_reasons())]))

    def predates_change(self, job: Job) -> bool:
        return (job.started_at or job.created_at) < self.cluster.changed_at

    @cached_property
    def measurement(self) -> Job | None:
        """The last job that measured bandwidth, which a later quick validation does not replace."""
        return self.cluster.jobs.filter(FULL, kind="validate", output__bandwidth__0__isnull=False).first()

    @property
    def readings(self) -> list[Reading]:
        return self.measurement.output["bandwidth"] if self.measurement else []

    @cached_property
    def marks(self) -> dict[Cable, marks.Mark]:
        # A change may have mended anything else, but only a measurement clears a slow link.
        results = [r for r in self.results if not self.out_of_date or (r.check == RECORDED and r.is_problem)]
        found = marks.validated(self.wiring, results, self.readings)
        seen = self.cluster.seen_wiring()
        absent = [c for c, mark in found.items() if mark.state == "unchecked" and not (seen and c in seen.cables)]
        return found | dict.fromkeys(absent, marks.Mark("planned"))

    @cached_property
    def preview(self) -> Job | None:
        """The last preview, unless the cluster has changed since."""
        job = self.latest("preview")
        if job is None or self.predates_change(job):
            return None
        changes = self.cluster.jobs.filter(kind__in=("apply", "rollback"), state=Job.State.PASSED, pk__gt=job.pk)
        return None if changes.exists() else job

    @property
    def pending(self) -> Job | None:
        """A preview that is ready to be applied."""
        return self.preview if self.preview and self.preview.state == Job.State.PASSED else None

    @cached_property
    def steps(self) -> list[Step]:
        cabled = len(self.wiring.islands) == 1
        applied = cabled and plan_fits(self.cluster.plan(), self.wiring)
        done = (
            bool(self.wiring.nodes),
            cabled,
            applied or (cabled and self.pending is not None),
            applied,
            self.verdict in ("pass", "warn") and not self.out_of_date,
            any(deployment.condition == "ready" for deployment in self.running),
        )
        awaited = "apply" if self.pending and self.pending.output.get("changed") else ""
        return [Step(index + 1, name, done[index], name == awaited) for index, name in enumerate(STEPS)]

    @property
    def next_step(self) -> Step:
        return next((step for step in self.steps if not step.done), self.steps[-1])

    @property
    def unfinished(self) -> bool:
        """A later fault, or no model running, does not send a cluster back to set-up."""
        return self.next_step.number < 5 or self.validation is None
