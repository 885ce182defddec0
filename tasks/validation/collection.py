"""Collects the evidence for a validation, in as few rounds as its questions allow."""

import secrets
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
from cluster.network.wiring import End, Wiring
from cluster.nodes.facts.network import ethtool, firewall, sysfs
from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw, Request
from cluster.nodes.facts.ssh import ssh_keys
from cluster.nodes.facts.system import kernel_log
from cluster.validation.checks import host
from cluster.validation.checks.evidence import Evidence
from cluster.validation.history import snapshot
from tasks.network import cables, flow_control, pings, switch_reading
from tasks.nodes import host_evidence, known_bad
from tasks.nodes.fact_collector import FactCollector
from tasks.nodes.observe import read_facts
from tasks.remote.node import Remote

REQUEST = sysfs.REQUEST | ssh_keys.REQUEST | host.REQUEST | snapshot.REQUEST
ROOT_REQUEST = kernel_log.ROOT_REQUEST | host.ROOT_REQUEST
LISTENER_SECONDS = 20
UNSEEN_FOR = timedelta(days=1)
BOUNCING = [
    "change",
    "switch_change",
    "lossless",
]  # the output of each job that may take a link down


def collect(present: FactCollector) -> Evidence:
    """Of the nodes that answer throughout. `present` is left holding why the others did not."""
    run = present.run
    present.facts = present.ask("Read", _read, run.node_names())
    recorded = run.cluster.wiring()
    past = _with_past(
        run.job,
        Evidence(present.facts, recorded, plan=run.cluster.plan(), known_bad=known_bad.load()),
    )
    # With the cables on record, probing need not wait for the listening.
    seen = _listen(present, past, _open_ports(present) if recorded.cables else {})
    wiring = recorded if recorded.cables or seen is None else seen
    if not recorded.cables:
        ports = _open_ports(present)
        wanted = Probes.among(wiring, present.facts)
        present.learn(
            "Ping", lambda remote: _probe(remote, present.facts[remote.name], wanted, ports)
        )
        present.learn(
            "", lambda remote: flow_control.read(remote, present.facts[remote.name], wiring)
        )
    _read_firewalls(present)
    # A port that is merely switched off would later seem to have gained a cable.
    awake = all(
        f.interface.enabled for node in present.facts.values() for f in node.functions.values()
    )
    if seen and not present.away and (recorded.cables or awake):
        cables.note_seen(run, present.facts, seen)
    boots = (run.cluster.seen or {}).get("replugged", {})
    replugged = tuple(
        name for name, node in present.facts.items() if boots.get(name) == node.identity.boot
    )
    evidence = replace(past, facts=present.facts, wiring=wiring, seen=seen, replugged=replugged)
    return switch_reading.with_switches(run, evidence)


def _read(remote: Remote) -> NodeFacts:
    node = read_facts(remote, REQUEST, ROOT_REQUEST, need_root=False)
    _ = node.functions, node.identity, node.management  # what cannot be parsed costs this node only
    return node


def _open_ports(present: FactCollector) -> dict[str, int]:
    return present.ask("", lambda remote: remote.call("listen", seconds=LISTENER_SECONDS))


def _ask_ports(remote: Remote, past: Evidence) -> Raw:
    """Once a port, as its halves answer alike. Neither a cable nor its FEC mode can change while the link stays up."""
    node = past.facts[remote.name]
    before = past.previous[node.name].raw if past.same_boot(node.name) else Raw()
    commands, kept = {}, {}
    for port, function in {
        f.port: f for f in sorted(node.functions.values(), key=_has_link)
    }.items():
        drops = [sysfs.counter(raw, function, "carrier_down_count") for raw in (before, node.raw)]
        steady = _has_link(function) and drops[0] is not None and drops[0] == drops[1]
        for option in (["-m"], ["--show-fec"]) if _has_link(function) else ([],):
            name = ethtool.report_name(port, *option)
            if steady and before.stdout(name):
                kept[name] = before.commands[name]
            else:
                commands[name] = ["ethtool", *option, function.name]
    return remote.gather(Request(commands=commands), root=not node.raw.root_refused) | Raw(
        commands=kept
    )


def _has_link(function: Function) -> bool:
    return function.interface.carrier


