"""The job that adds nodes to a cluster.

It tries every host before it changes any, so that one mistake leaves nothing half done.
"""

from __future__ import annotations

import getpass
import shlex
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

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
from tasks.remote import identify, login, openssh, session, ssh
from tasks.remote.session import Session
from tasks.remote.stored_nodes import target_of
from tasks.remote.target import Target


@dataclass(eq=False)
class Candidate:
    """A unit that has accepted the login, and is not stored yet."""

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
        with ExitStack() as cleanup:

            def connect(target: Target) -> tuple[ssh.Transport, str]:
                transport, key = login.connect(target)
                cleanup.callback(transport.close)
                run.log(f"host key {fingerprint(key)}", target.name)
                return transport, key

            connections = run.all_in_parallel(
                "Connect", {name: partial(connect, target) for name, target in targets.items()}
            )
            _require_trust(
                run, self, {targets[name]: key for name, (_, key) in connections.items()}
            )
            logins = {
                name: partial(
                    _log_in, run, replace(targets[name], host_key=key), transport, cleanup
                )
                for name, (transport, key) in connections.items()
            }
            tried = list(run.all_in_parallel("Log in", logins).values())
            distinct = _without_repeats(run, tried)
            _refuse_unsuitable(run, distinct)
            own_key = panel_keys.current().public
            installs = {
                candidate.target.name: partial(
                    trust.authorize_panel, run.remote(candidate.session), own_key
                )
                for candidate in distinct
            }
            run.all_in_parallel("Install key", installs)
            stored = _store(run, distinct, self.keep_password, own_key)
            run.output.nodes = [node.name for node in stored.values()]
            _report_cloned_keys(run, stored)
            planned.store_details(run.cluster)
            cleanup.pop_all()
        for candidate in tried:
            if candidate in distinct:
                candidate.session.retarget(target_of(stored[candidate]))
                session.keep(candidate.session)
            else:
                candidate.session.close()


def _targets(run: Run, params: Enrol) -> dict[str, Target]:
    """Return the login to try for each typed host, by name."""
    password = run.secrets.get("password", "")
    private_key = run.secrets.get("private_key", "")
    sudo.check_password(password)
    if private_key:
        openssh.read_private_key(private_key)
    by_address = {(node.address, node.port): node for node in reversed(run.nodes.values())}
    targets: dict[str, Target] = {}
    for host in host_lists.parse_hosts(params.hosts):
        name = str(host)
        if name in targets:
            summary = f"{name} was entered twice; it is added once."
            run.report(Result("node.repeat", "warn", (name,), summary))
            continue
        user = host.user or params.user
        settings = openssh.settings_for(host.address, host.port, user)
        node = by_address.get((host.address, settings.port))
        if not user:
            user = node.user if node else settings.user or getpass.getuser()
        target = Target(
            name, host.address, settings.port, host_lists.read_user(user), "", password, private_key
        )
        # A stored password is only ever sent to its own node and user.
        if node and not password and node.user == user:
            target = replace(target_of(node), private_key=private_key)
        elif node:
            target = replace(
                target, name=node.name, host_key=node.host_key, next_host_key=node.next_host_key
            )
        targets[name] = target
    return {target.name: target for target in targets.values()}


def _require_trust(run: Run[EnrolOutput], params: Enrol, offered: dict[Target, str]) -> None:
    """Raise unless every offered host key is trusted.

    A key is trusted if it is pinned or accepted, or if known_hosts or an imported cluster file has
    it. One that contradicts those files is refused.
    """
    problems = []
    for target, key in offered.items():
        if target.host_key or fingerprint(key) in params.fingerprints:
            continue
        if planned.knows_host_key(run.cluster, target.address, target.port, key):
            continue
        settings = openssh.settings_for(target.address, target.port, target.user)
        known = openssh.known_host_keys(settings)
        if key in known:
            continue
        if any(other.split()[0] == key.split()[0] for other in known):
            summary = (
                f"The host key of {target.name} has changed from the one in ~/.ssh/known_hosts."
            )
            fix = (
                "If it was reinstalled, run on the panel's machine:"
                f" ssh-keygen -R {shlex.quote(settings.known_as)}"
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


def _log_in(run: Run, target: Target, transport: ssh.Transport, cleanup: ExitStack) -> Candidate:
    run.check()
    opened = Session(target)
    cleanup.callback(opened.close)
    opened.adopt(identify.log_in(transport, target))
    facts = read_facts(run.remote(opened))
    address = _management_instead(facts, target.address)
    if address:
        with suppress(Problem):
            moved = replace(target, address=address, hardware=Hardware(opened.target.hardware.macs))
            opened.adopt(identify.connect(moved))
            transport.close()
            run.log(
                f"{target.address} is a DHCP address of a 200G port, so {address} is used instead",
                target.name,
            )
            facts = read_facts(run.remote(opened))
    return Candidate(opened, facts)


def _management_instead(facts: NodeFacts, dialled: str) -> str:
    """Return the management port's address, if `dialled` is a 200G port's on the same LAN."""
    arrival = facts.ssh_address
    port = facts.holder_of(arrival)
    on_fabric = port and port.name in facts.fabric_names
    if not (arrival and str(arrival) == dialled and on_fabric and facts.management):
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
                f"{identity.hostname} was entered twice: {names} are the same unit."
                " It is added once."
            )
            run.report(Result("node.repeat", "warn", (identity.hostname,), summary))
    return list(firsts.values())


