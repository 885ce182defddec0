"""Checks that each link is up on both of its port's interfaces, and runs at full speed."""

from collections.abc import Iterator

from cluster.network.wiring import End
from cluster.nodes.facts.network import ethtool
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import TRAFFIC, check, finding, if_any
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import GUIDE, NVIDIA, OWNERS

FULL_SPEED_MBPS = 200_000


@check(
    "link.halves",
    "Both halves of every cabled port are up, with an active RDMA device.",
    "Each port appears as two interfaces, half A and half B."
    " One alone carries only about 110 Gb/s, and models need the RDMA device of each.",
    ("address", "route", "mtu", "gid", *TRAFFIC),
    rule="Fails when one half has no carrier, or its RDMA device is absent or not ACTIVE.",
    source=GUIDE,
)
def halves_up(evidence: Evidence) -> Iterator[Result]:
    for end in evidence.ports:
        for half in end.halves:
            function = evidence.function(half)
            if not function:
                continue
            if not function.interface.carrier:
                summary = (
                    f"{half} ({function.name}) is down while the other half of the port is up."
                )
                fix = f"Apply the network plan again, or reboot {end.node}."
                yield finding("fail", [end], summary, fix, "apply")
            elif function.rdma_active is None:
                yield finding(
                    "unknown", [end], f"The state of {function.rdma}, on {half}, could not be read."
                )
            elif not function.rdma_active:
                state = (
                    f"{function.rdma} is not active" if function.rdma else "it has no RDMA device"
                )
                fix = f"On {end.node}, run `sudo modprobe mlx5_ib`, or reboot it."
                yield finding("fail", [end], f"{half} has a link, but {state}.", fix, "reboot")


@check(
    "link.speed",
    "Every link runs at 200G.",
    "A model that spans several nodes runs only as fast as the slowest link.",
    ("bandwidth", "link.fec"),
    rule="Fails below 200,000 Mb/s. The number of lanes does not matter.",
    source=f"{NVIDIA}; {GUIDE}",
)
def speed(evidence: Evidence) -> Iterator[Result]:
    for cable, _ in evidence.cables():
        speeds = {
            half: function.speed_mbps for half, function in evidence.linked(*cable.ends).items()
        }
        slowest = min(filter(None, speeds.values()), default=FULL_SPEED_MBPS)
        unread = [half for half, speed in speeds.items() if speed is None]
        if slowest < FULL_SPEED_MBPS:
            fix = (
                "Reseat the cable and reboot."
                " If it stays slow, use a 200G cable such as Amphenol NJAAKK-N911."
            )
            if cable.switch:
                fix = (
                    "On the switch,"
                    " turn auto-negotiation off for that port and force 200G (200G-baseCR4)."
                )
            summary = (
                f"The link from {cable} runs at a speed of {slowest / 1000:g}G instead of 200G."
            )
            yield finding("fail", cable.ends, summary, fix)
        elif unread:
            yield finding(
                "unknown", cable.ends, f"The speed of {listed(unread)} could not be read."
            )


def _report(evidence: Evidence, end: End, option: str) -> str:
    return evidence.facts[end.node].raw.stdout(ethtool.report_name(end.port, option)) or ""


@check(
    "link.fec",
    "Every link has the error correction that 200G needs (RS FEC).",
    "At 200G a copper cable flips millions of bits,"
    " and only Reed-Solomon (RS) error correction repairs them.",
    ("link.flaps", "link.errors"),
    rule=(
        "Warns when a port is forced to another mode, or a cable's ends differ."
        " Auto with none active is a note."
    ),
    source=f"{OWNERS}: forcing RS on such a link did not change its bandwidth",
)
def fec(evidence: Evidence) -> Iterator[Result]:
    modes = {end: ethtool.parse_fec(_report(evidence, end, "--show-fec")) for end in evidence.ports}
    for _, ends in evidence.cables():
        known = {end: mode for end in ends if (mode := modes[end])}
        words = listed(
            f"{end} has {mode.active} (set to {mode.configured})" for end, mode in known.items()
        )
        forced = [
            end
            for end, mode in known.items()
            if not {"auto", "rs"} & set(mode.configured.lower().split())
        ]
        other = [end for end, mode in known.items() if "RS" not in mode.active.split()]
        odd = [end for end in other if end in forced] or (other if len(other) < len(known) else [])
        if odd:
            interface = next(iter(evidence.linked(odd[0]).values())).name
            fix = f"On {odd[0].node}, run `sudo ethtool --set-fec {interface} encoding rs`."
            yield finding(
                "warn", [*odd, *ends], f"A link lacks RS error correction (FEC): {words}.", fix
            )
        elif other:
            yield finding(
                "info",
                ends,
                f"No RS error correction (FEC) is reported: {words}."
                " Healthy links have shown this too.",
            )
    unread = [end for end, mode in modes.items() if not mode]
    yield from if_any(
        "skip", unread, "ethtool does not give the error correction (FEC) mode of {}."
    )


@check(
    "link.cable",
    "Every cable is a part that is known to work.",
    "Another part may work as well: the measured bandwidth decides.",
    rule=(
        "A note unless it is one of"
        f" {', '.join((*ethtool.APPROVED_CABLES, *ethtool.REPORTED_CABLES))}."
    ),
    source=f"NVIDIA's user guide for the first three; {OWNERS}",
)
def cable_part(evidence: Evidence) -> Iterator[Result]:
    unread = []
    for cable, ends in evidence.cables():
        modules = (ethtool.parse_module(_report(evidence, end, "-m")) for end in ends)
        module = next((module for module in modules if module.part), None)
        if not module:
            unread += ends
        elif not module.is_known:
            summary = (
                f"The cable from {cable} is {module.vendor} {module.part},"
                " which is not on NVIDIA's list."
            )
            yield finding("info", ends, summary, "Measure it with a full validation.")
    yield from if_any("skip", unread, "The label of the cable in {} could not be read.")
