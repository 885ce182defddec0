"""Plans copies between nodes over the 200G network, and formats their progress."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from cluster.network.wiring import Wiring
from cluster.nodes.facts.node import NodeFacts

PYTHON = ["python3", "-I", "-c", "import sys;exec(eval(sys.stdin.buffer.readline()))"]
SSH_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=10",
    # The user's own settings for these two might lead over another network.
    "ProxyCommand=none",
    "ControlPath=none",
    "Compression=no",
    "Ciphers=^aes128-gcm@openssh.com",
)


class Hop(NamedTuple):
    """An SSH connection from one node to a neighbour."""

    start: str
    end: str
    own: str  # fabric addresses
    far: str
    user: str  # at the end

    def ssh(self, argv: Sequence[str]) -> list[str]:
        options = [word for option in SSH_OPTIONS for word in ("-o", option)]
        return ["ssh", "-T", *options, "-b", self.own, "-l", self.user, self.far, shlex.join(argv)]


Way = tuple[Hop, ...]  # from a receiver to its source


def hops(wiring: Wiring, facts: Mapping[str, NodeFacts]) -> list[Hop]:
    """Return one hop each way between any two nodes that share a cable or switch, and a subnet."""
    by_ends: dict[tuple[str, str], Hop] = {}
    for segment in wiring.segments:
        addresses = {
            node: [
                address
                for (port, _), function in sorted(facts[node].functions.items())
                if port == end.port and function.interface.carrier
                for address in function.interface.routable
            ]
            for node in facts
            if (end := segment.end_on(node))
        }
        for first, second in combinations(addresses, 2):
            for near, far in product(addresses[first], addresses[second]):
                if near.network == far.network and near != far:
                    users = [facts[node].raw.login["user"] for node in (first, second)]
                    there = Hop(first, second, str(near.ip), str(far.ip), users[1])
                    back = Hop(second, first, there.far, there.own, users[0])
                    by_ends.setdefault((first, second), there)
                    by_ends.setdefault((second, first), back)
    return list(by_ends.values())


def _ways(links: Sequence[Hop], node: str, holders: Collection[str]) -> Iterator[Way]:
    """Yield the shortest way from the node to each holder."""
    seen = {node}
    queue = list[Way]([()])
    for way in queue:
        for hop in links:
            if hop.start == (way[-1].end if way else node) and hop.end not in seen:
                seen.add(hop.end)
                queue.append((*way, hop))
                if hop.end in holders:
                    yield queue[-1]


def next_wave(
    links: Sequence[Hop], holders: Collection[str], lacking: Collection[str]
) -> dict[str, Way]:
    """Return the copies that can run now, by receiver.

    A node waits for one on its way that needs the files too. Other nodes only pass them on.
    """
    wave: dict[str, Way] = {}
    for node in lacking:
        busy = [way[-1].end for way in wave.values()]
        way = min(
            _ways(links, node, holders),
            key=lambda way: (len(way), busy.count(way[-1].end)),
            default=None,
        )
        if way and not any(hop.end in lacking for hop in way):
            wave[node] = way
    return wave


def command(way: Way) -> list[str]:
    argv = PYTHON
    for hop in reversed(way):
        argv = hop.ssh(argv)
    return argv


def amount(size: float) -> str:
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")):
        if size >= unit:
            return f"{size / unit:.1f} {name}"
    return f"{size / 1e3:.1f} kB"


def progress(moved: int, kept: int, total: int, seconds: float) -> str:
    """Describe a transfer. What was there already counts as done, but not towards the speed."""
    done = f"{amount(moved + kept)} of {amount(total)}"
    if not moved:
        return done
    left = max(0, total - moved - kept) * seconds / moved
    time_left = f"{left / 60:.0f} min" if left > 90 else f"{left:.0f} s"
    return f"{done} at {amount(moved / seconds)}/s, {time_left} left"
