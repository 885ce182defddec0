"""Checks the cluster. A quick run only looks, pings and connects; a full one also measures, and logs in."""

from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Self

from django.contrib.auth.models import User
from pydantic import Field, model_validator

from cluster.models.nodes import Cluster
from cluster.nodes.facts.network import congestion, sysfs
from cluster.nodes.facts.raw import Request
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.judge import fold_collective, judge
from cluster.validation.checks.measurements import Flow
from cluster.validation.reports import matrix
from tasks.jobs import claims
from tasks.jobs.kind import JobKind, node_names
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.nodes.fact_collector import FactCollector
from tasks.nodes.observe import remember
from tasks.serving import deployments
from tasks.serving.in_use import running_models
from tasks.validation import bandwidth, collective, logins
from tasks.validation.acceptances import with_accepted
from tasks.validation.collection import collect
from tasks.validation.history import stored_evidence
from tasks.validation.history.baselines import note_run
from tasks.validation.output import ValidateOutput


@register("validate")
class Validate(JobKind[ValidateOutput]):
    """Checks the cluster. A full validation also measures bandwidth, and logs in between nodes."""

    label = "Validate"
    needs_stable_links = True
    minutes = 120

    full: bool = False
    seconds: int = Field(default=5, ge=1, le=60)
    all_pairs: bool = Field(
        default=False, description="Measure between all ports that hear each other. Implies full."
    )
    load: bool = Field(default=False, description="Add the load rounds. Implies full.")
    force: bool = False
    unattended: bool = Field(default=False, description="Set by the watcher and by schedules.")

    @model_validator(mode="after")
    def _more_implies_full(self) -> Self:
        self.full = self.full or self.all_pairs or self.load
        return self

    @property
    def title(self) -> str:
        more = [
            words
            for words, wanted in (("all pairs", self.all_pairs), ("load rounds", self.load))
            if wanted
        ]
        if more:
            return f"Validate with {' and '.join(more)}"
        return "Validate with bandwidth" if self.full else self.label

    @property
    def measures_around_models(self) -> bool:
        """Whether the links between idle nodes are measured while other nodes run a model."""
        return False

    @property
    def exclusive(self) -> bool:
        return self.full

    @property
    def hurried(self) -> bool:
        """Somebody waits for it, and can repeat it in a second if a hiccup was taken for a dead node."""
        return not (self.full or self.unattended)

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        return node_names(cluster) if self.full else []

    def run(self, run: Run[ValidateOutput]) -> None:
        if self.full:
            run.output.bandwidth = []
        present = FactCollector(run, self.hurried)
        evidence = collect(present)
        run.report(*present.absences())
        if self.full:
            evidence = _in_full(run, present, self, evidence)
        remember(run, evidence.facts)
        judged = with_accepted(run.cluster, judge(evidence))
        run.report(*judged)
        if self.full:
            gathered = (
                fold_collective(result, run.results) for result in collective.measure(run, evidence)
            )
            run.report(*with_accepted(run.cluster, gathered))
        deployments.reconcile(run, list(evidence.facts))
        stored_evidence.keep(run, evidence, judged)
        note_run(run, evidence)


def _in_full(
    run: Run[ValidateOutput], present: FactCollector, params: Validate, evidence: Evidence
) -> Evidence:
    serving = (
        [] if params.force else running_models(run, list(evidence.facts), "the bandwidth test")
    )
    # A test within another job was not cleared with the people who have reserved the other nodes.
    reserved = (
        claims.reserved(run.cluster, evidence.facts, run.job.started_by)
        if params.measures_around_models
        else []
    )
    in_use = [
        *serving,
        *(replace(claim.result, fix="Measure again once that has ended.") for claim in reserved),
    ]
    run.report(
        *(
            replace(r, status="unknown", summary=f"Bandwidth was not measured. {r.summary}")
            for r in in_use
        )
    )
    idle = {
        name: node
        for name, node in evidence.facts.items()
        if not any(name in r.nodes for r in in_use)
    }
    if in_use and not (params.measures_around_models and len(idle) > 1):
        return evidence
    measured, places = bandwidth.measure(
        run, replace(evidence, facts=idle), params.seconds, params.all_pairs, params.load
    )
    # Read again, so that what the tests did to the counters belongs to this run and not the next.
    present.learn("", lambda remote: remote.gather(_counters(evidence, remote.name)))
    logins.try_all(present, evidence.wiring)
    run.report(*(result for result in present.absences() if result not in run.results))

    def stayed(flow: Flow) -> bool:
        return all(end.node in present.facts for end in flow.ends)

    loads = tuple(load for load in measured.loads if all(map(stayed, load.flows)))
    measured = replace(
        measured,
        facts=present.facts,
        flows=tuple(filter(stayed, measured.flows or ())),
        loads=loads,
    )
    for key, rows in matrix.output_of(measured, places).items():
        setattr(run.output, key, rows)
    return measured


def _counters(evidence: Evidence, node: str) -> Request:
    ports = (
        congestion.request(halves.values()) for end, halves in evidence.ports() if end.node == node
    )
    return reduce(or_, ports, sysfs.COUNTER_REQUEST)
