"""Checks that the nodes can connect to each other, as models and other launchers do."""

from collections import Counter
from collections.abc import Iterator
from itertools import permutations

from cluster.network.probing import probes
from cluster.network.probing.probes import Dial
from cluster.nodes.facts.network import firewall
from cluster.nodes.facts.raw import Output
from cluster.nodes.facts.ssh import ssh_keys
from cluster.results import Result, Status
from cluster.text import last_line, listed
from cluster.validation.checks.check import check, finding, if_any
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import GUIDE, NVIDIA, github


def _blocked(evidence: Evidence, dials: list[Dial], status: Status) -> Iterator[Result]:
    """Yield findings for the fewest nodes that account for the failed connections."""
    outputs = {dial: evidence.facts[dial.near].raw.commands.get(dial.name) for dial in dials}
    left = [dial for dial, output in outputs.items() if output and not output.ok]
    failed = {(dial.source, dial.target) for dial in left}
    # A filter that keeps no state also drops the answers to its own node's calls, so both ways
    # fail.
    suspects = {
        dial: {dial.far, dial.near} if (dial.target, dial.source) in failed else {dial.far}
        for dial in left
    }
    filters = {
        name: bool(firewall.inbound_filter(node.raw)) for name, node in evidence.facts.items()
    }
    while left:
        counts = Counter(name for dial in left for name in suspects[dial])
        worst = max((filters[name], count) for name, count in counts.items())
        nodes = sorted(name for name, count in counts.items() if (filters[name], count) == worst)
        blamed = [dial for dial in left if suspects[dial] & set(nodes)]
        yield _firewall(evidence, status, nodes, blamed)
        left = [dial for dial in left if dial not in blamed]


def _firewall(evidence: Evidence, status: Status, nodes: list[str], dials: list[Dial]) -> Result:
    dial = next(dial for dial in dials if dial.far in nodes)
    filters = sorted({firewall.inbound_filter(evidence.facts[name].raw) for name in nodes} - {""})
    cause = (
        f"A firewall on {listed(nodes)} ({listed(filters)})"
        if filters
        else f"Likely a firewall on {listed(nodes)}"
    )
    summary = (
        f"{cause} blocks TCP on dynamic ports:"
        f" {dial.near} cannot connect to {'itself' if dial.far == dial.near else dial.far} at"
        f" {dial.target} ({evidence.facts[dial.near].raw.commands[dial.name].err})."
    )
    interfaces = (each for name in nodes for each in evidence.facts[name].interfaces.values())
    held = {address.network for interface in interfaces for address in interface.routable}
    subnets = sorted(subnet for subnet in held if any(dial.target in subnet for dial in dials))
    fix = f"In the firewall of {listed(nodes)}, allow all TCP from {listed(subnets)}."
    if filters in ([], ["ufw"]):
        fix += f" With ufw: `{'; '.join(f'sudo ufw allow from {subnet}' for subnet in subnets)}`."
    ends = [end for dial in dials for end in dial.ends if end.node in nodes]
    return finding(status, ends or nodes, summary, fix)


def _dials(evidence: Evidence, on_fabric: bool) -> list[Dial]:
    return [dial for dial in evidence.probes.dials if bool(dial.ends) == on_fabric]


def _untried(evidence: Evidence, dials: list[Dial], status: Status) -> Iterator[Result]:
    missed = [dial.far for dial in dials if dial.name not in evidence.facts[dial.near].raw.commands]
    return if_any(status, missed, "TCP connections to {} could not be tried.")


@check(
    "tcp.fabric",
    "Every node accepts TCP connections on any port over the 200G network, also from itself.",
    "A model's processes find each other on ports that are chosen at start,"
    " so a launch hangs while ping and SSH work.",
    ("tcp", "ssh.login", "bandwidth", "latency"),
    lambda evidence: bool(_dials(evidence, on_fabric=True)),
    rule=(
        "Fails when a connection to a freshly opened port is refused,"
        f" or takes over {probes.DIAL_SECONDS:g} s."
    ),
    source=GUIDE,
)
def over_fabric(evidence: Evidence) -> Iterator[Result]:
    # Where not even a ping arrives, TCP is not the cause.
    silent = {path.dial for path in evidence.probes.paths if path.is_silent(evidence.facts)}
    dials = [dial for dial in _dials(evidence, on_fabric=True) if dial not in silent]
    yield from _blocked(evidence, dials, "fail")
    yield from _untried(evidence, dials, "unknown")