def _listen(present: FactCollector, past: Evidence, ports: dict[str, int]) -> Wiring | None:
    """What is plugged in, or None without root everywhere. All else that a node can answer meanwhile is asked too."""
    facts, recorded, token = present.facts, past.wiring, f"patchbay {secrets.token_hex(8)}"
    rooted = not any(node.raw.root_refused for node in facts.values())
    heard: discovery.Heard = {}
    wanted = Probes.among(recorded, facts)

    def listen(remote: Remote, seconds: float) -> None:
        linked = [
            function.name
            for function in facts[remote.name].functions.values()
            if function.interface.carrier
        ]
        if rooted and linked:
            heard[remote.name] = remote.call(
                "frames", True, interfaces=linked, token=token, seconds=seconds
            )

    def everything(remote: Remote) -> Raw:
        node = facts[remote.name]
        with ThreadPoolExecutor(4) as pool:
            listening = pool.submit(listen, remote, cables.QUICK_SECONDS)
            parts = [
                pool.submit(_ask_ports, remote, past),
                pool.submit(lambda: host_evidence.follow_up(remote, node).raw),
                pool.submit(flow_control.read, remote, node, recorded),
            ]
            raw = _probe(remote, node, wanted, ports) if recorded.cables else Raw()
        listening.result()
        return reduce(or_, (part.result() for part in parts), raw)

    def serial(end: End) -> str:
        return ethtool.cable_serial(
            present.facts[end.node].raw.stdout(ethtool.report_name(end.port, "-m")) or ""
        )

    def found() -> Wiring:
        groups = discovery.hearing_groups(present.facts, heard)
        return discovery.wiring_from(
            recorded.nodes, groups, {end: serial(end) for group in groups for end in group}
        )

    present.learn("Probe", everything)
    if not rooted:
        return None
    # A busy node may have begun late. Now that the probes are over, another short try usually settles it.
    for seconds in (cables.QUICK_SECONDS, cables.PATIENT_SECONDS * max(1, len(facts) / 4)):
        seen = found()
        if not _is_surprising(seen, recorded, set(present.away)):
            return seen
        present.ask("", partial(listen, seconds=seconds))
    return found()


def _is_surprising(seen: Wiring, recorded: Wiring, away: set[str]) -> bool:
    unheard = {
        end
        for cable in recorded.cables
        if {e.node for e in cable.ends} & away
        for end in cable.ends
    }
    news = [
        cable for cable in seen.cables if cable not in recorded.cables and cable.a not in unheard
    ]
    doubtful = (
        recorded.cables
        or seen.layout == "other"
        or any(not (cable.b or cable.switch) for cable in news)
    )
    return bool(news and doubtful)


def _probe(remote: Remote, node: NodeFacts, wanted: Probes, ports: dict[str, int]) -> Raw:
    relayed = {relay.name: relay.ping for relay in wanted.relays if relay.near == remote.name}
    dials = [dial for dial in wanted.dials if dial.near == remote.name]
    calls = [(str(dial.source), str(dial.target), ports[dial.far]) for dial in dials]
    with ThreadPoolExecutor(1) as pool:
        troubles = pool.submit(remote.call, "dial", calls=calls, timeout=probes.DIAL_SECONDS)
        raw = pings.send(
            remote, wanted.paths, Request(commands=relayed), root=not node.raw.root_refused
        )
    outputs = (Output(int(bool(trouble)), err=trouble) for trouble in troubles.result())
    return raw | Raw(
        commands={dial.name: output for dial, output in zip(dials, outputs, strict=True)}
    )


def _read_firewalls(present: FactCollector) -> None:
    """Only after a connection has failed: the rules tell at which end."""
    outputs = (
        (name, output)
        for node in present.facts.values()
        for name, output in node.raw.commands.items()
    )
    if any(name.startswith("tcp ") and not output.ok for name, output in outputs):
        rooted = [name for name, node in present.facts.items() if not node.raw.root_refused]
        present.learn("", lambda remote: remote.gather(firewall.ROOT_REQUEST, root=True), rooted)


def _with_past(job: Job, evidence: Evidence) -> Evidence:
    """Counters are compared with the last run that someone saw, so that an unattended one swallows no fault."""
    cluster = job.cluster
    judged = cluster.jobs.filter(kind="validate", state__in=(Job.State.PASSED, Job.State.FAILED))
    unseen = judged.filter(params__unattended=True, created_at__gt=timezone.now() - UNSEEN_FOR)
    marks = judged.exclude(pk__in=unseen).only("pk")
    previous, since = {}, job.pk
    for name in evidence.facts:
        mark = marks.filter(observations__node=name).first()
        if mark:
            previous[name] = NodeFacts(
                name, Raw.from_json(mark.observations.filter(node=name)[0].raw)
            )
        since = min(since, mark.pk if mark else 0)
    last = judged.first()
    return replace(
        evidence,
        previous=previous,
        earlier=tuple(last.as_results() if last else ()),
        own_changes=cluster.jobs.filter(pk__gt=since, output__has_any_keys=BOUNCING).count(),
    )
