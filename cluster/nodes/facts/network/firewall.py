"""`nft list ruleset` and `iptables -S`, as far as needed to tell which node filters what arrives or passes through."""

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
    """What may drop incoming packets, if anything. Patchbay's own tables guard single ports, and do not count."""
    table = ""
    for block in re.split(
        r"^\s*(?=table |chain )", raw.stdout("nft rules") or "", flags=re.MULTILINE
    ):
        if block.startswith("table "):
            table = block.partition("{")[0].strip()
        elif (
            "patchbay_" not in table
            and "hook input" in block
            and re.search(r"\b(drop|reject)\b", block)
        ):
            return "ufw" if "ufw-" in block else f"nftables {table}"
    rules = raw.stdout("iptables rules") or ""
    if re.search(r"^-(P INPUT|A INPUT .*-j) (DROP|REJECT)", rules, re.MULTILINE):
        return "ufw" if "ufw-" in rules else "iptables"
    return ""


def forward_unit_enabled(raw: Raw) -> bool:
    return all(path in raw.files for path in FORWARD_REQUEST.files)


def lacks_passage(raw: Raw, inward: str, outward: str) -> bool:
    """Whether iptables could be read, and Docker's chain for users lacks our rule for this, or drops it earlier."""
    rule = f"-A {USER_CHAIN} -i {inward} -o {outward} -j ACCEPT"
    passes = (
        rule in _rules(raw, USER_CHAIN) and _fate(raw, USER_CHAIN, inward, outward)[0] == "ACCEPT"
    )
    return raw.stdout("chain FORWARD") is not None and not passes


def transit_filter(raw: Raw, inward: str, outward: str) -> str:
    """What drops packets on their way from one interface to the other, as far as plain rules tell."""
    target, rule = _fate(raw, "FORWARD", inward, outward)
    if not target and (rule := "-P FORWARD DROP") in _rules(raw, "FORWARD"):
        target = "DROP"
    if target not in ("DROP", "REJECT"):
        return ""
    rules = raw.stdout("chain FORWARD") or ""
    owner = (
        ""
        if rule.startswith("-A")
        else "Docker's "
        if USER_CHAIN in rules
        else "ufw's "
        if "ufw-" in rules
        else ""
    )
    return f"{owner}`{rule}`"


def _rules(raw: Raw, chain: str) -> list[str]:
    return (raw.stdout(f"chain {chain}") or "").splitlines()


def _fate(raw: Raw, chain: str, inward: str, outward: str) -> tuple[str, str]:
    """The first verdict of a rule that asks about nothing but interfaces, and that rule."""
    for rule in _rules(raw, chain):
        plain = re.fullmatch(
            r"-A \S+(?: -i (\S+))?(?: -o (\S+))?(?: -m comment --comment .+?)? -j (\S+).*", rule
        )
        if not (plain and _names(plain[1], inward) and _names(plain[2], outward)):
            continue
        if plain[3] == "RETURN":
            break
        if plain[3] in ("ACCEPT", "DROP", "REJECT"):
            return plain[3], rule
        if (
            plain[3] == USER_CHAIN != chain
            and (found := _fate(raw, USER_CHAIN, inward, outward))[0]
        ):
            return found
    return "", ""


def _names(pattern: str | None, interface: str) -> bool:
    return (
        not pattern
        or pattern == interface
        or (pattern.endswith("+") and interface.startswith(pattern[:-1]))
    )
