"""`ethtool`, plain and with --show-fec, -i, -m and -S."""

from cluster.nodes.facts.network import ethtool
from cluster.nodes.facts.node import FABRIC_DRIVER
from cluster.text import listed
from cluster.validation.checks.speed.counters import DAMAGED_FRAMES
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, first, kind, number, said
from cluster.validation.explain.paste import Section

DAMAGE = ("rx_crc_errors_phy", "rx_symbol_err_phy", "rx_pcs_symbol_err_phy")
_LINK = r"^(?:Settings for \S+:|Speed: (?:\d+Mb/s|Unknown!)|Link detected: )"


@kind("ethtool", "ethtool", _LINK, once=(r"^Settings for ", r"^Speed: ", r"^Link detected: "))
def link(section: Section) -> Reading:
    found, fields = ethtool.parse_link(section.text), ethtool.parse_fields(section.text)
    name = first(r"^Settings for (\S+):", section.text) or first(r"ethtool (\w+)", section.command)
    values = {
        "interface": name,
        "link": found.up,
        "speed_mbps": found.speed_mbps,
        "lanes": found.lanes,
    }
    more = {
        "reason": found.reason or None,
        "autoneg": fields.get("Auto-negotiation"),
        "port": fields.get("Port"),
    }
    who = name or "The port"
    if found.up is False and "No cable" in found.reason:
        summary = (
            f"{who} has no link: it sees no cable. That is normal only for a port that is not used."
        )
        result = said("warn", "link.down", summary, ports.CABLE_IT)
    elif found.up is False and "No partner" in found.reason:
        summary = f"{who} has a cable in but no link: no partner answers at the far end."
        result = said(
            "fail",
            "link.down",
            summary,
            f"See that the far end is on and plugged in. {ports.FORCE_200G}",
        )
    elif found.up is False:
        reason = f" ({found.reason})" if found.reason else ""
        result = said("fail", "link.down", f"{who} has no link{reason}.", ports.CABLE_IT)
    elif found.speed_mbps and name and name.startswith(("enP7", "wl", "enx")):
        result = said(
            "info",
            "link.speed",
            f"{who} is a management port, not the fabric, and runs at {found.speed_mbps} Mb/s.",
        )
    elif found.speed_mbps:
        result = ports.judge_speed(
            who, found.speed_mbps / 1000, " Only ib_write_bw shows what it really carries."
        )
    elif found.up:
        result = said("pass", "link.up", f"{who} has a link. Its speed is not shown.")
    else:
        result = said(
            "unknown",
            "link.up",
            "This shows neither a speed nor a link.",
            "Paste all that ethtool printed.",
        )
    return Reading(values | more, [result])


@kind(
    "ethtool-fec",
    "ethtool --show-fec",
    r"^Active FEC encoding:",
    once=(r"^FEC parameters", r"^Active FEC"),
)
def fec(section: Section) -> Reading | None:
    found = ethtool.parse_fec(section.text)
    if not found:
        return None
    setting = f" (configured: {found.configured})" if found.configured else ""
    result = said("pass", "link.fec", f"Error correction is active: {found.active}{setting}.")
    if found.active.lower() in ("none", "off"):
        summary = (
            f"No error correction is reported{setting}. Forcing RS has not been seen to change the"
            " bandwidth."
        )
        result = said(
            "info",
            "link.fec",
            summary,
            "Only if CRC errors grow, try `sudo ethtool --set-fec IF encoding rs`.",
        )
    return Reading(
        {"interface": first(r"^FEC parameters for (\S+):", section.text), **found._asdict()},
        [result],
    )


@kind(
    "ethtool-i",
    "ethtool -i",
    r"^firmware-version:|^driver: mlx5",
    once=(r"^driver: ", r"^firmware-version:"),
)
def driver(section: Section) -> Reading:
    fields = ethtool.parse_fields(section.text)
    firmware, _, psid = fields.get("firmware-version", "").partition(" ")
    name = fields.get("driver", FABRIC_DRIVER)
    values = {
        "driver": fields.get("driver"),
        "version": fields.get("version"),
        "firmware": firmware or None,
    }
    summary = f"The NIC's firmware is {firmware or 'not shown'}. Keep it the same on every node."
    if name != FABRIC_DRIVER:
        summary = f"This interface uses the driver {name}, so it is not the ConnectX-7."
    return Reading(
        values | {"psid": psid.strip("()") or None}, [said("info", "nic.firmware", summary)]
    )


@kind(
    "ethtool-m",
    "ethtool -m",
    r"^Vendor PN ?:|^Identifier ?: 0x",
    once=(r"^Identifier ?:", r"^Vendor PN"),
)
def module(section: Section) -> Reading:
    found, fields = ethtool.parse_module(section.text), ethtool.parse_fields(section.text)
    length = number(first(r"^Length \(Copper or Active cable\) ?: ([\d.]+) ?m", section.text))
    values = {
        "vendor": found.vendor or None,
        "part": found.part or None,
        "known": found.is_known,
        "length_m": length,
    }
    label = f"{found.vendor} {found.part}".strip()
    if found.is_known:
        cluster_status = (
            "an approved cable"
            if found.part in ethtool.APPROVED_CABLES
            else "a cable that is known to work"
        )
        results = [said("pass", "cable.part", f"{label} is {cluster_status}.")]
    elif found.part:
        summary = (
            f"{label} is not on the list of known cables. That is no fault if it links at 200G."
        )
        results = [said("info", "cable.part", summary)]
    else:
        results = [said("info", "cable.part", "The cable's part number, Vendor PN, is not shown.")]
    if "QSFP28" in fields.get("Identifier", "") or "40G" in fields.get("Transceiver type", ""):
        results.append(
            said(
                "info",
                "cable.label",
                "Good 200G cables decode as QSFP28, 40G and 1 m too. That is normal.",
            )
        )
    return Reading(values, results)


@kind(
    "ethtool-S",
    "ethtool -S",
    r"^[rt]x_\w+_phy: \d",
    once=(r"^NIC statistics", r"^rx_crc_errors_phy"),
)
def statistics(section: Section) -> Reading:
    counts = {
        name: count
        for name, count in ethtool.parse_statistics(section.text).items()
        if name.endswith("_phy")
    }
    results = [
        said(
            "pass", "link.errors", f"These lines count fewer than {DAMAGED_FRAMES} damaged frames."
        )
    ]
    damage = [
        f"{name} is {counts[name]:,}" for name in DAMAGE if counts.get(name, 0) >= DAMAGED_FRAMES
    ]
    if damage:
        fix = "Look again after some traffic. If that grows, reseat or change the cable."
        results = [
            said(
                "warn",
                "link.errors",
                f"Frames have arrived damaged since boot: {listed(damage)}.",
                fix,
            )
        ]
    if any(
        count for name, count in counts.items() if "err_lane" in name or "corrected_bits" in name
    ):
        results.append(
            said(
                "info",
                "link.corrected",
                "Lane errors and corrected bits are normal, even in millions.",
            )
        )
    return Reading(counts, results)
