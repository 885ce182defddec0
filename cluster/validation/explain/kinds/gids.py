"""Explains GID tables, which list the addresses that RDMA can use."""

from ipaddress import IPv4Interface

from cluster.nodes.facts.network.rdma import parse_gids
from cluster.text import listed
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section

UNPIN = "Leave NCCL_IB_GID_INDEX unset, or look the index up on each node before every launch."


@kind(
    "show_gids",
    "GID table",
    r"(?::[0-9a-fA-F]{4}){7}.{0,20} (?:v|RoCE v)[12]",
    once=(r"^DEV PORT", r"^n_gids_found"),
)
def gids(section: Section, reading: Reading) -> None:
    table = parse_gids(section.text)
    if not table:
        return
    usable = dict.fromkeys(
        (gid.device, gid.slot, gid.ipv4) for gid in table if gid.roce_version == 2 and gid.ipv4
    )
    rows = [{"device": device, "index": slot, "ipv4": ipv4} for device, slot, ipv4 in usable]
    reading.values = {"gids": len(table), "roce_v2": rows}
    if not usable:
        summary = (
            "No RDMA address (RoCE v2 GID) holds an IPv4 address, so NCCL has none to use."
            " The fe80 ones are always there."
        )
        reading.add("warn", "gid.present", summary, ports.ADDRESS_IT)
        return
    # The table has no prefix lengths. Every guide uses /24, so that is assumed.
    addresses: dict[str, list[IPv4Interface]] = {gid.device: [] for gid in table}
    for device, _, ipv4 in usable:
        addresses[device].append(IPv4Interface(f"{ipv4}/24"))
    used = ports.ports_of(device for device, _, _ in usable)
    in_use = {
        device: own for device, own in addresses.items() if own or ports.port_of(device) in used
    }
    ports.judge_addresses(reading, in_use)
    reading.results = [result for result in reading.results if result.is_problem]
    for device, slot, ipv4 in usable:
        summary = f"{device or 'The device'} has its RoCE v2 GID for {ipv4} at index {slot}."
        reading.add("pass", "gid.present", summary)
    slots = sorted({slot for _, slot, _ in usable})
    if len(slots) > 1:
        summary = (
            f"The index is not always the same ({listed(slots)}),"
            " so one fixed index would be wrong somewhere."
        )
        reading.add("info", "gid.index", summary, UNPIN)
