"""Checks each link's drops and errors since the last validation, or else since boot."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cluster.network.wiring import End
from cluster.nodes.facts.network import sysfs
from cluster.nodes.facts.network.congestion import RESENDS
from cluster.results import Result
from cluster.text import counted, listed
from cluster.validation.checks.check import check, finding, if_any
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import GUIDE, OWN

FLAPS = 4  # a switch's reboot or a reseated cable takes fewer
DROPS_A_BOOT = 2  # the kernel counts the time before the first link, and setting the MTU bounces it
DROPS_A_CHANGE = 2
DAMAGED_FRAMES = 100
DAMAGE_COUNTERS = ("rx_crc_errors", "symbol_error", "port_rcv_errors", "rx_icrc_encapsulated")
RESENT_PACKETS, RESENT_ONE_IN = 100, 1000
RESEAT = "Push both ends in until they click, and reboot. If it goes on, replace the cable."


class Growth(NamedTuple):
    rise: int
    total: int
    from_boot: bool

    @property
    def since(self) -> str:
        return "since boot" if self.from_boot else "since the last validation"


def growth(
    evidence: Evidence, end: End, name: str, pick: Callable[[list[Growth]], Growth] = max
) -> Growth | None:
    """Return how far a port's counter has grown.

    Both halves repeat the port's count, so one is picked and they are never added.
    """
    counts = []
    for function in evidence.linked(end).values():
        now = sysfs.counter(evidence.facts[end.node].raw, function, name)
        if now is None:
            continue
        before = None
        if evidence.same_boot(end.node):
            before = sysfs.counter(evidence.previous[end.node].raw, function, name)
        if before is None or before > now:  # reloading the driver also resets it
            counts.append(Growth(now, now, True))
        else:
            counts.append(Growth(now - before, now, False))
    return pick(counts) if counts else None


@check(
    "link.flaps",
    "No link keeps dropping.",
    "Each drop breaks the RDMA connections of a running model, and may cost the port its address.",
    ("link.errors", "rdma.resent"),
    rule=(
        f"Warns at {FLAPS} drops that both halves and both ends count,"
        f" beyond {DROPS_A_BOOT} for a boot and {DROPS_A_CHANGE} for each apply or rollback."
        " Earlier drops stay as a note until a reboot."
    ),
    source=OWN,
)
def flaps(evidence: Evidence) -> Iterator[Result]:
    def unexplained(drops: Growth) -> int:
        return drops.rise - DROPS_A_BOOT * drops.from_boot - DROPS_A_CHANGE * evidence.own_changes

    for cable, ends in evidence.cables():
        # Reconfiguring takes down one half, and a reboot resets one end. A bad cable shows on all
        # of them.
        counts = [
            drops for end in ends if (drops := growth(evidence, end, "carrier_down_count", min))
        ]
        if not counts:
            yield finding(
                "unknown", ends, f"How often the link from {cable} has dropped could not be read."
            )
            continue
        least = min(counts, key=unexplained)
        total = max(drops.total for drops in counts)
        if unexplained(least) >= FLAPS and len(counts) == len(cable.ends):
            summary = (
                f"The link from {cable} is flapping:"
                f" it has dropped {least.rise} times {least.since}."
            )
            yield finding("warn", ends, summary, RESEAT)
        elif total >= FLAPS + DROPS_A_BOOT:
            summary = (
                f"The link from {cable} has dropped {total} times since boot, but is not flapping"
                " now. Applying a network plan, or rebooting the other node, also drops it."
            )
            yield finding("info", ends, summary)


@check(
    "link.errors",
    "No link damages frames.",
    "RDMA sends everything after a lost packet again, so a few errors cost much bandwidth.",
    ("bandwidth", "latency", "rdma.resent"),
    rule=(
        f"Warns when one of {', '.join(DAMAGE_COUNTERS)} grows by {DAMAGED_FRAMES}."
        " Corrected bits do not count."
    ),
    source=OWN,
)
def errors(evidence: Evidence) -> Iterator[Result]:
    unread = []
    for cable, ends in evidence.cables():
        read = [
            (grown, end, name)
            for end in ends
            for name in DAMAGE_COUNTERS
            if (grown := growth(evidence, end, name))
        ]
        if not read:
            unread += ends
            continue
        worst, end, name = max(read)
        if worst.rise:
            summary = (
                f"The link from {cable} had {counted(worst.rise, 'error')} {worst.since}"
                f" ({name} on {end.node})."
            )
            if worst.rise >= DAMAGED_FRAMES:
                yield finding("warn", [end, *ends], summary, RESEAT)
            else:
                yield finding("info", [end, *ends], summary)
    yield from if_any("skip", unread, "There are no error counters for {}.")


@check(
    "rdma.resent",
    "RDMA has not had to send packets again.",
    "Packets are being lost on the way. On a switch, senders that share a link cause some of this.",
    rule=(
        f"Warns when {' or '.join(RESENDS)} grows by {RESENT_PACKETS},"
        f" and by one in {RESENT_ONE_IN:,} packets sent."
    ),
    source=f"{GUIDE} (a healthy, unshared pair adds none); the threshold is {OWN}",
)
def resent(evidence: Evidence) -> Iterator[Result]:
    lost = {
        (end, name): _growth_without_load_tests(evidence, end, name)
        for end in evidence.ports
        for name in RESENDS
    }
    for segment in evidence.wiring.segments:
        grown = [
            (end, name, count)
            for (end, name), count in lost.items()
            if end in segment.ends and count and count.rise
        ]
        words = listed(
            f"{name} rose by {count.rise:,} on {end} {count.since}" for end, name, count in grown
        )
        ends = [end for end, _, _ in grown]
        summary = f"RDMA packets were lost and sent again: {words}."
        if any(
            _is_much(count, growth(evidence, end, "port_xmit_packets")) for end, _, count in grown
        ):
            fix = "Run a full validation, which shows whether a cable or a switch loses them."
            yield finding("warn", ends, summary, fix)
        elif grown:
            yield finding("info", ends, summary)
    unread = [end for end in evidence.ports if not any(lost[end, name] for name in RESENDS)]
    yield from if_any("skip", unread, "There are no RDMA counters for {}.")


def _growth_without_load_tests(evidence: Evidence, end: End, name: str) -> Growth | None:
    """Return the growth of a resend counter, less what this validation's load tests caused.

    The check on congestion judges those.
    """
    lost = growth(evidence, end, name)
    provoked = sum(
        flow.counters.get(name, 0)
        for load in evidence.loads
        for flow in load.flows
        if flow.source == end
    )
    return lost and lost._replace(rise=max(0, lost.rise - provoked))


def _is_much(lost: Growth, sent: Growth | None) -> bool:
    return lost.rise >= max(RESENT_PACKETS, sent.rise / RESENT_ONE_IN if sent else 0)
