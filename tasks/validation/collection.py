"""Collects the evidence for a validation from the nodes, in as few round trips as it can."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from functools import partial, reduce
from operator import or_

from django.utils import timezone

from cluster.models.jobs import Job
from cluster.network.cabling import discovery
from cluster.network.probing import probes
from cluster.network.probing.probes import Probes
from cluster.network.wiring import Wiring, nodes_of
from cluster.nodes.facts import host
from cluster.nodes.facts.network import ethtool, firewall, sysfs
from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw, Request
from cluster.nodes.facts.ssh import ssh_keys
from cluster.nodes.facts.system import grub, kernel_log
from cluster.validation.checks.evidence import Evidence
from cluster.validation.history import snapshot
from tasks.network import cables, flow_control, pings, switch_reading
from tasks.nodes import host_evidence, known_bad
from tasks.nodes.fact_collector import FactCollector
from tasks.nodes.observe import read_facts
from tasks.remote.node import Remote

REQUEST = sysfs.REQUEST | ssh_keys.REQUEST | host.REQUEST | snapshot.REQUEST
ROOT_REQUEST = kernel_log.ROOT_REQUEST | grub.ROOT_REQUEST
LISTENER_SECONDS = 20
FEW_NODES = 4
UNSEEN_FOR = timedelta(days=1)
# A job with one of these in its output may have taken a link down.
LINK_CHANGE_KEYS = ["change", "switch_change", "lossless"]


def collect(collector: FactCollector) -> Evidence:
    """Return the evidence of the nodes that answer throughout. The collector holds the others."""
    return collector.collect(partial(_in_rounds, collector))


def _in_rounds(collector: FactCollector) -> Evidence:
    run = collector.run
    collector.facts = collector.ask("Read", _read, run.node_names())
    recorded = run.cluster.wiring()
    evidence = Evidence(
        collector.facts,
        recorded,
        plan=run.cluster.plan(),
        known_bad=known_bad.load(),
        clock_cap=run.cluster.clock_cap,
    )
    evidence = _with_history(run.job, evidence)
    # With the cables on record, the probes need not wait for the search for cables.
    ports = _open_ports(collector) if recorded.cables else {}
    seen = _find_cables_and_probe(collector, evidence, ports)
    wiring = recorded if recorded.cables or seen is None else seen
    if not recorded.cables:
        ports = _open_ports(collector)
        wanted = Probes.among(wiring, collector.facts)
        collector.add_facts(
            "Ping", lambda remote: _probe(remote, collector.facts[remote.name], wanted, ports)
        )
        collector.add_facts(
            "", lambda remote: flow_control.read(remote, collector.facts[remote.name], wiring)
        )
    _read_firewalls(collector)
    # A port that is merely down would later seem to have gained a cable.
    halves = (half for node in collector.facts.values() for half in node.functions.values())
    all_up = all(half.interface.enabled for half in halves)
    if seen and not collector.away and (recorded.cables or all_up):
        cables.note_seen(run, collector.facts, seen)
    boots = (run.cluster.seen or {}).get("replugged", {})
    replugged = tuple(
        name for name, node in collector.facts.items() if boots.get(name) == node.identity.boot
    )
    evidence = replace(
        evidence, facts=collector.facts, wiring=wiring, seen=seen, replugged=replugged
    )
    return switch_reading.with_switches(run, evidence)


def _read(remote: Remote) -> NodeFacts:
    node = read_facts(remote, REQUEST, ROOT_REQUEST, need_root=False)
    # Parse now, so that an unreadable report fails this node only.
    _ = (node.functions, node.identity, node.management)
    return node


def _open_ports(collector: FactCollector) -> dict[str, int]:
    return collector.ask("", lambda remote: remote.call("listen", seconds=LISTENER_SECONDS))


def _ask_ports(remote: Remote, evidence: Evidence) -> Raw:
    """Ask `ethtool` about each port, on one half only, since both answer alike.

    Earlier answers are kept while a link has stayed up: neither its cable nor its FEC mode can have
    changed.
    """
    node = evidence.facts[remote.name]
    before = evidence.previous[node.name].raw if evidence.same_boot(node.name) else Raw()
    commands, kept = {}, {}
    by_port = {
        function.port: function for function in sorted(node.functions.values(), key=_has_link)
    }
    for port, function in by_port.items():
        drops = [sysfs.counter(raw, function, "carrier_down_count") for raw in (before, node.raw)]
        steady = _has_link(function) and drops[0] is not None and drops[0] == drops[1]
        for option in (["-m"], ["--show-fec"]) if _has_link(function) else ([],):
            name = ethtool.report_name(port, *option)
            if steady and before.stdout(name):
                kept[name] = before.commands[name]
            else:
                commands[name] = ["ethtool", *option, function.name]
    answers = remote.gather(Request(commands=commands), root=not node.raw.root_refused)
    return answers | Raw(commands=kept)


def _ask_about_last_boot(remote: Remote, evidence: Evidence) -> Raw:
    """Read the last boot's kernel log. Earlier answers hold until the next boot."""
    node = evidence.facts[remote.name]
    if node.raw.root_refused:
        return Raw()
    before = evidence.previous[node.name].raw if evidence.same_boot(node.name) else Raw()
    request = kernel_log.LAST_BOOT_REQUEST
    kept = {name: before.commands[name] for name in request.commands if name in before.commands}
    if len(kept) == len(request.commands) and all(map(kernel_log.is_final, kept.values())):
        return Raw(commands=kept)
    return remote.gather(request, root=True)


