"""Writes the nftables rules that open a rank's own ports only to the model's other nodes.

Engines also listen on ports that they pick at random. So a container runs under a group id of its
own. No socket of that group may answer an outsider, except from the port of an open API.
"""

import hashlib
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from cluster.nodes.facts.raw import Raw, Request
from cluster.serving.launch import proxy

FOLDER = "/run/patchbay-fences"  # emptied by a reboot, as the rules and the ranks are
PATTERN = f"{FOLDER}/*.nft"
REQUEST = Request(files=(PATTERN,))
FIRST_GROUP = 60800  # in a range that neither Ubuntu nor systemd hands out
# Just before those of Docker and of the node's own firewall.
PRIORITIES = {"filter": -10, "nat": -110}
CHECK = ["nft", "--check", "--file", "-"]


@dataclass(frozen=True)
class RankFirewall:
    name: str  # the rank's
    peers: tuple[str, ...]  # their addresses
    ports: tuple[range, ...]
    group: int  # 0 for none
    public_port: int  # 0 for none
    # A port of the node, and the one that gets its connections.
    diversion: tuple[int, int] | None = None

    @property
    def rules(self) -> str:
        """Return rules that replace any earlier table of that name, in one transaction."""
        peers = _set(self.peers)
        table = f"table inet {table_of(self.name)}"
        chains = []
        if self.ports:
            ports = _set(
                f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in self.ports
            )
            refuse = f"tcp dport {ports} tcp flags & (syn | ack) == syn reject with tcp reset"
            chains += _chain("input", 'iifname "lo" accept', f"ip saddr {peers} accept", refuse)
        if self.group:
            public = [f"tcp sport {self.public_port} accept"] if self.public_port else []
            mute = f"meta skgid {self.group} tcp flags & (syn | ack) == syn | ack drop"
            chains += _chain(
                "output", 'oifname "lo" accept', f"ip daddr {peers} accept", *public, mute
            )
        if self.diversion:
            divert = "fib daddr type local tcp dport {} dnat to :{}".format(*self.diversion)
            chains += _chain("prerouting", divert, kind="nat")
            chains += _chain("output", f"ip saddr {proxy.OWN_SOURCE} accept", divert, kind="nat")
        return "\n".join([table, f"delete {table}", f"{table} {{", *chains, "}", ""])


def _set(items: Iterable[str]) -> str:
    return f"{{ {', '.join(items)} }}"


def _chain(hook: str, *rules: str, kind: str = "filter") -> list[str]:
    head = f"type {kind} hook {hook} priority {PRIORITIES[kind]}; policy accept;"
    return [f"  chain {kind}_{hook} {{", *(f"    {line}" for line in (head, *rules)), "  }"]


def table_of(name: str) -> str:
    plain = re.sub(r"\W", "_", name)[:60]
    return f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def path_of(name: str) -> str:
    return f"{FOLDER}/{name}.nft"


def free_group(raw: Raw) -> int:
    rules = " ".join(text for path, text in raw.files.items() if path.startswith(FOLDER))
    taken = set(map(int, re.findall(r"skgid (\d+)", rules)))
    return next(group for group in itertools.count(FIRST_GROUP) if group not in taken)
