"""Explains `ethtool`, plain and with --show-fec, -i, -m and -S."""

from cluster.nodes.facts.network import ethtool
from cluster.nodes.facts.node import FABRIC_DRIVER
from cluster.text import listed
from cluster.validation.checks.speed.counters import DAMAGED_FRAMES
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, finding, first, kind, number
from cluster.validation.explain.paste import Section

DAMAGE = ("rx_crc_errors_phy", "rx_symbol_err_phy", "rx_pcs_symbol_err_phy")
_LINK = r"^(?:Settings for \S+:|Speed: (?:\d+Mb/s|Unknown!)|Link detected: )"


@kind("ethtool", "ethtool", _LINK, once=(r"^Settings for ", r"^Speed: ", r"^Link detected: "))
def link(section: Section) -> Reading:
    parsed = ethtool.parse_link(section.text)
    fields = ethtool.parse_fields(section.text)
    name = first(r"^Settings for (\S+):", section.text) or first(r"ethtool (\w+)", section.command)
    values = {
        "interface": name,
        "link": parsed.up,
        "speed_mbps": parsed.speed_mbps,
        "lanes": parsed.lanes,
        "reason": parsed.reason or None,
        "autoneg": fields.get("Auto-negotiation"),
        "port": fields.get("Port"),
    }
    subject = name or "The port"
    if parsed.up is False and "No cable" in parsed.reason:
        summary = (
            f"{subject} has no link: it sees no cable."
            " That is normal only for a port that is not used."
        )
        result = finding("warn", "link.down", summary, ports.CABLE_IT)
    elif parsed.up is False and "No partner" in parsed.reason:
        summary = f"{subject} has a cable in but no link: no partner answers at the far end."
        result = finding(
            "fail",
            "link.down",
            summary,
            f"See that the far end is on and plugged in. {ports.FORCE_200G}",
        )
    elif parsed.up is False:
        reason = f" ({parsed.reason})" if parsed.reason else ""
        result = finding("fail", "link.down", f"{subject} has no link{reason}.", ports.CABLE_IT)
    elif parsed.speed_mbps and name and name.startswith(("enP7", "wl", "enx")):
        result = finding(
            "info",
            "link.speed",
            f"{subject} is a management port, not a 200G port,"
            f" and runs at {parsed.speed_mbps} Mb/s.",
        )
    elif parsed.speed_mbps:
        result = ports.judge_speed(
            subject, parsed.speed_mbps / 1000, " Only ib_write_bw shows what it really carries."
        )
    elif parsed.up:
        result = finding("pass", "link.up", f"{subject} has a link. Its speed is not shown.")
    else:
        result = finding(
            "unknown",
            "link.up",
            "This shows neither a speed nor a link.",
            "Paste all that ethtool printed.",
        )
    return Reading(values, [result])


@kind(
    "ethtool-fec",
    "ethtool --show-fec",
    r"^Active FEC encoding:",
    once=(r"^FEC parameters", r"^Active FEC"),
)
def fec(section: Section) -> Reading | None:
    parsed = ethtool.parse_fec(section.text)
    if not parsed:
        return None
    setting = f" (configured: {parsed.configured})" if parsed.configured else ""
    result = finding("pass", "link.fec", f"Error correction is active: {parsed.active}{setting}.")
    if parsed.active.lower() in ("none", "off"):
        summary = (
            f"No error correction is reported{setting}."
            " Forcing Reed-Solomon (RS) correction has not been seen to change the bandwidth."
        )
        result = finding(
            "info",
            "link.fec",
            summary,
            "Only if CRC errors grow, try `sudo ethtool --set-fec IF encoding rs`.",
        )
    return Reading(
        {"interface": first(r"^FEC parameters for (\S+):", section.text), **parsed._asdict()},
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
        "psid": psid.strip("()") or None,
    }
    summary = (
        f"The network card's firmware is {firmware or 'not shown'}. Keep it the same on every node."
    )
    if name != FABRIC_DRIVER:
        summary = f"This interface uses the driver {name}, so it is not the ConnectX-7."
    return Reading(values, [finding("info", "nic.firmware", summary)])


@kind(
    "ethtool-m",
    "ethtool -m",
    r"^Vendor PN ?:|^Identifier ?: 0x",
    once=(r"^Identifier ?:", r"^Vendor PN"),
)
def module(section: Section) -> Reading:
    parsed = ethtool.parse_module(section.text)
    fields = ethtool.parse_fields(section.text)
    length = number(first(r"^Length \(Copper or Active cable\) ?: ([\d.]+) ?m", section.text))
    values = {
        "vendor": parsed.vendor or None,
        "part": parsed.part or None,
        "known": parsed.is_known,
        "length_m": length,
    }
    label = f"{parsed.vendor} {parsed.part}".strip()
    if parsed.is_known:
        description = (
            "an approved cable"
            if parsed.part in ethtool.APPROVED_CABLES
            else "a cable that is known to work"
        )
        results = [finding("pass", "cable.part", f"{label} is {description}.")]
    elif parsed.part:
        summary = (
            f"{label} is not on the list of known cables. That is no fault if it links at 200G."
        )
        results = [finding("info", "cable.part", summary)]
    else:
        results = [
            finding("info", "cable.part", "The cable's part number, Vendor PN, is not shown.")
        ]
    if "QSFP28" in fields.get("Identifier", "") or "40G" in fields.get("Transceiver type", ""):
        results.append(
            finding(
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
        finding(
            "pass", "link.errors", f"These lines count fewer than {DAMAGED_FRAMES} damaged frames."
        )
    ]
    damage = [
        f"{name} is {counts[name]:,}" for name in DAMAGE if counts.get(name, 0) >= DAMAGED_FRAMES
    ]
    if damage:
        fix = "Look again after some traffic. If that grows, reseat or change the cable."
        results = [
            finding(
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
            finding(
                "info",
                "link.corrected",
                "Lane errors and corrected bits are normal, even in millions.",
            )
        )
    return Reading(counts, results)
