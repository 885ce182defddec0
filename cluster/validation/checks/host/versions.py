"""Checks that no node runs a kernel or a driver that is known to be bad."""

import re
from collections.abc import Iterator
from typing import cast

from cluster.nodes.facts import host
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.system import grub
from cluster.nodes.facts.system.known_bad import Entry, KnownBad, has_option
from cluster.results import Result, Status
from cluster.validation.checks.check import always, check, several_nodes
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.per_node import Seen, on_each_node
from cluster.validation.checks.sources import OWN

KHO_OFF = "kho=off"


def version_order(version: str) -> tuple[list[int], str]:
    """Return a key that sorts versions from old to new."""
    return [int(digits) for digits in re.findall(r"\d{1,18}", version)], version


def bad_kernel(node: NodeFacts, known: KnownBad) -> Entry | None:
    return known.kernel(node.identity.kernel, node.raw.text("/proc/cmdline"))


def lacking_options(node: NodeFacts, known: KnownBad) -> list[str]:
    """Return the kernel options that this node needs and does not have."""
    entry = bad_kernel(node, known)
    wanted = {
        entry.unless_option if entry else "",
        KHO_OFF if host.memory(node.raw).cma_fault else "",
    }
    return sorted(
        option
        for option in wanted
        if option and not has_option(node.raw.text("/proc/cmdline"), option)
    )


def is_set_for_next_boot(node: NodeFacts, option: str) -> bool:
    """Say whether GRUB has this option for the running kernel.

    Without root, only Patchbay's own file can be checked.
    """
    menu = grub.parse_menu(node.raw).options
    if menu:
        return has_option(menu.get(node.identity.kernel, ""), option)
    return grub.drop_in(option) in node.raw.links


def _lacks(node: NodeFacts, option: str, status: Status, what: str, fix: str) -> Seen:
    if is_set_for_next_boot(node, option):
        return Seen(status, what, f"Reboot: {option} is already set for the next boot.", "reboot")
    return Seen(status, what, fix, "kernel-option")


def _status(entry: Entry, evidence: Evidence) -> Status:
    return "info" if entry.rdma_only and not several_nodes(evidence) else cast(Status, entry.status)


@check(
    "versions.list",
    "The list of known-bad versions could be read.",
    "Until it is corrected, only the list that comes with Patchbay is used.",
    applies=lambda evidence: evidence.known_bad.problem is not None,
    rule="Unknown if known-bad.yaml in the data folder is malformed.",
    source=OWN,
)
def readable(evidence: Evidence) -> Iterator[Result]:
    yield from filter(None, [evidence.known_bad.problem])


@check(
    "kernel.known",
    "No node runs a kernel that is known to be bad.",
    "Links, pings and an idle bandwidth test can all pass on such a kernel.",
    ("kernel.cma", "skew.kernel", "skew.os"),
    always,
    rule=(
        "The status that the list of known-bad versions gives,"
        " unless the kernel has the option that makes it safe."
    ),
    source="known-bad.yaml, whose entries name their sources",
)
@on_each_node
def kernel(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    version = node.identity.kernel
    if not version:
        yield Seen("unknown", "the kernel's version could not be read.")
        return
    entry = bad_kernel(node, evidence.known_bad)
    if not entry:
        return
    option = entry.unless_option
    status = _status(entry, evidence)
    fix = entry.fix or "Boot another kernel."
    if not option:
        yield Seen(status, f"kernel {version} is known to be bad. {entry.problem}", fix)
    elif node.raw.text("/proc/cmdline"):
        what = f"kernel {version} without {option} is known to be bad. {entry.problem}"
        yield _lacks(node, option, status, what, fix)
    else:
        yield Seen(
            "unknown", f"kernel {version} needs {option}, and its options could not be read."
        )


@check(
    "kernel.cma",
    "No kernel holds back memory from RDMA.",
    "Nodes exchange data by RDMA, straight from memory."
    " Where it cannot use that memory, a model fails at start with “Cannot allocate memory”.",
    ("skew.kernel",),
    several_nodes,
    rule="Fails if CmaFree exceeds CmaTotal, on any kernel. A CmaTotal of 0 alone is normal.",
    source="https://github.com/MiaAI-Lab/DeepSeek-v4-Flash-DSpark-2x-DGX-Spark/issues/259",
)
@on_each_node
def cma(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    if host.memory(node.raw).cma_fault:
        what = (
            "the kernel holds memory that RDMA cannot use (CmaFree exceeds CmaTotal),"
            " likely because of its kexec handover feature."
        )
        if KHO_OFF in lacking_options(node, evidence.known_bad):
            yield _lacks(
                node, KHO_OFF, "fail", what, f"Boot it with {KHO_OFF}, or boot another kernel."
            )
        else:
            yield Seen("fail", what, f"It has {KHO_OFF} already, so boot another kernel.")


@check(
    "driver.known",
    "No node runs a GPU driver that is known to be bad.",
    explains=("skew.driver",),
    applies=lambda evidence: any(node.identity.driver for node in evidence.facts.values()),
    rule="The status that the list of known-bad versions gives.",
    source="known-bad.yaml, whose entries name their sources",
)
@on_each_node
def driver(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    entry = evidence.known_bad.driver(node.identity.driver)
    if entry:
        what = f"the GPU driver is {node.identity.driver}. {entry.problem}"
        yield Seen(_status(entry, evidence), what, entry.fix or "Install another driver.")


@check(
    "versions.pending",
    "No update waits for a reboot.",
    "The next reboot may bring another kernel or driver than the one that was validated.",
    applies=always,
    rule=f"A note if {host.REBOOT_REQUIRED} exists.",
    source="Ubuntu's packages, which create that file",
)
@on_each_node
def pending(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    if host.existing_paths(node.raw, host.REBOOT_REQUIRED):
        yield Seen("info", "an update waits for a reboot.", "Reboot, and validate again.", "reboot")
