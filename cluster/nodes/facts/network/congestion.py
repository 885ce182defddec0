"""The counters that tell of pauses, ECN marks and lost packets: RDMA's in sysfs, the port's in `ethtool -S`."""

import re
from collections.abc import Collection
from typing import NamedTuple

from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.raw import Raw, Request


class Counter(NamedTuple):
    name: str
    title: str
    at_sender: bool
    statistic: str = (
        ""  # a pattern for its lines of `ethtool -S`; without one it is a file in hw_counters
    )


RESENT, TIMEOUTS, SLOWED, PAUSED = (
    "packet_seq_err",
    "local_ack_timeout_err",
    "rp_cnp_handled",
    "rx_pause",
)
ADAPTIVE = (  # the card sent again on its own timer, with no word from the receiver
    "roce_adp_retrans"
)
RESENDS = (RESENT, ADAPTIVE)
COUNTERS = (
    Counter(PAUSED, "Pauses received", True, r"rx_(?:prio\d|global)_pause"),
    Counter("tx_pause", "Pauses sent", False, r"tx_(?:prio\d|global)_pause"),
    Counter("np_ecn_marked_roce_packets", "ECN marks", False),
    Counter("np_cnp_sent", "Slow-down requests sent", False),
    Counter(SLOWED, "Slow-down requests obeyed", True),
    Counter(RESENT, "Resends", True),
    Counter(ADAPTIVE, "Adaptive resends", True),
    Counter("out_of_sequence", "Out of order", False),
    Counter(TIMEOUTS, "Timeouts", True),
    Counter("rx_discards_phy", "Discards", False, "rx_discards_phy"),
)


def _path(function: Function, counter: Counter) -> str:
    return f"/sys/class/infiniband/{function.rdma}/ports/1/hw_counters/{counter.name}"


def _report(halves: Collection[Function]) -> dict[str, list[str]]:
    """The halves repeat the port's statistics, so one is asked."""
    return {
        f"ethtool -S port {half.port}": ["ethtool", "-S", half.name] for half in list(halves)[:1]
    }


def request(halves: Collection[Function], with_port: bool = True) -> Request:
    files = tuple(
        _path(half, counter) for half in halves for counter in COUNTERS if not counter.statistic
    )
    return Request(files, commands=_report(halves) if with_port else {})


def parse_counters(raw: Raw, halves: Collection[Function]) -> dict[str, int]:
    """One port's, less those that could not be read. Each half has RDMA queues of its own, so those counts add up."""
    statistics = "".join(raw.stdout(name) or "" for name in _report(halves))
    counts = {}
    for counter in COUNTERS:
        if counter.statistic:
            found = [
                int(n)
                for n in re.findall(
                    rf"^\s*{counter.statistic}: (\d{{1,20}})$", statistics, re.MULTILINE
                )
            ]
        else:
            found = [
                number
                for half in halves
                if (number := raw.number(_path(half, counter))) is not None
            ]
        if found:
            counts[counter.name] = sum(found)
    return counts


def rise(before: dict[str, int], after: dict[str, int], at_sender: bool) -> dict[str, int]:
    names = (counter.name for counter in COUNTERS if counter.at_sender == at_sender)
    return {
        name: max(0, after[name] - before[name])
        for name in names
        if name in before and name in after
    }


def resends(rises: dict[str, int]) -> int:
    """Return how often packets were sent again, of either kind."""
    return sum(rises.get(name, 0) for name in RESENDS)
