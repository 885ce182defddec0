"""Explains `ethtool`, plain and with --show-fec, -i, -m and -S."""

from cluster.nodes.facts.network import ethtool
from cluster.nodes.facts.node import FABRIC_DRIVER
from cluster.text import listed
from cluster.validation.checks.speed.counters import DAMAGED_FRAMES
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import first

DAMAGE = ("rx_crc_errors_phy", "rx_symbol_err_phy", "rx_pcs_symbol_err_phy")
_LINK = r"^(?:Settings for \S+:|Speed: (?:\d+Mb/s|Unknown!)|Link detected: )"


@kind("ethtool", "ethtool", _LINK, once=(r"^Settings for ", r"^Speed: ", r"^Link detected: "))
def link(section: Section, reading: Reading) -> None:
    parsed = ethtool.parse_link(section.text)
    fields = ethtool.parse_fields(section.text)
    name = section.first(r"^Settings for (\S+):") or first(r"ethtool (\w+)", section.command)
    reading.values = {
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
        reading.add("warn", "link.down", summary, ports.CABLE_IT)
    elif parsed.up is False and "No partner" in parsed.reason:
        summary = f"{subject} has a cable in but no link: no partner answers at the far end."
        fix = f"See that the far end is on and plugged in. {ports.FORCE_200G}"
        reading.add("fail", "link.down", summary, fix)
    elif parsed.up is False:
        reason = f" ({parsed.reason})" if parsed.reason else ""
        reading.add("fail", "link.down", f"{subject} has no link{reason}.", ports.CABLE_IT)
    elif parsed.speed_mbps and subject.startswith(("enP7", "wl", "enx")):
        summary = (
            f"{subject} is a management port, not a 200G port,"
            f" and runs at {parsed.speed_mbps} Mb/s."
        )
        reading.add("info", "link.speed", summary)
    elif parsed.speed_mbps:
        note = " Only ib_write_bw shows what it really carries."
        ports.judge_speed(reading, subject, parsed.speed_mbps / 1000, note)
    elif parsed.up:
        reading.add("pass", "link.up", f"{subject} has a link. Its speed is not shown.")
    else:
        summary = "This shows neither a speed nor a link."
        reading.add("unknown", "link.up", summary, "Paste all that ethtool printed.")


@kind(
    "ethtool-fec",
    "ethtool --show-fec",
    r"^Active FEC encoding:",
    once=(r"^FEC parameters", r"^Active FEC"),
)
def fec(section: Section, reading: Reading) -> None:
    parsed = ethtool.parse_fec(section.text)
    if not parsed:
        return
    reading.values = {"interface": section.first(r"^FEC parameters for (\S+):"), **parsed._asdict()}
    setting = f" (configured: {parsed.configured})" if parsed.configured else ""
    if parsed.active.lower() in ("none", "off"):
        summary = (
            f"No error correction is reported{setting}."
            " Forcing Reed-Solomon (RS) correction has not been seen to change the bandwidth."
        )
        fix = "Only if CRC errors grow, try `sudo ethtool --set-fec IF encoding rs`."
        reading.add("info", "link.fec", summary, fix)
    else:
        reading.add("pass", "link.fec", f"Error correction is active: {parsed.active}{setting}.")


@kind(
    "ethtool-i",
    "ethtool -i",
    r"^firmware-version:|^driver: mlx5",
    once=(r"^driver: ", r"^firmware-version:"),
)
def driver(section: Section, reading: Reading) -> None:
    fields = ethtool.parse_fields(section.text)
    firmware, _, psid = fields.get("firmware-version", "").partition(" ")
    name = fields.get("driver", FABRIC_DRIVER)
    reading.values = {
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
    reading.add("info", "nic.firmware", summary)


@kind(
    "ethtool-m",
    "ethtool -m",
    r"^Vendor PN ?:|^Identifier ?: 0x",
    once=(r"^Identifier ?:", r"^Vendor PN"),
)
def module(section: Section, reading: Reading) -> None:
    parsed = ethtool.parse_module(section.text)
    fields = ethtool.parse_fields(section.text)
    reading.values = {
        "vendor": parsed.vendor or None,
        "part": parsed.part or None,
        "known": parsed.is_known,
        "length_m": section.number(r"^Length \(Copper or Active cable\) ?: ([\d.]+) ?m"),
    }
    label = f"{parsed.vendor} {parsed.part}".strip()
    if parsed.part in ethtool.APPROVED_CABLES:
        reading.add("pass", "cable.part", f"{label} is an approved cable.")
    elif parsed.is_known:
        reading.add("pass", "cable.part", f"{label} is a cable that is known to work.")
    elif parsed.part:
        summary = (
            f"{label} is not on the list of known cables. That is no fault if it links at 200G."
        )
        reading.add("info", "cable.part", summary)
    else:
        reading.add("info", "cable.part", "The cable's part number, Vendor PN, is not shown.")
    if "QSFP28" in fields.get("Identifier", "") or "40G" in fields.get("Transceiver type", ""):
        summary = "Good 200G cables decode as QSFP28, 40G and 1 m too. That is normal."
        reading.add("info", "cable.label", summary)


@kind(
    "ethtool-S",
    "ethtool -S",
    r"^[rt]x_\w+_phy: \d",
    once=(r"^NIC statistics", r"^rx_crc_errors_phy"),
)
def statistics(section: Section, reading: Reading) -> None:
    parsed = ethtool.parse_statistics(section.text)
    reading.values = counts = {name: parsed[name] for name in parsed if name.endswith("_phy")}
    damage = [
        f"{name} is {counts[name]:,}" for name in DAMAGE if counts.get(name, 0) >= DAMAGED_FRAMES
    ]
    if damage:
        summary = f"Frames have arrived damaged since boot: {listed(damage)}."
        fix = "Look again after some traffic. If that grows, reseat or change the cable."
        reading.add("warn", "link.errors", summary, fix)
    else:
        summary = f"These lines count fewer than {DAMAGED_FRAMES} damaged frames."
        reading.add("pass", "link.errors", summary)
    if any(counts[name] for name in counts if "err_lane" in name or "corrected_bits" in name):
        summary = "Lane errors and corrected bits are normal, even in millions."
        reading.add("info", "link.corrected", summary)
