"""Reads the counters of pauses, ECN marks and lost packets, from sysfs and `ethtool -S`."""

import re
from collections.abc import Collection
from typing import NamedTuple

from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.raw import Raw, Request


class Counter(NamedTuple):
    name: str
    title: str
    at_sender: bool
    # A pattern for its lines of `ethtool -S`; without one it is a file in hw_counters.
    statistic: str = ""


RESENT = "packet_seq_err"
TIMEOUTS = "local_ack_timeout_err"
SLOWED = "rp_cnp_handled"
PAUSED = "rx_pause"
# The card resent on its own timer, without a request from the receiver.
ADAPTIVE = "roce_adp_retrans"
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


def _ethtool_command(halves: Collection[Function]) -> dict[str, list[str]]:
    """Return the command for one half, since both report the same statistics for their port."""
    return {
        f"ethtool -S port {half.port}": ["ethtool", "-S", half.name] for half in list(halves)[:1]
    }


def request(halves: Collection[Function], with_port: bool = True) -> Request:
    files = tuple(
        _path(half, counter) for half in halves for counter in COUNTERS if not counter.statistic
    )
    return Request(files, commands=_ethtool_command(halves) if with_port else {})


def parse_counters(raw: Raw, halves: Collection[Function]) -> dict[str, int]:
    """Return one port's readable counters. Each half has its own RDMA queues, so those add up."""
    statistics = "".join(raw.stdout(name) or "" for name in _ethtool_command(halves))
    counts = {}
    for counter in COUNTERS:
        if counter.statistic:
            line = rf"(?m)^\s*{counter.statistic}: (\d{{1,20}})$"
            values = [int(digits) for digits in re.findall(line, statistics)]
        else:
            numbers = (raw.number(_path(half, counter)) for half in halves)
            values = [number for number in numbers if number is not None]
        if values:
            counts[counter.name] = sum(values)
    return counts


def rise(before: dict[str, int], after: dict[str, int], at_sender: bool) -> dict[str, int]:
    """Return how much each of the sender's, or the receiver's, counters has grown."""
    names = (counter.name for counter in COUNTERS if counter.at_sender == at_sender)
    return {
        name: max(0, after[name] - before[name])
        for name in names
        if name in before and name in after
    }


def resends(rises: dict[str, int]) -> int:
    """Return how often packets were sent again, of either kind."""
    return sum(rises.get(name, 0) for name in RESENDS)
