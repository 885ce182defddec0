"""Checks the cluster. A quick run only looks, pings and connects; a full one also measures, and logs in."""

from dataclasses import replace
from functools import reduce
from operator import or_

from cluster.nodes.facts.network import congestion, sysfs
from cluster.nodes.facts.raw import Request
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.judge import fold_collective, judge
from cluster.validation.checks.measurements import Flow
from cluster.validation.reports import matrix
from tasks.jobs import claims
from tasks.jobs.run import Run
from tasks.kinds import Validate
from tasks.nodes.fact_collector import FactCollector
from tasks.nodes.observe import remember
from tasks.serving import deployments
from tasks.serving.in_use import running_models
from tasks.validation import bandwidth, collective, logins
from tasks.validation.acceptances import with_accepted
from tasks.validation.collection import collect
from tasks.validation.history import stored_evidence
from tasks.validation.history.baselines import note_run


def run(run: Run, params: Validate) -> None:
    if params.full:
        run.output["bandwidth"] = []
    present = FactCollector(run, params.hurried)
    evidence = collect(present)
    run.report(*present.absences())
    if params.full:
        evidence = _in_full(present, params, evidence)
    remember(run, evidence.facts)
    judged = with_accepted(run.cluster, judge(evidence))
    run.report(*judged)
    if params.full:
        gathered = (
            fold_collective(result, run.results) for result in collective.measure(run, evidence)
        )
        run.report(*with_accepted(run.cluster, gathered))
    deployments.reconcile(run, list(evidence.facts))
    stored_evidence.keep(run, evidence, judged)
    note_run(run, evidence)


def _in_full(present: FactCollector, params: Validate, evidence: Evidence) -> Evidence:
    run = present.run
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
    measured, places = bandwidth.measure(run, replace(evidence, facts=idle), params)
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
    run.output |= matrix.output_of(measured, places)
    return measured


def _counters(evidence: Evidence, node: str) -> Request:
    ports = (
        congestion.request(halves.values()) for end, halves in evidence.ports() if end.node == node
    )
    return reduce(or_, ports, sysfs.COUNTER_REQUEST)
