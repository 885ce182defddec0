"""Lists what to set by hand on a switch that Patchbay does not log in to."""

from cluster.network.switches.crs812 import L2MTU
from cluster.network.switches.switching import Switching
from cluster.network.traffic_classes import CNP_DSCP, CNP_PRIORITY, DSCPS, PRIORITY
from cluster.text import listed


def checklist(switching: Switching, name: str) -> list[str]:
    used = switching.ports_of(name)
    ports = "every port of the 200G network" + (f" (on record: {listed(used)})" if used else "")
    joined = (
        "Keep"
        if any(name in (a.switch, b.switch) for a, b in switching.links)
        else "With two switches, keep"
    )
    return [
        (
            f"Set {ports} to 200G on four lanes (200GBASE-CR4). Split a 400G QSFP port into two"
            " breakout ports, and turn auto-negotiation off if they get no link."
        ),
        "Use Reed-Solomon error correction (RS-FEC) on those ports.",
        (
            f"Allow frames of {L2MTU} bytes on them."
            " The port's own limit counts, not that of the bridge or VLAN."
        ),
        (
            "Put them in one untagged VLAN that the switch's chip forwards,"
            " with no bond or link aggregation."
        ),
        (
            f"{joined} spanning tree from blocking the link between the switches:"
            " give only one a LAN uplink, or raise the path cost of the other's."
        ),
        "Take any rate limit or queue shaper off those ports.",
        (
            "Optional: trust DSCP,"
            f" map DSCP {listed(DSCPS)} to traffic class {PRIORITY} with PFC and ECN,"
            f" and DSCP {CNP_DSCP} to class {CNP_PRIORITY} with strict priority."
            " Turn the same on for the nodes."
        ),
        ("Run a full validation, whose measurements show which setting is probably still wrong."),
    ]
