"""Explains what is at a cable's far end: LLDP neighbours, and a MikroTik switch's reports."""

import re

from cluster.validation.checks.host.versions import version_order
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import first, number

_ROUTEROS = r"^(?:(?:current|upgrade)-firmware: \d|status: (?:link-ok|no-link|auto-init-failed))"


@kind("lldpctl", "lldpctl", r"^LLDP neighbors:|, via: (?:LLDP|CDP)")
def lldpctl(section: Section, reading: Reading) -> None:
    neighbours = []
    for block in re.split(r"^Interface: ", section.text, flags=re.MULTILINE)[1:]:
        local = block.partition(",")[0][:40]
        name = first(r"^SysName: (.*)", block)
        # Linux gives a MAC as the port's id, and the name in its description.
        port = first(r"^PortID: (?:ifname|local) (.*)", block) or first(r"^PortDescr: (.*)", block)
        mac = first(r"^PortID: mac (\S+)", block)
        neighbours.append({"interface": local, "name": name, "port": port, "mac": mac})
        on_port = f", on its port {port}" if port else ""
        summary = f"{local} is connected to {name or 'a neighbour'}{on_port}."
        reading.add("info", "lldp.neighbour", summary)
    reading.values["neighbours"] = neighbours
    if not neighbours:
        summary = "No neighbour was found. That proves little: the far end must run LLDP too."
        reading.add("info", "lldp.neighbour", summary)


@kind("routeros", "RouterOS", _ROUTEROS, once=(r"^name: ", r"^status: "))
def routeros(section: Section, reading: Reading) -> None:
    names = "current-firmware|upgrade-firmware|name|status|rate|fec|auto-negotiation"
    fields = dict(section.every(rf"^({names}): (\S+)$"))
    reading.values = {key.replace("-", "_"): value for key, value in fields.items()}
    now = fields.get("current-firmware", "")
    offered = fields.get("upgrade-firmware", "")
    if now and version_order(now) < version_order(offered):
        summary = (
            f"The switch's boot firmware, {now}, is behind its RouterOS, which brings {offered}."
        )
        fix = "Run `/system routerboard upgrade` and reboot it."
        reading.add("warn", "switch.firmware", summary, fix)
    elif now and offered:
        reading.add("pass", "switch.firmware", f"The switch's boot firmware, {now}, is up to date.")
    port = fields.get("name", "The switch port")
    status = fields.get("status")
    gbps = number(fields.get("rate", "").removesuffix("Gbps"))
    if status in ("no-link", "auto-init-failed"):
        reading.add("fail", "switch.link", f"{port} has no link ({status}).", ports.FORCE_200G)
    elif gbps and not port.startswith(("ether", "sfp")):
        ports.judge_speed(reading, port, gbps)
    if not reading.results:
        reading.add("info", "switch.status", "This is part of a RouterOS report.")