@check(
    "tcp.management",
    "Every node accepts TCP connections on any port over the management network (the LAN).",
    "Where no one subnet joins all nodes, as on a ring,"
    " a model's processes find each other over the LAN.",
    applies=lambda evidence: bool(_dials(evidence, on_fabric=False)),
    rule=(
        "The same test, between nodes whose management addresses are in one subnet."
        " Warns on a ring; otherwise a note."
    ),
    source=f"{GUIDE}; {github('eugr/spark-vllm-docker', 252)}",
)
def over_management(evidence: Evidence) -> Iterator[Result]:
    dials = _dials(evidence, on_fabric=False)
    needed = evidence.wiring.layout == "ring"
    yield from _blocked(evidence, dials, "warn" if needed else "info")
    yield from _untried(evidence, dials, "unknown" if needed else "skip")


def _pairs(pairs: list[tuple[str, str]]) -> str:
    words = [f"{near} to {far}" for near, far in pairs]
    return listed([*words[:3], f"{len(words) - 3} more"] if words[4:] else words)


@check(
    "ssh.keys",
    "Every node has an SSH key that the others accept.",
    "Patchbay does not need SSH between nodes, but mpirun, rsync and other launchers do.",
    ("ssh.login",),
    lambda evidence: len(evidence.facts) > 1,
    rule=(
        "Reads public keys and authorized_keys. Warns if what Patchbay set up is broken;"
        " otherwise a note."
    ),
    source=NVIDIA,
)
def keys(evidence: Evidence) -> Iterator[Result]:
    raws = {name: node.raw for name, node in evidence.facts.items()}
    refused = [
        (near, far)
        for near, far in permutations(raws, 2)
        if not ssh_keys.accepts_key_of(raws[far], raws[near])
    ]
    introduced = {name for name in raws if ssh_keys.had_peer_ssh(name, raws)}
    broken = [pair for pair in refused if introduced >= set(pair)]
    if broken:
        at = [far if ssh_keys.has_own_key(raws[near]) else near for near, far in broken]
        summary = (
            f"Node-to-node SSH is broken from {_pairs(broken)}:"
            " a key is gone or no longer accepted."
        )
        fix = "Apply the network plan again: it also hands out the keys."
        yield finding("warn", at, summary, fix, "apply")
    elif refused:
        summary = f"Node-to-node SSH is not set up from {_pairs(refused)}."
        fix = "Applying a network plan sets it up."
        yield finding("info", (name for pair in refused for name in pair), summary, fix, "apply")


def _logins(evidence: Evidence) -> dict[tuple[str, str], Output]:
    return {
        (near, far): output
        for near, far in permutations(evidence.facts, 2)
        if (output := evidence.facts[near].raw.commands.get(ssh_keys.login_name(far)))
    }


@check(
    "ssh.login",
    "The nodes log in to each other without a password.",
    "Patchbay does not need SSH between nodes, but mpirun, rsync and other launchers do.",
    applies=lambda evidence: bool(_logins(evidence)),
    rule=(
        "Full validation: logs in wherever the keys allow."
        " Warns of a failure with Patchbay's keys; otherwise a note."
    ),
    source=NVIDIA,
)
def logins(evidence: Evidence) -> Iterator[Result]:
    facts = evidence.facts
    outputs = _logins(evidence)
    failed = [pair for pair, output in outputs.items() if not output.ok]
    if failed:
        # The owner's own key may need a passphrase or an agent, which this login does not have.
        ours = any(all(ssh_keys.has_own_key(facts[name].raw) for name in pair) for pair in failed)
        common = sorted(set(facts).intersection(*failed)) or [far for _, far in failed]
        summary = f"SSH fails from {_pairs(failed)}: {last_line(outputs[failed[0]].err)}"
        fix = (
            "Apply the network plan again."
            " If that does not help, look at sshd's log and the modes of ~/.ssh."
        )
        yield finding("warn" if ours else "info", common, summary, fix, "apply")
