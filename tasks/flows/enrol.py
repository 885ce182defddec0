"""Adds nodes. Every host is tried before any is changed, so that one mistake leaves nothing half done."""

import getpass
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import paramiko
from django.db import transaction
from django.utils import timezone

from cluster import hosts, vault
from cluster.facts.node import NodeFacts
from cluster.fingerprints import fingerprint
from cluster.models import Node
from cluster.results import Problem, Result
from tasks import planned, sudo
from tasks.flows.parts import trust
from tasks.flows.parts.observe import profile_of, read_facts
from tasks.kinds import Enrol
from tasks.remote import login, openssh, session
from tasks.remote.session import Session
from tasks.remote.target import Target
from tasks.run import Run, raise_any


@dataclass(eq=False)
class Candidate:
    session: Session
    facts: NodeFacts

    @property
    def target(self) -> Target:
        return self.session.target


def run(run: Run, params: Enrol) -> None:
    targets = _targets(run, params)
    with ExitStack() as unkept:

        def connect(target: Target) -> tuple[paramiko.Transport, str]:
            transport, key = login.connect(target)
            unkept.callback(transport.close)
            run.log(f"host key {fingerprint(key)}", target.name)
            return transport, key

        connections = run.spread_all("Connect", {name: partial(connect, target) for name, target in targets.items()})
        _require_trust(run, params, {targets[name]: key for name, (_, key) in connections.items()})
        logins = {
            name: partial(_log_in, run, replace(targets[name], host_key=key), transport)
            for name, (transport, key) in connections.items()
        }
        tried = list(run.spread_all("Log in", logins).values())
        newcomers = _without_repeats(run, tried)
        _refuse_unfit(run, newcomers)
        run.spread_all(
            "Install key", {c.target.name: partial(trust.admit_panel, run.remote(c.session)) for c in newcomers}
        )
        run.output["nodes"] = _store(run, newcomers, params.keep_password)
        planned.settle(run.cluster)
        unkept.pop_all()
    for candidate in tried:
        if candidate in newcomers:
            kept_password = candidate.target.password if params.keep_password else ""
            candidate.session.retarget(replace(candidate.target, password=kept_password, private_key=""))
            session.keep(candidate.session)
        else:
            candidate.session.close()


def _targets(run: Run, params: Enrol) -> dict[str, Target]:
    password, private_key = run.secrets.get("password", ""), run.secrets.get("private_key", "")
    sudo.check_password(password)
    if private_key:
        openssh.read_private_key(private_key)
    targets: dict[str, Target] = {}
    for host in hosts.parse_hosts(params.hosts):
        if str(host) in targets:
            run.report(Result("node.repeat", "warn", (str(host),), f"{host} was entered twice; it is added once."))
            continue
        settings = openssh.settings_for(host.address)
        port = host.port or hosts.read_port(settings.get("port", "22"))
        member = next((n for n in run.nodes.values() if (n.address, n.port) == (host.address, port)), None)
        user = host.user or params.user or (member.user if member else settings.get("user") or getpass.getuser())
        targets[str(host)] = Target(
            name=member.name if member else str(host),
            address=host.address,
            port=port,
            user=hosts.read_user(user),
            host_key=member.host_key if member else "",
            password=password or (vault.unseal(member.sealed_password) if member and member.user == user else ""),
            private_key=private_key,
        )
    return {target.name: target for target in targets.values()}


def _require_trust(run: Run, params: Enrol, offered: dict[Target, str]) -> None:
    """A key is trusted if it is pinned, accepted, or in known_hosts or an imported file, unless it contradicts one."""
    problems = []
    for target, key in offered.items():
        unseen = not target.host_key and fingerprint(key) not in params.fingerprints
        if unseen and planned.vouches(run.cluster, target.address, target.port, key):
            continue
        known = [] if target.host_key else openssh.known_host_keys(target.address, target.port)
        if target.host_key or key in known or fingerprint(key) in params.fingerprints:
            continue
        if any(other.split()[0] == key.split()[0] for other in known):
            summary = f"The host key of {target.name} has changed from the one in ~/.ssh/known_hosts."
            fix = f"If it was reinstalled, run on the panel's machine: ssh-keygen -R {target.address}"
            problems.append(target.problem("node.host_key", summary, fix))
        elif not params.accept_host_keys:
            run.output.setdefault("untrusted", []).append({"host": target.name, "fingerprint": fingerprint(key)})
            summary = f"{target.name} has the host key {fingerprint(key)}, which is not trusted yet."
            fix = "Compare it with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on the node, and accept it."
            problems.append(target.problem("node.fingerprint", summary, fix))
    raise_any(problems)


