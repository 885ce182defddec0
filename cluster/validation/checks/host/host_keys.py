"""Checks that each node has SSH host keys of its own."""

from collections.abc import Iterator, Sequence

from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.ssh import host_keys
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import check, if_any
from cluster.validation.checks.evidence import Evidence

REPAIR = "host-keys"
WHY = (
    "Some factory images gave every unit the same keys (CVE-2026-24218)."
    " Whoever has such a unit can pose as yours, and be sent your passwords."
)
FIX = (
    "Give each node its own keys, on the Repairs page or with `patchbay repair CLUSTER host-keys`."
)


def cloned(facts: Facts) -> list[str]:
    """Return the nodes with a key that another node has, or that was seen on another unit."""
    keys = {name: set(host_keys.public_keys(node.raw).values()) for name, node in facts.items()}
    return [
        name
        for name, node in facts.items()
        if host_keys.pin_of(node.raw) == "cloned"
        or any(keys[name] & keys[other] for other in keys if other != name)
    ]


def unfinished(facts: Facts) -> list[str]:
    return [name for name, node in facts.items() if host_keys.pin_of(node.raw) == "changing"]


def warning(nodes: Sequence[str]) -> Result:
    has = f"{listed(nodes)} have SSH host keys" if nodes[1:] else f"{nodes[0]} has SSH host keys"
    summary = f"{has} that another unit has too, as units from one disk image do."
    return Result("ssh.host_keys", "warn", tuple(nodes), summary, FIX, WHY, repair=REPAIR)


def repair_effects(node: NodeFacts, facts: Facts) -> list[str]:
    """Say what the repair would do to this node. It is empty if the node does not need it."""
    if node.name not in (*cloned(facts), *unfinished(facts)):
        return []
    return [
        f"Replace {listed(host_keys.public_keys(node.raw))} with keys made on {node.name}.",
        "Restart sshd, only if it still offers the old key. Open connections stay.",
        (
            "Remember the new key, and replace the old ones in ~/.ssh/known_hosts on each node and"
            " on the panel's machine."
        ),
    ]


@check(
    "ssh.host_keys",
    "No host key is known to be shared with another unit.",
    WHY,
    applies=lambda evidence: any(host_keys.pin_of(node.raw) for node in evidence.facts.values()),
    rule=(
        "Warns if two nodes have a public key in common,"
        " or if the pinned key was ever seen on another unit that this panel manages."
        " A key that is shared only with units unknown to the panel passes."
    ),
    source="NVIDIA's security bulletin for CVE-2026-24218",
)
def own_keys(evidence: Evidence) -> Iterator[Result]:
    changing = unfinished(evidence.facts)
    wording = (
        "The change of host keys on {} was not finished, so the old keys may still be accepted."
    )
    fix = "Run the repair again: it goes on where it stopped."
    yield from if_any("warn", changing, wording, fix, REPAIR)
    nodes = [name for name in cloned(evidence.facts) if name not in changing]
    if nodes:
        yield warning(nodes)
