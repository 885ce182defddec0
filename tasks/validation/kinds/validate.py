"""The job that validates a cluster.

A quick validation reads, pings and connects. A full one also measures, and logs in between nodes.
"""

from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Self

from django.contrib.auth.models import User
from pydantic import Field, model_validator

from cluster.models.nodes import Cluster
from cluster.nodes.facts.network import congestion, sysfs
from cluster.nodes.facts.raw import Request
from cluster.results import Problem, Problems, Result
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.judge import judge, mark_collective_cause
from cluster.validation.checks.measurements import Flow
from cluster.validation.reports import matrix
from tasks.jobs import claims
from tasks.jobs.kind import JobKind, node_names
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.monitoring.history import silences
from tasks.nodes.fact_collector import FactCollector
from tasks.nodes.observe import store_facts
from tasks.power import absences, findings
from tasks.serving import deployments
from tasks.serving.adoption import sightings
from tasks.serving.in_use import running_models
from tasks.validation import bandwidth, collective
from tasks.validation.acceptances import with_accepted
from tasks.validation.collection import collect
from tasks.validation.history import stored_evidence
from tasks.validation.history.baselines import store_snapshot
from tasks.validation.logins import Logins
from tasks.validation.output import ValidateOutput


@register("validate")
class Validate(JobKind[ValidateOutput]):
    """Checks the cluster. A full validation also measures bandwidth, and logs in between nodes."""

    label = "Validate"
    only_reads = True
    needs_stable_links = True
    minutes = 120

    full: bool = False
    seconds: int = Field(default=5, ge=1, le=60)
    all_pairs: bool = Field(
        default=False, description="Measure between all connected ports. Implies full."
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
        extras = {"all pairs": self.all_pairs, "load rounds": self.load}
        more = [words for words, wanted in extras.items() if wanted]
        if more:
            return f"Validate with {' and '.join(more)}"
        return "Validate with bandwidth" if self.full else self.label

    @property
    def measures_around_models(self) -> bool:
        """Return whether idle nodes' links are measured while other nodes run a model."""
        return False

    @property
    def exclusive(self) -> bool:
        return self.full

    @property
    def fails_fast(self) -> bool:
        """Return whether to give up on a silent node early.

        Somebody is waiting for a quick validation, and can repeat it in a second if that was wrong.
        """
        return not (self.full or self.unattended)

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        return node_names(cluster) if self.full else []

    def run(self, run: Run[ValidateOutput]) -> None:
        if self.full:
            run.output.bandwidth = []
        collector = FactCollector(run, self.fails_fast)
        try:
            evidence = collect(collector)
        except Problem as problem:  # such as when no node answers
            raise Problems(_explained(run, problem.results)) from problem
        absences.note_answers(run.cluster, {n: f.identity.boot for n, f in evidence.facts.items()})
        reported = collector.failures()
        run.report(*_explained(run, reported))
        if self.full:
            evidence = _measure(run, collector, self, evidence)
            run.report(*(result for result in collector.failures() if result not in reported))
        store_facts(run, evidence.facts)
        judged = with_accepted(run.cluster, judge(evidence))
        run.report(*sightings.with_causes(run, judged))
        deaths = findings.after_deaths(run.cluster, evidence.facts)
        run.report(*with_accepted(run.cluster, deaths))
        if self.full:
            measured = collective.measure(run, evidence, self.force)
            gathered = (mark_collective_cause(result, run.results) for result in measured)
            run.report(*with_accepted(run.cluster, gathered))
        deployments.reconcile(run, list(evidence.facts))
        stored_evidence.keep(run, evidence, judged)
        store_snapshot(run, evidence)


def _explained(run: Run, results: list[Result]) -> list[Result]:
    """Return the results, each node's silence with what is known about it."""
    absent = absences.of_cluster(run.cluster)
    silent = {
        node for result in results if result.check == findings.SILENT for node in result.nodes
    }
    absent |= silences.unrecorded(run.cluster, silent - absent.keys())
    return [findings.explain(result, absent) for result in results]


def _measure(
    run: Run[ValidateOutput], collector: FactCollector, params: Validate, evidence: Evidence
) -> Evidence:
    in_use = [] if params.force else running_models(run, list(evidence.facts), "the bandwidth test")
    # A test within another job was not cleared with the people who have reserved the other nodes.
    if params.measures_around_models:
        for claim in claims.reserved(run.cluster, evidence.facts, run.job.started_by):
            in_use.append(replace(claim.result, fix="Measure again once that has ended."))
    for result in in_use:
        summary = f"Bandwidth was not measured. {result.summary}"
        run.report(replace(result, status="unknown", summary=summary))
    busy = {name for result in in_use for name in result.nodes}
    idle = {name: node for name, node in evidence.facts.items() if name not in busy}
    if in_use and not (params.measures_around_models and len(idle) > 1):
        return evidence
    logins = Logins(run, evidence.facts, evidence.wiring)
    measured, places = bandwidth.measure(
        run,
        replace(evidence, facts=idle),
        params.seconds,
        params.all_pairs,
        params.load,
        logins.start,
    )
    # Read again, so that what the tests did to the counters counts for this validation.
    collector.add_facts("", lambda remote: remote.gather(_counters(evidence, remote.name)))
    collector.add_facts("Log in", logins.outcome)

    def stayed(flow: Flow) -> bool:
        return all(end.node in collector.facts for end in flow.ends)

    loads = tuple(load for load in measured.loads if all(map(stayed, load.flows)))
    flows = tuple(filter(stayed, measured.flows or ()))
    measured = replace(measured, facts=collector.facts, flows=flows, loads=loads)
    for key, rows in matrix.output_of(measured, places).items():
        setattr(run.output, key, rows)
    return measured


def _counters(evidence: Evidence, node: str) -> Request:
    own = (end for end in evidence.ports if end.node == node)
    ports = (congestion.request(evidence.linked(end).values()) for end in own)
    return reduce(or_, ports, sysfs.COUNTER_REQUEST)
