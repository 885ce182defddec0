"""Do the host's own NCCL settings still fit its cables and addresses?"""

import re
from collections.abc import Iterable, Iterator

from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.system import nccl_exports
from cluster.nodes.facts.system.nccl_exports import Export
from cluster.text import last_line, listed
from cluster.validation.checks.check import check, has_links
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.per_node import Seen, on_each_node

GID_INDEX = "NCCL_IB_GID_INDEX"
FOLLOWS_CABLES = re.compile(rf"{GID_INDEX}|NCCL_IB_HCA|VLLM_HOST_IP|\w+_SOCKET_IFNAME")


def stale_settings(node: NodeFacts) -> dict[Export, str]:
    """Each with what is wrong with it. A value that a shell works out cannot be judged."""
    judged = {
        export: _fault(export, node)
        for export in nccl_exports.parse_exports(node.raw)
        if not re.search("[$`]", export.value)
    }
    return {export: fault for export, fault in judged.items() if fault}


def _chosen(value: str, names: Iterable[str]) -> list[str]:
    """NCCL's lists hold prefixes; a leading ^ excludes them, and = makes them whole names."""
    excludes, value = value.startswith("^"), value.removeprefix("^")
    whole, words = (
        value.startswith("="),
        [word.partition(":")[0] for word in value.removeprefix("=").split(",")],
    )
    return [
        name
        for name in names
        if excludes != any(name == w if whole else name.startswith(w) for w in words if w)
    ]


def _fault(export: Export, node: NodeFacts) -> str:
    name, value = export.name, export.value
    live = [
        f
        for f in node.functions.values()
        if f.interface.carrier and f.interface.routable and f.rdma_active
    ]
    if (name, value.lower()) in (("NCCL_IB_DISABLE", "1"), ("NCCL_NET", "socket")):
        return "makes NCCL use TCP, at about 3 GB/s"
    if re.search("INLINE|PREPOST", name) and value not in ("", "0"):
        return "is a tuning option that has frozen warm-up"
    if not (
        live and FOLLOWS_CABLES.fullmatch(name)
    ):  # with the fabric down, it is not the setting that is wrong
        return ""
    if name == GID_INDEX:
        return _gid_fault(value, live)
    if not value:
        return ""
    if name == "NCCL_IB_HCA":
        return _device_fault(value, live)
    if name == "VLLM_HOST_IP":
        held = {
            str(address.ip)
            for interface in node.interfaces.values()
            for address in interface.addresses
        }
        return (
            ""
            if value in held or not re.fullmatch(r"[\d.]+", value)
            else "is no address of this node"
        )
    usable = _chosen(
        value, (one.name for one in node.interfaces.values() if one.carrier and one.routable)
    )
    if not usable:
        return "names no interface that is up with an address"
    return "sends control traffic over Wi-Fi" if all(one.startswith("wl") for one in usable) else ""


def _gid_fault(value: str, live: list[Function]) -> str:
    if value == "-1":  # NCCL's default: it looks for itself
        return ""
    index = int(value) if value.isdecimal() else 0
    actual = sorted({at for f in live if index not in f.gids.values() for at in f.gids.values()})
    return (
        f"{'' if value else 'is read as 0 and '}misses the RoCE v2 GID, now at {listed(actual)}"
        if actual
        else ""
    )


def _device_fault(value: str, live: list[Function]) -> str:
    sides = {function.side for function in live if _chosen(value, [function.rdma])}
    if not sides:
        return (
            f"names no device with a link, which {listed(function.rdma for function in live)} have"
        )
    return (
        "leaves out one half of the link, and so half its speed"
        if sides < {f.side for f in live}
        else ""
    )


def _place(export: Export) -> str:
    return f"{export.name}={export.value} ({export.path}, line {export.line})"


@check(
    "nccl.settings",
    "No stale NCCL setting is left on a host.",
    "Patchbay's launches do not read these, but programs run on the host and other launchers do.",
    applies=has_links,
    rule=(
        "Warns of a setting in nccl.conf, /etc/environment or a shell's start-up file that names a"
        " wrong GID index, device, interface or address, forces TCP, or turns on inline or prepost"
        " options. A right GID index is a note."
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
            yield Seen(
                "info",
                f"{_place(export)} pins an index that can move.",
                "Take it out: NCCL finds it itself.",
            )
    output = node.raw.commands.get(nccl_exports.COMMAND)
    if output and output.code not in (0, 1):
        yield Seen("skip", f"not every start-up file could be searched: {last_line(output.err)}")
