"""Adds nodes. Every host is tried before any is changed, so that one mistake leaves nothing half done."""

import getpass
import shlex
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

import paramiko
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from pydantic import Field, field_validator

from cluster import panel_keys, vault
from cluster.models.nodes import Cluster, Node
from cluster.nodes import host_lists
from cluster.nodes.facts.hardware import Hardware
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.fingerprints import fingerprint
from cluster.results import Problem, Result
from cluster.validation.checks.host import host_keys
from tasks.jobs import sudo
from tasks.jobs.kind import JobKind
from tasks.jobs.output import JobOutput, Json
from tasks.jobs.registry import register
from tasks.jobs.run import Run, raise_any
from tasks.network import planned
from tasks.nodes import trust
from tasks.nodes.observe import profile_of, read_facts
from tasks.remote import identify, login, openssh, session
from tasks.remote.session import Session
from tasks.remote.stored_nodes import target_of
from tasks.remote.target import Target


@dataclass(eq=False)
class Candidate:
    session: Session
    facts: NodeFacts

    @property
    def target(self) -> Target:
        return self.session.target


class EnrolOutput(JobOutput):
    nodes: list[str] = []
    untrusted: list[Json] = []  # the hosts whose keys nobody has accepted yet


@register("enrol")
class Enrol(JobKind[EnrolOutput]):
    """Adds nodes. Its secrets are `password` and `private_key`."""

    label = "Add nodes"
    # It reaches machines of no cluster, with the panel's key and those of the panel's account.
    role = "panel admin"
    changes_cluster = True
    uses_sudo = False  # it brings a password of its own

    hosts: str = Field(max_length=8192)
    user: str = Field("", max_length=64)
    accept_host_keys: bool = False
    keep_password: bool = Field(
        True, description="If not, each job that needs sudo is given the password."
    )
    fingerprints: list[str] = Field(
        [], max_length=64, description="Host keys that the user has seen and trusts."
    )

    @field_validator("hosts")
    @classmethod
    def _check_hosts(cls, text: str) -> str:
        host_lists.parse_hosts(text)  # before it is stored, in case it holds a password
        return text

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        return []

    def run(self, run: Run[EnrolOutput]) -> None:
        targets = _targets(run, self)
        with ExitStack() as unkept:

            def connect(target: Target) -> tuple[paramiko.Transport, str]:
                transport, key = login.connect(target)
                unkept.callback(transport.close)
                run.log(f"host key {fingerprint(key)}", target.name)
                return transport, key

            connections = run.spread_all(
                "Connect", {name: partial(connect, target) for name, target in targets.items()}
            )
            _require_trust(
                run, self, {targets[name]: key for name, (_, key) in connections.items()}
            )
            logins = {
                name: partial(_log_in, run, replace(targets[name], host_key=key), transport, unkept)
                for name, (transport, key) in connections.items()
            }
            tried = list(run.spread_all("Log in", logins).values())
            newcomers = _without_repeats(run, tried)
            _refuse_unfit(run, newcomers)
            own_key = panel_keys.current().public
            admissions = {
                c.target.name: partial(trust.admit_panel, run.remote(c.session), own_key)
                for c in newcomers
            }
            run.spread_all("Install key", admissions)
            stored = _store(run, newcomers, self.keep_password, own_key)
            run.output.nodes = [node.name for node in stored.values()]
            _report_cloned_keys(run, stored)
            planned.settle(run.cluster)
            unkept.pop_all()
        for candidate in tried:
            if candidate in newcomers:
                candidate.session.retarget(target_of(stored[candidate]))
                session.keep(candidate.session)
            else:
                candidate.session.close()


