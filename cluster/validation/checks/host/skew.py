"""Checks that all nodes run the same software versions, and that their clocks agree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from statistics import median

from cluster.nodes.facts import host
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.packages.installers import FIRMWARE_MANAGER
from cluster.nodes.facts.system import clock
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import Check, check, finding, if_any
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.per_node import OWN_RULE
from cluster.validation.checks.host.versions import bad_kernel, version_order

MAX_CLOCK_SECONDS = 5

Suspect = Callable[[NodeFacts, Evidence], bool]


def _has_bad_kernel(node: NodeFacts, evidence: Evidence) -> bool:
    entry = bad_kernel(node, evidence.known_bad)
    return bool(entry and entry.status != "info") or host.memory(node.raw).cma_fault


def _has_bad_driver(node: NodeFacts, evidence: Evidence) -> bool:
    entry = evidence.known_bad.driver(node.identity.driver)
    return bool(entry and entry.status != "info")


def _update_advice(evidence: Evidence, behind: list[str], ahead: list[str], field: str) -> str:
    """Return the fix that makes the nodes behind match those ahead.

    An update also brings the kernel and the driver of those ahead, which may be known to be bad.
    """
    old, new = ([evidence.facts[name] for name in names] for names in (behind, ahead))
    for suspect, part in ((_has_bad_kernel, "kernel"), (_has_bad_driver, "driver")):
        bad = [node.name for node in new if suspect(node, evidence)]
        if bad and not all(suspect(node, evidence) for node in old):
            return (
                f"Fix {listed(bad)} first:"
                f" an update may bring the same bad {part} to {listed(behind)}."
            )
    for source, target in product(new, old):
        release = source.identity.kernel
        entry = evidence.known_bad.kernel(release, target.raw.text("/proc/cmdline"))
        if entry and entry.unless_option and release != target.identity.kernel:
            return (
                f"Update {listed(behind)} only from the Updates page,"
                f" which installs kernel {release} only together with {entry.unless_option}."
                " Without that option it is known to be bad."
            )
    fix = f"Update {listed(behind)} to match, on the Updates page, and reboot."
    if field == "nic_firmware":
        return (
            f"{fix} If nothing is on offer, keep a cable in and read there:"
            f" sudo journalctl -u {FIRMWARE_MANAGER}"
        )
    return fix


def _comparable(evidence: Evidence, field: str) -> list[dict[str, str]]:
    """Return each group of nodes that should agree, with their versions.

    Each maker numbers its own BIOS.
    """
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name, node in evidence.facts.items():
        version = getattr(node.identity, field)
        if version:
            groups[node.identity.brand if field == "bios" else ""][name] = version
    return [group for group in groups.values() if len(group) > 1]


def _same(
    field: str, noun: str, explains: tuple[str, ...] = (), suspect: Suspect | None = None
) -> Check:
    def judge(evidence: Evidence) -> Iterator[Result]:
        for versions in _comparable(evidence, field):
            known_bad = {
                name for name in versions if suspect and suspect(evidence.facts[name], evidence)
            }
            trusted = [version for name, version in versions.items() if name not in known_bad]
            votes = Counter(trusted or versions.values())
            usual = max(votes, key=lambda version: (votes[version], version_order(version)))
            holders = defaultdict(list)
            for name, version in versions.items():
                holders[version].append(name)
            others = holders.pop(usual)
            for odd, nodes in holders.items():
                summary = (
                    f"The {noun} on {listed(nodes)} is {odd},"
                    f" which differs from {usual} on {listed(others)}."
                )
                if version_order(odd) < version_order(usual):
                    fix = _update_advice(evidence, nodes, others, field)
                elif known_bad & set(nodes) and not known_bad & set(others):
                    fix = f"Put {usual} on {listed(nodes)}."
                else:
                    fix = _update_advice(evidence, others, nodes, field)
                yield finding("warn", nodes, summary, fix)

    among = " of one brand" if field == "bios" else ""
    return check(
        f"skew.{field}",
        f"All nodes{among} have the same {noun}.",
        "Nodes with different versions can run at different speeds,"
        " and a model that spans them runs only as fast as the slowest.",
        explains,
        lambda evidence: bool(_comparable(evidence, field)),
        rule=(
            f"Warns if nodes{among} differ. The finding is about the nodes with a known-bad"
            " version, or else the minority, or else the older version."
        ),
        source="https://github.com/tonyd2wild/DeepSeek-V4.1-Flash-vLLM-DGX-Spark/issues/1",
    )(judge)


# A node that missed an update differs in all of these, and that is one finding.
system = _same(
    "os", "OS", ("skew.kernel", "skew.driver", "skew.nic_firmware", "skew.bios"), _has_bad_kernel
)
kernel = _same("kernel", "kernel", suspect=_has_bad_kernel)
driver = _same("driver", "GPU driver", suspect=_has_bad_driver)
firmware = _same("nic_firmware", "NIC firmware")
bios = _same("bios", "BIOS")


@check(
    "clock.offset",
    "The nodes' clocks agree.",
    "If the clocks differ, the nodes' logs do not line up,"
    " and certificates and package lists may be refused.",
    applies=lambda evidence: len(evidence.facts) > 1,
    rule=(
        f"Warns if a clock is over {MAX_CLOCK_SECONDS} s from the others'."
        " On a pair, the panel's clock decides which is wrong."
    ),
    source=OWN_RULE,
)
def clocks(evidence: Evidence) -> Iterator[Result]:
    read = {
        name: clock.parse_offset(node.raw.stdout("clock") or "")
        for name, node in evidence.facts.items()
    }
    offsets = {name: offset for name, offset in read.items() if offset}
    unread = [name for name in read if name not in offsets]
    yield from if_any("unknown", unread, "The clock of {} could not be read.")
    if not offsets:
        return
    seconds = [offset.seconds for offset in offsets.values()]
    middle = median(seconds if len(seconds) % 2 else [*seconds, 0])  # the panel breaks a tie
    usual = min(offsets, key=lambda name: abs(offsets[name].seconds - middle))
    for name, offset in offsets.items():
        apart = offset.seconds - offsets[usual].seconds
        if abs(apart) - offset.doubt - offsets[usual].doubt > MAX_CLOCK_SECONDS:
            summary = (
                f"The clock of {name} is {abs(apart):.0f} s"
                f" {'ahead of' if apart > 0 else 'behind'} the others'."
            )
            fix = (
                f"On {name}, run `sudo timedatectl set-ntp true`,"
                " and see that it can reach a time server."
            )
            yield finding("warn", [name], summary, fix)
