"""Explains what is at a cable's far end: LLDP neighbours, and a MikroTik switch's reports."""

import re

from cluster.validation.explain import ports
from cluster.validation.explain.kind import (
    Reading,
    every,
    finding,
    first,
    kind,
    number,
    version_order,
)
from cluster.validation.explain.paste import Section

_ROUTEROS = r"^(?:(?:current|upgrade)-firmware: \d|status: (?:link-ok|no-link|auto-init-failed))"


@kind("lldpctl", "lldpctl", r"^LLDP neighbors:|, via: (?:LLDP|CDP)")
def lldpctl(section: Section) -> Reading:
    neighbours, results = [], []
    for block in re.split(r"^Interface: ", section.text, flags=re.MULTILINE)[1:]:
        local = block.partition(",")[0][:40]
        name = first(r"^SysName: (.*)", block)
        # Linux gives a MAC as the port's id, and the name in its description.
        port = first(r"^PortID: (?:ifname|local) (.*)", block) or first(r"^PortDescr: (.*)", block)
        neighbours.append(
            {
                "interface": local,
                "name": name,
                "port": port,
                "mac": first(r"^PortID: mac (\S+)", block),
            }
        )
        summary = f"{local} is connected to {name or 'a neighbour'}" + (
            f", on its port {port}." if port else "."
        )
        results.append(finding("info", "lldp.neighbour", summary))
    none = finding(
        "info",
        "lldp.neighbour",
        "No neighbour was found. That proves little: the far end must run LLDP too.",
    )
    return Reading({"neighbours": neighbours}, results or [none])


@kind("routeros", "RouterOS", _ROUTEROS, once=(r"^name: ", r"^status: "))
def routeros(section: Section) -> Reading:
    names = "current-firmware|upgrade-firmware|name|status|rate|fec|auto-negotiation"
    fields = dict(every(rf"^({names}): (\S+)$", section.text))
    now, offered, status = (
        fields.get(key, "") for key in ("current-firmware", "upgrade-firmware", "status")
    )
    port = fields.get("name", "The switch port")
    results = []
    if now and version_order(now) < version_order(offered):
        summary = (
            f"The switch's boot firmware, {now}, is behind its RouterOS, which brings {offered}."
        )
        results.append(
            finding(
                "warn",
                "switch.firmware",
                summary,
                "Run `/system routerboard upgrade` and reboot it.",
            )
        )
    elif now and offered:
        results.append(
            finding("pass", "switch.firmware", f"The switch's boot firmware, {now}, is up to date.")
        )
    gbps = number(fields.get("rate", "").removesuffix("Gbps"))
    if status in ("no-link", "auto-init-failed"):
        results.append(
            finding("fail", "switch.link", f"{port} has no link ({status}).", ports.FORCE_200G)
        )
    elif gbps and not port.startswith(("ether", "sfp")):
        results.append(ports.judge_speed(port, gbps))
    values = {key.replace("-", "_"): value for key, value in fields.items()}
    return Reading(
        values, results or [finding("info", "switch.status", "This is part of a RouterOS report.")]
    )
