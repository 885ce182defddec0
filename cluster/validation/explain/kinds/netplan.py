"""Explains a netplan file."""

import re
from itertools import takewhile
from textwrap import dedent

from cluster.nodes.facts.network.netconfig import NetConfig, Stanza
from cluster.results import Result
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, every, finding, kind
from cluster.validation.explain.paste import Section

PATH = "/etc/netplan/pasted.yaml"
DEFAULT_MTU = 1500
# Beyond these, a YAML parser can be made to run out of stack or time.
MAX_CHARACTERS, MAX_COLLECTIONS, MAX_ALIASES, MAX_FILES = 20_000, 300, 8, 16


@kind("netplan", "netplan file", r"^(?:network|ethernets):$")
def netplan(section: Section) -> Reading | None:
    texts = _files(section.raw)
    whole = "".join(texts)
    too_much = len(whole) > MAX_CHARACTERS or len(every(r"[\[{]|[-?] ", whole)) > MAX_COLLECTIONS
    if too_much or len(every(r"\*[\w-]", whole)) > MAX_ALIASES or len(texts) > MAX_FILES:
        summary = "This netplan text is too long or too deeply nested to read."
        return Reading(
            {}, [finding("unknown", "netplan.size", summary, "Paste one file at a time.")]
        )
    if not re.search(r"\b(?:ethernets|renderer|wifis|bonds):", whole):
        return None
    config = NetConfig({f"{PATH}{index:02}": text for index, text in enumerate(texts)})
    if config.unreadable:
        fix = "Indent with spaces, not tabs, and check it with `sudo netplan generate`."
        return Reading(
            {},
            [
                finding(
                    "fail", "netplan.syntax", "This netplan file is not valid YAML as pasted.", fix
                )
            ],
        )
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
    used = ports.ports_up({_name(stanza): True for stanza in fabric if stanza.addresses})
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
    results = [
        *ports.judge_addresses({name: own for name, own in addresses.items() if name not in bare}),
        *map(_bare_half, bare),
        *ports.judge_mtus(
            {_name(stanza): stanza.mtu or DEFAULT_MTU for stanza in in_use if stanza.addresses}
        ),
    ]
    for stanza in fabric:
        if stanza.dhcp or stanza.default_route:
            summary = (
                f"{_name(stanza)} is a 200G interface but has"
                f" {'DHCP' if stanza.dhcp else 'a default route'}."
            )
            results.append(finding("warn", "address.static", summary, ports.ADDRESS_IT))
        elif not stanza.names:
            summary = f"The profile of {stanza.id} matches any interface."
            results.append(
                finding("warn", "netplan.match", summary, "Delete its `match: {}` line.")
            )
    if not results:
        results.append(
            finding("info", "netplan.fabric", "This file gives no 200G interface a static address.")
        )
    return Reading({"renderer": renderers[-1] if renderers else None, "interfaces": rows}, results)


def _has_no_link_local(config: NetConfig, stanza: Stanza) -> bool:
    entry = (config.netplan[stanza.path] or {})["ethernets"][stanza.id]
    return isinstance(entry, dict) and entry.get("link-local") == []


def _bare_half(name: str) -> Result:
    summary = (
        f"{name} has no IPv4 address, nor `link-local: []`."
        " NCCL cannot use that half of the cable, and NetworkManager may give it a 169.254"
        " address, which renumbers its RDMA addresses (GID table)."
    )
    fix = (
        "Give it a static address in a subnet of its own, and `link-local: []`."
        " Patchbay's network plan does that."
    )
    return finding("warn", "address.missing", summary, fix)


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