def _targets(run: Run, params: Enrol) -> dict[str, Target]:
    password, private_key = run.secrets.get("password", ""), run.secrets.get("private_key", "")
    sudo.check_password(password)
    if private_key:
        openssh.read_private_key(private_key)
    targets: dict[str, Target] = {}
    for host in host_lists.parse_hosts(params.hosts):
        if str(host) in targets:
            run.report(
                Result(
                    "node.repeat",
                    "warn",
                    (str(host),),
                    f"{host} was entered twice; it is added once.",
                )
            )
            continue
        settings = openssh.settings_for(host.address, host.port, host.user or params.user)
        port = settings.port
        member = next(
            (n for n in run.nodes.values() if (n.address, n.port) == (host.address, port)), None
        )
        user = (
            host.user
            or params.user
            or (member.user if member else settings.user or getpass.getuser())
        )
        target = Target(
            str(host), host.address, port, host_lists.read_user(user), "", password, private_key
        )
        if (
            member and not password and member.user == user
        ):  # the stored password is for that unit alone
            target = replace(target_of(member), private_key=private_key)
        elif member:
            target = replace(
                target,
                name=member.name,
                host_key=member.host_key,
                next_host_key=member.next_host_key,
            )
        targets[str(host)] = target
    return {target.name: target for target in targets.values()}


def _require_trust(run: Run[EnrolOutput], params: Enrol, offered: dict[Target, str]) -> None:
    """A key is trusted if it is pinned, accepted, or in known_hosts or an imported file, unless it contradicts one."""
    problems = []
    for target, key in offered.items():
        unseen = not target.host_key and fingerprint(key) not in params.fingerprints
        if unseen and planned.vouches(run.cluster, target.address, target.port, key):
            continue
        if not unseen:
            continue
        settings = openssh.settings_for(target.address, target.port, target.user)
        if key in (known := openssh.known_host_keys(settings)):
            continue
        if any(other.split()[0] == key.split()[0] for other in known):
            summary = (
                f"The host key of {target.name} has changed from the one in ~/.ssh/known_hosts."
            )
            fix = (
                "If it was reinstalled, run on the panel's machine: ssh-keygen -R"
                f" {shlex.quote(settings.known_as)}"
            )
            problems.append(target.problem("node.host_key", summary, fix))
        elif not params.accept_host_keys:
            untrusted = {"host": target.name, "fingerprint": fingerprint(key)}
            run.output.untrusted = [*run.output.untrusted, untrusted]
            summary = (
                f"{target.name} has the host key {fingerprint(key)}, which is not trusted yet."
            )
            fix = (
                "Compare it with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on the node,"
                " and accept it."
            )
            problems.append(target.problem("node.fingerprint", summary, fix))
    raise_any(problems)


def _log_in(
    run: Run, target: Target, transport: paramiko.Transport, unkept: ExitStack
) -> Candidate:
    run.check()
    opened = Session(target)
    unkept.callback(opened.close)
    opened.adopt(identify.log_in(transport, target))
    facts = read_facts(run.remote(opened))
    address = _management_instead(facts, target.address)
    if address:
        with suppress(Problem):
            moved = replace(target, address=address, hardware=Hardware(opened.target.hardware.macs))
            opened.adopt(identify.connect(moved))
            transport.close()
            run.log(
                f"{target.address} is a lease on a fabric port, so {address} is used instead",
                target.name,
            )
            facts = read_facts(run.remote(opened))
    return Candidate(opened, facts)


def _management_instead(facts: NodeFacts, dialled: str) -> str:
    """Return the management port's address, if the dialled one is a fabric port's address on the same LAN."""
    arrival, port = facts.ssh_address, facts.holder_of(facts.ssh_address)
    if not (
        arrival
        and str(arrival) == dialled
        and port
        and port.name in facts.fabric_names
        and facts.management
    ):
        return ""
    return next((str(own.ip) for own in facts.management.routable if arrival in own.network), "")


