"""Reads the managed switches, and learns what is plugged into them."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from django.utils import timezone

from cluster import vault
from cluster.models.network import store_switching
from cluster.network.plan import JUMBO_MTU
from cluster.network.switches import misconfigurations, port_discovery
from cluster.network.switches.facts import HOSTS, SwitchFacts
from cluster.network.switches.survey import Survey, survey_of
from cluster.nodes.facts.network import ethtool
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import Request
from cluster.results import Problem, Result
from cluster.validation.checks.evidence import Evidence
from tasks import pubsub
from tasks.jobs.run import Run
from tasks.nodes.observe import read_links
from tasks.remote.node import Remote
from tasks.remote.routeros import Login, RouterOS, UnknownCertificate

SPEAK_SECONDS = 0.1
KEEP_NODES_APART = ("switch.link", "switch.trunk", "switch.bridge", "switch.offload")


def logins(run: Run) -> dict[str, Login]:
    found = {}
    for row in run.cluster.switches.exclude(address=""):
        password = vault.unseal(row.sealed_password)
        found[row.name] = Login(
            row.name, row.address, row.port, row.user, row.certificate, password
        )
        run.recorder.secrets.add_password(password, " ".join([row.name, row.user, *run.nodes]))
    return found


def read_one(login: Login) -> SwitchFacts:
    if not login.password:
        raise Problem(
            "switch.login",
            f"{login.name} needs its password.",
            "An admin can give it under Switches.",
        )
    with RouterOS(login) as switch:
        return switch.read()


def survey(run: Run, managed: Mapping[str, Login], facts: Facts, step: str = "") -> Survey:
    """Stores what it learns. A switch that cannot be read says why in its facts."""
    read, failed = run.spread(
        step, {name: partial(read_one, login) for name, login in managed.items()}
    )
    for name, one in read.items():
        menus = {
            menu: rows for menu, rows in one.menus.items() if menu != HOSTS
        }  # the LAN's hosts are not ours to keep
        run.cluster.switches.filter(name=name).update(
            seen=menus, seen_at=timezone.now(), offered_certificate=""
        )
    for name, problem in failed.items():
        if isinstance(problem, UnknownCertificate):
            run.cluster.switches.filter(name=name).update(offered_certificate=problem.offered)
    stored, wiring, plan = run.cluster.switching(), run.cluster.wiring(), run.cluster.plan()
    names = [
        switch.name for switch in stored.switches if switch.name in managed
    ]  # one may have been removed meanwhile
    switches = {
        name: read.get(name) or SwitchFacts(name, trouble=failed[name].result) for name in names
    }
    direct = {end for cable in wiring.cables if cable.b for end in cable.ends}
    kept = replace(
        stored, seats={end: socket for end, socket in stored.seats.items() if end not in direct}
    )
    learnt = port_discovery.learn(kept, switches, port_discovery.owners_of_macs(facts))
    if learnt != stored:
        store_switching(run.cluster, learnt)
        pubsub.publish()
    return survey_of(learnt, switches, wiring, facts, plan.mtu if plan else JUMBO_MTU)


def hear_nodes(run: Run, step: str = "") -> Facts:
    """The links of the nodes that answer. Each sends a frame, since a bridge forgets a host that stays silent."""
    token = f"patchbay {secrets.token_hex(8)}"

    def speak(remote: Remote) -> NodeFacts:
        node = read_links(remote)
        linked = [
            function.name for function in node.functions.values() if function.interface.carrier
        ]
        if linked:
            try:
                remote.call("frames", True, interfaces=linked, token=token, seconds=SPEAK_SECONDS)
            except Problem as problem:
                remote.log(f"sent no frame, so the switch may not know it: {problem}")
        dark = (function for function in node.functions.values() if not function.interface.carrier)
        why = Request(
            commands={
                ethtool.report_name(function.port): ["ethtool", function.name] for function in dark
            }
        )
        return NodeFacts(node.name, node.raw | remote.gather(why))

    facts, away = run.attempt(step, speak, run.nodes)
    for name, problem in away.items():
        run.log(str(problem), name)
    return facts


def with_switches(run: Run, evidence: Evidence) -> Evidence:
    """Call it after the probes, which fill the bridges' host tables."""
    managed = logins(run)
    if not managed:
        return replace(evidence, switching=run.cluster.switching())
    found = survey(run, managed, evidence.facts)
    wiring = evidence.wiring.seated(found.switching.seats, found.switching.links)
    seen = wiring if evidence.seen is evidence.wiring else evidence.seen
    return replace(
        evidence,
        wiring=wiring,
        seen=seen,
        switching=found.switching,
        switch_facts=dict(found.switches),
    )


def learn(run: Run) -> list[Result]:
    """After a discovery: what on the switches may have hidden a cable from it."""
    managed = logins(run)
    if not managed:
        return []
    found = survey(run, managed, hear_nodes(run))
    log_ports(run, found)
    unread = [
        replace(one.trouble, status="unknown") for one in found.switches.values() if one.trouble
    ]
    return [
        *(
            result
            for result in misconfigurations.results(found)
            if result.check in KEEP_NODES_APART
        ),
        *unread,
    ]


def explain(causes: list[Result], results: Iterable[Result]) -> list[Result]:
    """The causes, then the results. A cable that seems to be missing folds under the port that gives it no link."""

    def folded(result: Result) -> Result:
        cause = next(
            (c for c in causes if c.status == "fail" and set(c.nodes) & set(result.nodes)), None
        )
        return replace(result, caused_by=cause.key) if cause and result.is_problem else result

    return [*causes, *map(folded, results)]


def log_ports(run: Run, found: Survey) -> None:
    for end, socket in found.switching.seats.items():
        run.log(f"{end} is on {socket}")
    for trunk in found.switching.links:
        run.log(f"link between the switches: {trunk}")