def _log_in(run: Run, target: Target, transport: paramiko.Transport) -> Candidate:
    run.check()
    login.log_in(transport, target)
    opened = Session(target, transport)
    return Candidate(opened, read_facts(run.remote(opened)))


def _without_repeats(run: Run, candidates: list[Candidate]) -> list[Candidate]:
    firsts: dict[str, Candidate] = {}
    for candidate in candidates:
        identity = candidate.facts.identity
        if (first := firsts.setdefault(identity.machine, candidate)) is not candidate:
            names = f"{first.target.name} and {candidate.target.name}"
            summary = f"{identity.hostname} was entered twice: {names} are the same machine. It is added once."
            run.report(Result("node.repeat", "warn", (identity.hostname,), summary))
    return list(firsts.values())


def _refuse_unfit(run: Run, candidates: list[Candidate]) -> None:
    problems = []
    stored = {node.machine: node for node in Node.objects.select_related("cluster")}
    for candidate in candidates:
        target, identity = candidate.target, candidate.facts.identity
        twin = stored.get(identity.machine)
        if not identity.is_gb10:
            gpu = f"its GPU is {identity.gpu}" if identity.gpu else "it shows no NVIDIA GPU"
            summary = f"{target.name} ({identity.hostname}, {identity.brand or 'make unknown'}) is not a GB10: {gpu}."
            problems.append(target.problem("node.gb10", summary, "Check the address, or take it off the list."))
        elif twin and twin.cluster != run.cluster:
            summary = f"{target.name} is {twin}, which belongs to the cluster {twin.cluster}."
            problems.append(target.problem("node.repeat", summary, "Remove it there first."))
        elif twin and twin.host_key != target.host_key:
            summary = f"{target.name} says that it is {twin}, but its host key is not the pinned one."
            problems.append(target.problem("node.host_key", summary, f"Change the address on {twin}'s page instead."))
    raise_any(problems)
    machines = {node.machine for node in run.nodes.values()} | {c.facts.identity.machine for c in candidates}
    if len(machines) > hosts.MAX_NODES:
        raise Problem(
            "hosts", f"A cluster holds at most {hosts.MAX_NODES} nodes.", "Remove a node, or make a second cluster."
        )


@transaction.atomic
def _store(run: Run, candidates: list[Candidate], keep_password: bool) -> list[str]:
    members = list(run.nodes.values())
    names = []
    for candidate in candidates:
        target, identity = candidate.target, candidate.facts.identity
        # A reinstalled member has a new machine id, and is known by its address and the host key that was accepted.
        place = target.address, target.port, target.host_key
        same = (m for m in members if m.machine == identity.machine or (m.address, m.port, m.host_key) == place)
        node = next(same, None)
        if node:
            summary = f"{node} is already a member. It is now reached as {target.user}@{target.address}."
            run.report(Result("node.repeat", "info", (node.name,), summary))
        else:
            name = hosts.node_name(identity.hostname, {member.name for member in members})
            number = min(set(range(1, len(members) + 2)) - {member.number for member in members})
            members.append(node := Node(cluster=run.cluster, name=name, number=number))
            run.cluster.mark_changed()
        node.address, node.port, node.user, node.host_key = target.address, target.port, target.user, target.host_key
        node.sealed_password = (vault.seal(target.password) or node.sealed_password) if keep_password else ""
        node.sudo_asks = bool(candidate.session.sudo_asks)
        node.machine, node.profile, node.seen_at = identity.machine, profile_of(candidate.facts), timezone.now()
        node.save()
        names.append(node.name)
        run.report(*_introduce(node, candidate.facts))
    return names


def _introduce(node: Node, facts: NodeFacts) -> list[Result]:
    profile = {key: value or "unknown" for key, value in node.profile.items()}
    summary = (
        "{name} is {brand}, with {os}, kernel {kernel}, driver {driver} and {renderer}; management on {management}. "
        "Host key {key} is pinned."
    ).format(name=node.name, key=fingerprint(node.host_key), **profile)
    results = [Result("node.enrolled", "pass", (node.name,), summary)]
    if not facts.functions:
        summary = f"{node} shows no ConnectX-7. That is normal until it has a cable: the NIC powers down without one."
        results.append(Result("nic.present", "info", (node.name,), summary, "Plug its cables in, then reboot it."))
    return results
