"""Checks that the NCCL settings left on a node still fit its cables and addresses."""

import re
from collections.abc import Iterable, Iterator

from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.system import nccl_exports
from cluster.nodes.facts.system.nccl_exports import Export
from cluster.text import last_line, listed
from cluster.validation.checks.check import check
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.per_node import Seen, on_each_node

GID_INDEX = "NCCL_IB_GID_INDEX"
FOLLOWS_CABLES = re.compile(rf"{GID_INDEX}|NCCL_IB_HCA|VLLM_HOST_IP|\w+_SOCKET_IFNAME")


def stale_settings(node: NodeFacts) -> dict[Export, str]:
    """Return each stale setting, with what is wrong. A value that a shell computes is skipped."""
    judged = {
        export: _fault(export, node)
        for export in nccl_exports.parse_exports(node.raw)
        if not re.search("[$`]", export.value)
    }
    return {export: fault for export, fault in judged.items() if fault}


def _chosen(value: str, names: Iterable[str]) -> list[str]:
    """Return the names that one of NCCL's lists selects.

    A list holds prefixes. A leading ^ excludes them, and a leading = makes them whole names.
    """
    excludes = value.startswith("^")
    value = value.removeprefix("^")
    words = [word.partition(":")[0] for word in value.removeprefix("=").split(",")]
    prefixes = tuple(filter(None, words))
    if value.startswith("="):
        return [name for name in names if excludes != (name in prefixes)]
    return [name for name in names if excludes != name.startswith(prefixes)]


def _fault(export: Export, node: NodeFacts) -> str:
    name, value = export.name, export.value
    live = [
        function
        for function in node.functions.values()
        if function.interface.carrier and function.interface.routable and function.rdma_active
    ]
    if (name, value.lower()) in (("NCCL_IB_DISABLE", "1"), ("NCCL_NET", "socket")):
        return "makes NCCL use TCP, at about 3 GB/s"
    if re.search("INLINE|PREPOST", name) and value not in ("", "0"):
        return "is a tuning option that has made models hang at start"
    # While the 200G network is down, it is not the setting that is wrong.
    if not (live and FOLLOWS_CABLES.fullmatch(name)):
        return ""
    if name == GID_INDEX:
        return _gid_fault(value, live)
    if not value:
        return ""
    if name == "NCCL_IB_HCA":
        return _device_fault(value, live)
    if name == "VLLM_HOST_IP":
        held = {str(a.ip) for interface in node.interfaces.values() for a in interface.addresses}
        is_wrong = value not in held and re.fullmatch(r"[\d.]+", value)
        return "is not an address of this node" if is_wrong else ""
    up = (item.name for item in node.interfaces.values() if item.carrier and item.routable)
    usable = _chosen(value, up)
    if not usable:
        return "names no interface that is up with an address"
    return (
        "sends control traffic over Wi-Fi" if all(item.startswith("wl") for item in usable) else ""
    )


def _gid_fault(value: str, live: list[Function]) -> str:
    if value == "-1":  # NCCL's default: it looks for itself
        return ""
    index = int(value) if value.isdecimal() else 0
    missed = (function.gids.values() for function in live if index not in function.gids.values())
    actual = sorted(set().union(*missed))
    if not actual:
        return ""
    fault = f"misses the RoCE v2 GID (the port's RDMA address), now at {listed(actual)}"
    return fault if value else f"is read as 0 and {fault}"


def _device_fault(value: str, live: list[Function]) -> str:
    sides = {function.side for function in live if _chosen(value, [function.rdma])}
    if not sides:
        return (
            f"names none of the devices with a link ({listed(function.rdma for function in live)})"
        )
    if sides < {function.side for function in live}:
        return "leaves out one half of the link, and so half its speed"
    return ""


def _place(export: Export) -> str:
    return f"{export.name}={export.value} ({export.path}, line {export.line})"


@check(
    "nccl.settings",
    "No stale NCCL setting is left on a node.",
    "Patchbay's launches do not read these, but other launchers do,"
    " and so do programs outside containers.",
    rule=(
        "Warns of a setting in nccl.conf, /etc/environment or a shell's start-up file that names a"
        " wrong GID index, device, interface or address, forces TCP,"
        " or turns on inline or prepost options. A right GID index is a note."
    ),
    source=(
        "NCCL's manual; https://github.com/MiaAI-Lab/DeepSeek-v4-Flash-DSpark-2x-DGX-Spark/pull/10"
    ),
)
@on_each_node
def settings(node: NodeFacts, evidence: Evidence) -> Iterator[Seen]:
    stale = stale_settings(node)
    if stale:
        what = "; ".join(f"{_place(export)} {fault}" for export, fault in stale.items())
        fix = "Take those lines out, and log in again."
        yield Seen("warn", f"NCCL settings are stale: {what}.", fix, "nccl-settings")
    for export in nccl_exports.parse_exports(node.raw):
        if export.name == GID_INDEX and export.value.isdecimal() and export not in stale:
            what = f"{_place(export)} fixes an index that can change at a reboot."
            yield Seen("info", what, "Take that line out. NCCL finds the index by itself.")
    output = node.raw.commands.get(nccl_exports.COMMAND)
    if output and output.code not in (0, 1):
        yield Seen("skip", f"not every start-up file could be searched: {last_line(output.err)}")