def _has_link(function: Function) -> bool:
    return function.interface.carrier


def _find_cables_and_probe(
    collector: FactCollector, evidence: Evidence, ports: dict[str, int]
) -> Wiring | None:
    """Return the cables, or None unless every node gives root. Ask all else at the same time."""
    facts = collector.facts
    recorded = evidence.wiring
    token = cables.new_token()
    has_root = not any(node.raw.root_refused for node in facts.values())
    received: discovery.Received = {}
    wanted = Probes.among(recorded, facts)
    # Among many nodes, or ones that are busy after a change, some would miss a brief exchange.
    is_routine = (
        recorded.cables and all(map(evidence.same_boot, facts)) and not evidence.own_changes
    )
    first_seconds = (
        cables.BRIEF_SECONDS if is_routine and len(facts) <= FEW_NODES else cables.QUICK_SECONDS
    )

    def listen(remote: Remote, seconds: float) -> None:
        if has_root:
            node = facts[remote.name]
            received[remote.name] = cables.exchange_frames(remote, node, token, seconds)

    def ask_all(remote: Remote) -> Raw:
        node = facts[remote.name]
        with ThreadPoolExecutor(5) as pool:
            listening = pool.submit(listen, remote, first_seconds)
            parts = [
                pool.submit(_ask_ports, remote, evidence),
                pool.submit(_ask_about_last_boot, remote, evidence),
                pool.submit(lambda: host_evidence.follow_up(remote, node).raw),
                pool.submit(flow_control.read, remote, node, recorded),
            ]
            raw = _probe(remote, node, wanted, ports) if recorded.cables else Raw()
        listening.result()
        return reduce(or_, (part.result() for part in parts), raw)

    def seen_wiring() -> Wiring:
        groups = discovery.connected_groups(collector.facts, received)
        ends = (end for group in groups for end in group)
        serials = {
            end: ethtool.cable_serial(collector.facts[end.node].raw, end.port) for end in ends
        }
        return discovery.wiring_from(recorded.nodes, groups, serials)

    collector.add_facts("Test links", ask_all)
    if not has_root:
        return None
    # A busy node may have begun late. Now that the probes are over, another short try is usually
    # enough.
    for seconds in (cables.QUICK_SECONDS, cables.PATIENT_SECONDS * max(1, len(facts) / 4)):
        seen = seen_wiring()
        if not _is_unexpected(seen, recorded, set(collector.away)):
            return seen
        collector.ask("", partial(listen, seconds=seconds))
    return seen_wiring()


def _is_unexpected(seen: Wiring, recorded: Wiring, away: set[str]) -> bool:
    cut_off = (cable for cable in recorded.cables if away & set(nodes_of(cable.ends)))
    excused = {end for cable in cut_off for end in cable.ends}
    new = [
        cable for cable in seen.cables if cable not in recorded.cables and cable.a not in excused
    ]
    leads_nowhere = any(not (cable.b or cable.switch) for cable in new)
    return bool(new and (recorded.cables or seen.layout == "other" or leads_nowhere))


def _probe(remote: Remote, node: NodeFacts, wanted: Probes, ports: dict[str, int]) -> Raw:
    relayed = {relay.name: relay.ping for relay in wanted.relays if relay.near == remote.name}
    dials = [dial for dial in wanted.dials if dial.near == remote.name]
    calls = [(str(dial.source), str(dial.target), ports[dial.far]) for dial in dials]
    with ThreadPoolExecutor(1) as pool:
        errors = pool.submit(remote.call, "dial", calls=calls, timeout=probes.DIAL_SECONDS)
        raw = pings.send(
            remote, wanted.paths, Request(commands=relayed), root=not node.raw.root_refused
        )
    outputs = (Output(int(bool(error)), err=error) for error in errors.result())
    return raw | Raw(
        commands={dial.name: output for dial, output in zip(dials, outputs, strict=True)}
    )


def _read_firewalls(collector: FactCollector) -> None:
    """Read the firewall rules if a connection has failed. They tell at which end."""
    outputs = (each for node in collector.facts.values() for each in node.raw.commands.items())
    if any(name.startswith("tcp ") and not output.ok for name, output in outputs):
        has_root = [name for name, node in collector.facts.items() if not node.raw.root_refused]
        collector.add_facts(
            "", lambda remote: remote.gather(firewall.ROOT_REQUEST, root=True), has_root
        )


def _with_history(job: Job, evidence: Evidence) -> Evidence:
    """Add the earlier facts that counters are compared with.

    They come from the last validation that somebody saw, so that an unattended one hides no fault.
    """
    cluster = job.cluster
    judged = cluster.jobs.filter(kind="validate", state__in=(Job.State.PASSED, Job.State.FAILED))
    unseen = judged.filter(params__unattended=True, created_at__gt=timezone.now() - UNSEEN_FOR)
    references = judged.exclude(pk__in=unseen).only("pk")
    previous, since = {}, job.pk
    for name in evidence.facts:
        reference = references.filter(observations__node=name).first()
        if reference:
            observation = reference.observations.filter(node=name)[0]
            previous[name] = NodeFacts(name, Raw.from_json(observation.raw))
        since = min(since, reference.pk if reference else 0)
    last = judged.first()
    return replace(
        evidence,
        previous=previous,
        earlier=tuple(last.as_results() if last else ()),
        own_changes=cluster.jobs.filter(
            pk__gt=since, output__has_any_keys=LINK_CHANGE_KEYS
        ).count(),
    )
