"""Explains a netplan file."""

import re
from itertools import takewhile
from textwrap import dedent

from cluster.nodes.facts.network.netconfig import NetConfig, Stanza
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import every

PATH = "/etc/netplan/pasted.yaml"
DEFAULT_MTU = 1500
# Beyond these, a YAML parser can be made to run out of stack or time.
MAX_CHARACTERS, MAX_COLLECTIONS, MAX_ALIASES, MAX_FILES = 20_000, 300, 8, 16


@kind("netplan", "netplan file", r"^(?:network|ethernets):$")
def netplan(section: Section, reading: Reading) -> None:
    texts = _files(section.raw)
    whole = "".join(texts)
    too_much = len(whole) > MAX_CHARACTERS or len(every(r"[\[{]|[-?] ", whole)) > MAX_COLLECTIONS
    if too_much or len(every(r"\*[\w-]", whole)) > MAX_ALIASES or len(texts) > MAX_FILES:
        summary = "This netplan text is too long or too deeply nested to read."
        reading.add("unknown", "netplan.size", summary, "Paste one file at a time.")
        return
    if not re.search(r"\b(?:ethernets|renderer|wifis|bonds):", whole):
        return
    config = NetConfig({f"{PATH}{index:02}": text for index, text in enumerate(texts)})
    if config.unreadable:
        fix = "Indent with spaces, not tabs, and check it with `sudo netplan generate`."
        reading.add("fail", "netplan.syntax", "This netplan file is not valid YAML as pasted.", fix)
        return
    renderers = [
        tree["renderer"]
        for tree in config.netplan.values()
        if tree and isinstance(tree.get("renderer"), str)
    ]
    rows = [
        {
            "name": _name(stanza),
            "addresses": [*map(str, stanza.addresses)],
            "mtu": stanza.mtu,
            "dhcp": stanza.dhcp,
        }
        for stanza in config.stanzas
    ]
    fabric = [stanza for stanza in config.stanzas if ports.on_fabric(_name(stanza))]
    reading.values = {"renderer": renderers[-1] if renderers else None, "interfaces": rows}
    _judge_ports_in_use(reading, config, fabric)
    for stanza in fabric:
        if stanza.dhcp or stanza.default_route:
            what = "DHCP" if stanza.dhcp else "a default route"
            summary = f"{_name(stanza)} is a 200G interface but has {what}."
            reading.add("warn", "address.static", summary, ports.ADDRESS_IT)
        elif not stanza.names:
            summary = f"The profile of {stanza.id} matches any interface."
            reading.add("warn", "netplan.match", summary, "Delete its `match: {}` line.")
    if not reading.results:
        reading.add("info", "netplan.fabric", "This file gives no 200G interface a static address.")


def _has_no_link_local(config: NetConfig, stanza: Stanza) -> bool:
    entry = (config.netplan[stanza.path] or {})["ethernets"][stanza.id]
    return isinstance(entry, dict) and entry.get("link-local") == []


def _judge_ports_in_use(reading: Reading, config: NetConfig, fabric: list[Stanza]) -> None:
    used = ports.ports_of(_name(stanza) for stanza in fabric if stanza.addresses)
    in_use = [stanza for stanza in fabric if ports.port_of(_name(stanza)) in used]
    addresses = {
        _name(stanza): stanza.addresses
        for stanza in sorted(in_use, key=lambda stanza: bool(stanza.addresses))
    }
    bare = [
        _name(stanza)
        for stanza in in_use
        if not (addresses[_name(stanza)] or stanza.dhcp or _has_no_link_local(config, stanza))
    ]
    ports.judge_addresses(
        reading, {name: addresses[name] for name in addresses if name not in bare}
    )
    for name in bare:
        summary = (
            f"{name} has no IPv4 address, nor `link-local: []`."
            " NCCL cannot use that half of the cable, and NetworkManager may give it a 169.254"
            " address, which renumbers its RDMA addresses (GID table)."
        )
        fix = (
            "Give it a static address in a subnet of its own, and `link-local: []`."
            " Patchbay's network plan does that."
        )
        reading.add("warn", "address.missing", summary, fix)
    sizes = {_name(stanza): stanza.mtu or DEFAULT_MTU for stanza in in_use if stanza.addresses}
    ports.judge_mtus(reading, sizes)


def _name(stanza: Stanza) -> str:
    return next(iter(stanza.names), stanza.id)


def _files(raw: str) -> list[str]:
    """Return each `network:` with what is indented under it.

    An excerpt may begin at `ethernets:`.
    """
    top = "network" if re.search(r"^[ \t]{0,80}network:$", raw, re.MULTILINE) else "ethernets"
    files = []
    for block in re.split(rf"^(?=[ \t]{{0,80}}{top}:$)", raw, flags=re.MULTILINE)[1:]:
        head, *rest = block.split("\n")
        depth = len(head) - len(head.lstrip())
        lines = [line for line in rest if line.strip() and not line.lstrip().startswith("#")]
        # This stops at the next tool's lines.
        ours = re.compile(rf"\s{{{depth + 1},}}+(?:[-\d\[\]{{}}\"']|[\w./*-]+(?::|,?$))")
        text = dedent("\n".join([head, *takewhile(ours.match, lines)]))
        files.append(text if top == "network" else "network:\n " + text.replace("\n", "\n "))
    return files
