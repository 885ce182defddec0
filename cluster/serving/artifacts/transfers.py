"""Who copies from whom, and by which cables."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from cluster.network.wiring import Wiring
from cluster.nodes.facts.node import NodeFacts

PYTHON = ["python3", "-I", "-c", "import sys;exec(eval(sys.stdin.buffer.readline()))"]
SSH_OPTIONS = (
    *("BatchMode=yes", "StrictHostKeyChecking=yes", "ConnectTimeout=10", "ServerAliveInterval=10"),
    *(
        "ProxyCommand=none",
        "ControlPath=none",
    ),  # the user's own settings might lead over another network
    *("Compression=no", "Ciphers=^aes128-gcm@openssh.com"),
)


class Hop(NamedTuple):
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
    """One each way between any two nodes that share a cable or a switch, and a subnet on it."""
    found: dict[tuple[str, str], Hop] = {}
    for segment in wiring.segments:
        addresses = {
            node: [
                address
                for (port, _), function in sorted(one.functions.items())
                if port == end.port and function.interface.carrier
                for address in function.interface.routable
            ]
            for node, one in facts.items()
            if (end := segment.end_on(node))
        }
        for a, b in combinations(addresses, 2):
            for x, y in product(addresses[a], addresses[b]):
                if x.network == y.network and x != y:
                    found.setdefault(
                        (a, b), Hop(a, b, str(x.ip), str(y.ip), facts[b].raw.login["user"])
                    )
                    found.setdefault(
                        (b, a), Hop(b, a, str(y.ip), str(x.ip), facts[a].raw.login["user"])
                    )
    return list(found.values())


def _ways(links: Sequence[Hop], node: str, holders: Collection[str]) -> Iterator[Way]:
    """The shortest to each holder."""
    seen, queue = {node}, list[Way]([()])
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
    """The copies that can run now. A node waits for one on its way that needs the files too; others only pass on."""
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
    unit, name = next(
        ((u, n) for u, n in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")) if size >= u), (1e3, "kB")
    )
    return f"{size / unit:.1f} {name}"


def progress(moved: int, kept: int, total: int, seconds: float) -> str:
    """What was there already counts as done, but not towards the speed."""
    done = f"{amount(moved + kept)} of {amount(total)}"
    if not moved:
        return done
    left = max(0, total - moved - kept) * seconds / moved
    return (
        f"{done} at {amount(moved / seconds)}/s,"
        f" {f'{left / 60:.0f} min' if left > 90 else f'{left:.0f} s'} left"
    )
