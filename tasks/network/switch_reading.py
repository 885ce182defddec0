"""Reads the managed switches, and stores what is plugged into them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from django.utils import timezone

from cluster import pubsub, vault
from cluster.models.network import store_switching
from cluster.network.cabling.discovery import owners_of_macs
from cluster.network.plan import JUMBO_MTU
from cluster.network.switches import misconfigurations, port_discovery
from cluster.network.switches.facts import HOSTS, SwitchFacts
from cluster.network.switches.survey import Survey, survey_of
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.results import Problem, Result
from cluster.validation.checks.evidence import Evidence
from tasks.jobs.run import Run
from tasks.network import cables
from tasks.nodes.observe import read_links
from tasks.remote.node import Remote
from tasks.remote.routeros import Login, RouterOS, UnknownCertificate

FRAME_SECONDS = 0.1
HIDES_CABLES = ("switch.link", "switch.trunk", "switch.bridge", "switch.offload")


def logins(run: Run) -> dict[str, Login]:
    by_name = {}
    for row in run.cluster.switches.exclude(address=""):
        password = vault.unseal(row.sealed_password)
        by_name[row.name] = Login(
            row.name, row.address, row.port, row.user, row.certificate, password
        )
        run.recorder.secrets.add_password(password, " ".join([row.name, row.user, *run.nodes]))
    return by_name


def read_one(login: Login) -> SwitchFacts:
    if not login.password:
        fix = "An admin can give it on the Switches page."
        raise Problem("switch.login", f"{login.name} needs its password.", fix)
    with RouterOS(login) as switch:
        return switch.read()


def survey(run: Run, managed: Mapping[str, Login], facts: Facts, step: str = "") -> Survey:
    """Read the switches, and store what they report. An unread switch has `trouble` set."""
    read, failed = run.in_parallel(
        step, {name: partial(read_one, login) for name, login in managed.items()}
    )
    for name, switch_facts in read.items():
        # The LAN's hosts are private, and are not stored.
        menus = {menu: rows for menu, rows in switch_facts.menus.items() if menu != HOSTS}
        run.cluster.switches.filter(name=name).update(
            seen=menus, seen_at=timezone.now(), offered_certificate=""
        )
    for name, problem in failed.items():
        if isinstance(problem, UnknownCertificate):
            run.cluster.switches.filter(name=name).update(offered_certificate=problem.offered)
    stored = run.cluster.switching()
    wiring = run.cluster.wiring()
    plan = run.cluster.plan()
    # A switch may have been removed meanwhile.
    names = [switch.name for switch in stored.switches if switch.name in managed]
    switches = {
        name: read.get(name) or SwitchFacts(name, trouble=failed[name].result) for name in names
    }
    direct = {end for cable in wiring.cables if cable.b for end in cable.ends}
    seats = {end: socket for end, socket in stored.seats.items() if end not in direct}
    kept = replace(stored, seats=seats)
    updated = port_discovery.updated_switching(kept, switches, owners_of_macs(facts))
    if updated != stored:
        store_switching(run.cluster, updated)
        pubsub.publish()
    return survey_of(updated, switches, wiring, facts, plan.mtu if plan else JUMBO_MTU)


def announce_nodes(run: Run, step: str = "") -> Facts:
    """Make each node send a frame, since a switch forgets a silent host. Return their links."""
    token = cables.new_token()

    def announce(remote: Remote) -> NodeFacts:
        node = read_links(remote)
        try:
            cables.exchange_frames(remote, node, token, FRAME_SECONDS)
        except Problem as problem:
            remote.log(f"sent no frame, so the switch may not know it: {problem}")
        return node.plus(remote.gather(cables.reasons_request(node)))

    facts, away = run.attempt(step, announce, run.nodes)
    for name, problem in away.items():
        run.log(str(problem), name)
    return facts


def with_switches(run: Run, evidence: Evidence) -> Evidence:
    """Add the switches' facts. Call it after the probes, which fill the switches' host tables."""
    managed = logins(run)
    if not managed:
        return replace(evidence, switching=run.cluster.switching())
    reading = survey(run, managed, evidence.facts)
    wiring = evidence.wiring.with_sockets(reading.switching.seats, reading.switching.links)
    seen = wiring if evidence.seen is evidence.wiring else evidence.seen
    return replace(
        evidence,
        wiring=wiring,
        seen=seen,
        switching=reading.switching,
        switch_facts=dict(reading.switches),
    )


def update_ports(run: Run) -> list[Result]:
    """Store what is in each switch port. Return the switch faults that may hide a cable."""
    managed = logins(run)
    if not managed:
        return []
    reading = survey(run, managed, announce_nodes(run))
    log_ports(run, reading)
    faults = [
        result for result in misconfigurations.results(reading) if result.check in HIDES_CABLES
    ]
    unread = (facts.trouble for facts in reading.switches.values() if facts.trouble)
    return faults + [replace(result, status="unknown") for result in unread]


def mark_caused_by(causes: list[Result], results: Iterable[Result]) -> list[Result]:
    """Return the causes and the results, with each problem marked as caused by a failure.

    A cable that seems to be missing then folds under the switch port that gives it no link.
    """
    failures = [cause for cause in causes if cause.status == "fail"]

    def folded(result: Result) -> Result:
        cause = next((fault for fault in failures if set(fault.nodes) & set(result.nodes)), None)
        return replace(result, caused_by=cause.key) if cause and result.is_problem else result

    return [*causes, *map(folded, results)]


def log_ports(run: Run, reading: Survey) -> None:
    for end, socket in reading.switching.seats.items():
        run.log(f"{end} is on {socket}")
    for trunk in reading.switching.links:
        run.log(f"link between the switches: {trunk}")