def _refuse_unsuitable(run: Run, candidates: list[Candidate]) -> None:
    problems = []
    stored = {node.machine: node for node in Node.objects.select_related("cluster")}
    for candidate in candidates:
        target, identity = candidate.target, candidate.facts.identity
        existing = stored.get(identity.machine)
        if not identity.is_gb10:
            gpu = f"its GPU is {identity.gpu}" if identity.gpu else "it shows no NVIDIA GPU"
            summary = (
                f"{target.name} ({identity.hostname},"
                f" {identity.brand or 'make unknown'}) is not a GB10: {gpu}."
            )
            fix = "Check the address, or take it off the list."
            problems.append(target.problem("node.gb10", summary, fix))
        elif existing and existing.cluster != run.cluster:
            summary = (
                f"{target.name} is {existing}, which belongs to the cluster {existing.cluster}."
            )
            problems.append(target.problem("node.repeat", summary, "Remove it there first."))
        elif existing and target.host_key not in (existing.host_key, existing.next_host_key):
            summary = (
                f"{target.name} says that it is {existing},"
                " but its host key is not the one that Patchbay has stored for it."
            )
            fix = f"Change the address on {existing}'s page instead."
            problems.append(target.problem("node.host_key", summary, fix))
    raise_any(problems)
    machines = {node.machine for node in run.nodes.values()}
    machines |= {candidate.facts.identity.machine for candidate in candidates}
    if len(machines) > host_lists.MAX_NODES:
        summary = f"A cluster holds at most {host_lists.MAX_NODES} nodes."
        raise Problem("hosts", summary, "Remove a node, or make a second cluster.")


@transaction.atomic
def _store(
    run: Run, candidates: list[Candidate], keep_password: bool, own_key: str
) -> dict[Candidate, Node]:
    nodes = list(run.cluster.nodes.all())
    stored = {}
    for candidate in candidates:
        target, identity = candidate.target, candidate.facts.identity
        node = _existing_node(candidate, nodes)
        if node:
            summary = (
                f"{node} is already in the cluster."
                f" It is now reached as {target.user}@{target.address}."
            )
            run.report(Result("node.repeat", "info", (node.name,), summary))
        else:
            name = host_lists.node_name(identity.hostname, {existing.name for existing in nodes})
            number = min(set(range(1, len(nodes) + 2)) - {existing.number for existing in nodes})
            node = Node(cluster=run.cluster, name=name, number=number)
            nodes.append(node)
            run.cluster.mark_changed()
        node.address = target.address
        node.port = target.port
        node.user = target.user
        node.host_key = target.host_key
        node.sealed_password = (
            (vault.seal(target.password) or node.sealed_password) if keep_password else ""
        )
        node.sudo_asks = bool(candidate.session.sudo_asks)
        node.machine = identity.machine
        node.profile = profile_of(candidate.facts)
        node.seen_at = timezone.now()
        node.hardware = target.hardware.to_json()
        node.panel_keys = list(dict.fromkeys([own_key, *node.panel_keys]))
        node.save()
        node.mark_cloned_key()
        stored[candidate] = node
        run.report(*_describe_node(node, candidate.facts))
    return stored


def _existing_node(candidate: Candidate, nodes: list[Node]) -> Node | None:
    """Return the cluster's node that this unit is, if any.

    A reinstalled node has a new machine id, and a host key that was accepted.
    """
    target = candidate.target

    def was_reinstalled(node: Node) -> bool:
        known = Hardware.from_json(node.hardware)
        same_unit = not known.contradicts(target.hardware) if known.macs else not node.key_is_cloned
        same_place = (node.address, node.port) == target.place
        return same_unit and same_place and node.host_key == target.host_key

    same = (node for node in nodes if node.machine == candidate.facts.identity.machine)
    return next(same, None) or next(filter(was_reinstalled, nodes), None)


def _report_cloned_keys(run: Run, stored: dict[Candidate, Node]) -> None:
    shown = host_keys.cloned({node.name: candidate.facts for candidate, node in stored.items()})
    cloned = [
        node.name for node in run.cluster.nodes.all() if node.key_is_cloned or node.name in shown
    ]
    if cloned:
        run.report(host_keys.warning(cloned))


def _describe_node(node: Node, facts: NodeFacts) -> list[Result]:
    profile = {key: value or "unknown" for key, value in node.profile.items()}
    summary = (
        f"{node.name} is {profile['brand']}, with {profile['os']}, kernel {profile['kernel']},"
        f" driver {profile['driver']} and {profile['renderer']}."
        f" Its management port is {profile['management']}."
        f" Its host key {fingerprint(node.host_key)} is stored."
    )
    results = [Result("node.enrolled", "pass", (node.name,), summary)]
    if not facts.functions:
        summary = (
            f"{node} shows no ConnectX-7 (its 200G network card)."
            " That is normal until it has a cable: the card powers down without one."
        )
        fix = "Plug its cables in, then reboot it."
        results.append(Result("nic.present", "info", (node.name,), summary, fix))
    return results
