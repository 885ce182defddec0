"""Parses nftables and iptables rules, to tell whether a node drops or forwards packets."""

import re

from cluster.nodes.facts.raw import Raw, Request

ROOT_REQUEST = Request(
    commands={"nft rules": ["nft", "list", "ruleset"], "iptables rules": ["iptables", "-S"]}
)

USER_CHAIN = "DOCKER-USER"  # Docker consults it before its own rules, and never empties it
FORWARD_UNIT = "/etc/systemd/system/patchbay-forward.service"
FORWARD_REQUEST = Request(
    files=(FORWARD_UNIT, FORWARD_UNIT.replace("/system/", "/system/multi-user.target.wants/")),
    commands={
        f"chain {chain}": ["iptables", "-w", "2", "-S", chain] for chain in ("FORWARD", USER_CHAIN)
    },
)


def inbound_filter(raw: Raw) -> str:
    """Return the name of what may drop incoming packets, if anything.

    Patchbay's own tables guard single ports, and do not count.
    """
    table = ""
    for block in re.split(r"(?m)^\s*(?=table |chain )", raw.stdout("nft rules") or ""):
        drops_input = "hook input" in block and re.search(r"\b(drop|reject)\b", block)
        if block.startswith("table "):
            table = block.partition("{")[0].strip()
        elif drops_input and "patchbay_" not in table:
            return "ufw" if "ufw-" in block else f"nftables {table}"
    rules = raw.stdout("iptables rules") or ""
    if re.search(r"^-(P INPUT|A INPUT .*-j) (DROP|REJECT)", rules, re.MULTILINE):
        return "ufw" if "ufw-" in rules else "iptables"
    return ""


def forward_unit_enabled(raw: Raw) -> bool:
    return all(path in raw.files for path in FORWARD_REQUEST.files)


def lacks_forward_rule(raw: Raw, inward: str, outward: str) -> bool:
    """Return whether Patchbay's forwarding rule is missing, or an earlier rule drops the packets.

    False if iptables could not be read.
    """
    rule = f"-A {USER_CHAIN} -i {inward} -o {outward} -j ACCEPT"
    target, _ = _verdict(raw, USER_CHAIN, inward, outward)
    passes = rule in _rules(raw, USER_CHAIN) and target == "ACCEPT"
    return raw.stdout("chain FORWARD") is not None and not passes


def transit_filter(raw: Raw, inward: str, outward: str) -> str:
    """Return the simple rule or policy that drops packets between two interfaces, if any."""
    target, rule = _verdict(raw, "FORWARD", inward, outward)
    if target in ("DROP", "REJECT"):
        return f"`{rule}`"
    policy = "-P FORWARD DROP"
    if target or policy not in _rules(raw, "FORWARD"):
        return ""
    rules = raw.stdout("chain FORWARD") or ""
    if USER_CHAIN in rules:
        return f"Docker's `{policy}`"
    return f"ufw's `{policy}`" if "ufw-" in rules else f"`{policy}`"


def _rules(raw: Raw, chain: str) -> list[str]:
    return (raw.stdout(f"chain {chain}") or "").splitlines()


def _verdict(raw: Raw, chain: str, inward: str, outward: str) -> tuple[str, str]:
    """Return the first verdict of a rule that tests nothing but interfaces, and that rule."""
    pattern = r"-A \S+(?: -i (\S+))?(?: -o (\S+))?(?: -m comment --comment .+?)? -j (\S+).*"
    for rule in _rules(raw, chain):
        parts = re.fullmatch(pattern, rule)
        if not (parts and _matches(parts[1], inward) and _matches(parts[2], outward)):
            continue
        target = parts[3]
        if target == "RETURN":
            break
        if target == USER_CHAIN and chain != USER_CHAIN:
            target, rule = _verdict(raw, USER_CHAIN, inward, outward)
        if target in ("ACCEPT", "DROP", "REJECT"):
            return target, rule
    return "", ""


def _matches(pattern: str | None, interface: str) -> bool:
    return (
        not pattern
        or pattern == interface
        or (pattern.endswith("+") and interface.startswith(pattern[:-1]))
    )
