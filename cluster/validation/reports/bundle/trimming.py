"""Removes from a bundle the text that no check reads and that may be personal."""

import re
from dataclasses import replace

import yaml

from cluster.nodes.facts.network import netconfig
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import Raw
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host.resources import OUT_OF_MEMORY, SHUTDOWN

LEFT_OUT = "(left out)"
_WIRED = ("version", "renderer", "ethernets", "bonds", "bridges", "vlans", "vrfs")
_PERSONAL = ("auth", "nameservers", "dhcp4-overrides", "dhcp6-overrides")
_PASSED_THROUGH = ("connection.interface-name", "connection.autoconnect")
_PROFILE_LINE = re.compile(
    r"\[[\w.-]+\]|(id|type|nm-generated|autoconnect[\w-]*|interface-name|mac-address|mtu"
    r"|method|gateway|never-default|(address(es)?|routes?)\d*) *=.*"
)
_GROUPS = ("adm", "admin", "docker", "root", "sudo", "users", "video", "wheel")


def trimmed(evidence: Evidence) -> Evidence:
    return replace(evidence, facts=_facts(evidence.facts), previous=_facts(evidence.previous))


def _facts(facts: Facts) -> Facts:
    return {name: NodeFacts(name, _report(node.raw)) for name, node in facts.items()}


def _report(raw: Raw) -> Raw:
    files = {
        path: kept for path, text in raw.files.items() if (kept := _file(path, text)) is not None
    }
    commands = {
        name: output._replace(out=_printed(name, output.out))
        for name, output in raw.commands.items()
    }
    return replace(raw, files=files, commands=commands)


def _file(path: str, text: str) -> str | None:
    if path.startswith(netconfig.PROFILE_FOLDERS):  # a Wi-Fi profile's very name is its network's
        wired = re.search(r"^type *= *(802-3-)?ethernet\s*$", text, re.MULTILINE)
        return "\n".join(filter(_PROFILE_LINE.fullmatch, text.splitlines())) if wired else None
    tree = netconfig.network_tree(text) if path.startswith(netconfig.NETPLAN_FOLDERS) else None
    if tree is not None:
        wired_part = {key: _impersonal(value) for key, value in tree.items() if key in _WIRED}
        return yaml.safe_dump({"network": wired_part}, sort_keys=False)
    if "/.ssh/" in path:
        lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
        return "".join(
            " ".join(re.findall(r"(?<!\S)(?:AAAA\S+|patchbay-\S+)", line)) + "\n" for line in lines
        )
    return re.sub(r"(?m)^[ \t]*#.*\n?", "", text) if "/logind.conf" in path else text


def _impersonal(value: object, key: str = "") -> object:
    if not isinstance(value, dict):
        return value
    kept = (
        name
        for name in value
        if (name in _PASSED_THROUGH if key == "passthrough" else name not in _PERSONAL)
    )
    return {name: _impersonal(value[name], name) for name in kept}


def _printed(command: str, text: str) -> str:
    if command == "last boot":  # which lines come last matters, so each keeps its place
        marks = (
            [match[0] for pattern in (OUT_OF_MEMORY, SHUTDOWN) if (match := pattern.search(line))]
            for line in text.strip().splitlines()
        )
        return "\n".join(" ".join(words) or LEFT_OUT for words in marks)
    if command == "groups":
        return " ".join(group if group in _GROUPS else "other" for group in text.split())
    if command.startswith("chain ") or command.endswith(" rules"):
        return re.sub(
            r"""(--comment|(?<= )comment(?= "))\s+("[^"\n]*"|\S+)""", rf'\1 "{LEFT_OUT}"', text
        )
    return text