def _without_repeats(run: Run, candidates: list[Candidate]) -> list[Candidate]:
    firsts: dict[str, Candidate] = {}
    for candidate in candidates:
        identity = candidate.facts.identity
        first = firsts.setdefault(identity.machine, candidate)
        if first is not candidate:
            names = f"{first.target.name} and {candidate.target.name}"
            summary = (
                f"{identity.hostname} was entered twice: {names} are the same machine. It is added"
                " once."
            )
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
            summary = (
                f"{target.name} ({identity.hostname}, {identity.brand or 'make unknown'}) is not a"
                f" GB10: {gpu}."
            )
            problems.append(
                target.problem("node.gb10", summary, "Check the address, or take it off the list.")
            )
        elif twin and twin.cluster != run.cluster:
            summary = f"{target.name} is {twin}, which belongs to the cluster {twin.cluster}."
            problems.append(target.problem("node.repeat", summary, "Remove it there first."))
        elif twin and target.host_key not in (twin.host_key, twin.next_host_key):
            summary = (
                f"{target.name} says that it is {twin}, but its host key is not the pinned one."
            )
            problems.append(
                target.problem(
                    "node.host_key", summary, f"Change the address on {twin}'s page instead."
                )
            )
    raise_any(problems)
    machines = {node.machine for node in run.nodes.values()} | {
        c.facts.identity.machine for c in candidates
    }
    if len(machines) > host_lists.MAX_NODES:
        raise Problem(
            "hosts",
            f"A cluster holds at most {host_lists.MAX_NODES} nodes.",
            "Remove a node, or make a second cluster.",
        )


@transaction.atomic
def _store(
    run: Run, candidates: list[Candidate], keep_password: bool, own_key: str
) -> dict[Candidate, Node]:
    members = list(run.cluster.nodes.all())
    stored = {}
    for candidate in candidates:
        target, identity = candidate.target, candidate.facts.identity
        node = _member_for(candidate, members)
        if node:
            summary = (
                f"{node} is already a member. It is now reached as {target.user}@{target.address}."
            )
            run.report(Result("node.repeat", "info", (node.name,), summary))
        else:
            name = host_lists.node_name(identity.hostname, {member.name for member in members})
            number = min(set(range(1, len(members) + 2)) - {member.number for member in members})
            members.append(node := Node(cluster=run.cluster, name=name, number=number))
            run.cluster.mark_changed()
        node.address, node.port, node.user, node.host_key = (
            target.address,
            target.port,
            target.user,
            target.host_key,
        )
        node.sealed_password = (
            (vault.seal(target.password) or node.sealed_password) if keep_password else ""
        )
        node.sudo_asks = bool(candidate.session.sudo_asks)
        node.machine, node.profile, node.seen_at = (
            identity.machine,
            profile_of(candidate.facts),
            timezone.now(),
        )
        node.hardware = target.hardware.to_json()
        node.panel_keys = list(dict.fromkeys([own_key, *node.panel_keys]))
        node.save()
        node.mark_cloned_key()
        stored[candidate] = node
        run.report(*_introduce(node, candidate.facts))
    return stored


def _member_for(candidate: Candidate, members: list[Node]) -> Node | None:
    """Return the member that this is. A reinstalled one has a new machine id, and a host key that was accepted."""
    target = candidate.target

    def was_reinstalled(member: Node) -> bool:
        known = Hardware.from_json(member.hardware)
        same_unit = (
            not known.contradicts(target.hardware) if known.macs else not member.key_is_cloned
        )
        return same_unit and (member.address, member.port, member.host_key) == (
            *target.place,
            target.host_key,
        )

    same = (member for member in members if member.machine == candidate.facts.identity.machine)
    return next(same, None) or next(filter(was_reinstalled, members), None)


def _report_cloned_keys(run: Run, stored: dict[Candidate, Node]) -> None:
    shown = host_keys.cloned({node.name: candidate.facts for candidate, node in stored.items()})
    cloned = [
        node.name for node in run.cluster.nodes.all() if node.key_is_cloned or node.name in shown
    ]
    if cloned:
        run.report(host_keys.warning(cloned))


def _introduce(node: Node, facts: NodeFacts) -> list[Result]:
    profile = {key: value or "unknown" for key, value in node.profile.items()}
    summary = (
        "{name} is {brand}, with {os}, kernel {kernel}, driver {driver} and {renderer}; management"
        " on {management}. Host key {key} is pinned."
    ).format(name=node.name, key=fingerprint(node.host_key), **profile)
    results = [Result("node.enrolled", "pass", (node.name,), summary)]
    if not facts.functions:
        summary = (
            f"{node} shows no ConnectX-7. That is normal until it has a cable: the NIC powers down"
            " without one."
        )
        results.append(
            Result(
                "nic.present", "info", (node.name,), summary, "Plug its cables in, then reboot it."
            )
        )
    return results
