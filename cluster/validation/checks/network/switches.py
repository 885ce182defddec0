"""Is each switch set up for the fabric? Only for those that Patchbay logs in to."""

from collections.abc import Iterator
from dataclasses import replace

from cluster.network.plan import JUMBO_MTU
from cluster.network.switches import crs812, vlans
from cluster.network.switches.misconfigurations import TRAPS
from cluster.network.switches.survey import Survey, survey_of
from cluster.results import Result
from cluster.validation.checks.check import TRAFFIC, Check, check
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import GUIDE, OWN, OWNERS

SLOWNESS = ("bandwidth", "latency", "inferred", "congestion", "rdma.resent")
SILENCE = ("cables", *TRAFFIC, *SLOWNESS)


def _survey(evidence: Evidence) -> Survey:
    mtu = evidence.plan.mtu if evidence.plan else JUMBO_MTU
    return survey_of(
        evidence.switching, evidence.switch_facts, evidence.wiring, evidence.facts, mtu
    )


def _has_ports(evidence: Evidence) -> bool:
    survey = _survey(evidence)
    return any(survey.fabric_ports(facts) for facts in survey.read)


def _has_trunk(evidence: Evidence) -> bool:
    survey = _survey(evidence)
    return any(survey.port(socket) for trunk in survey.switching.links for socket in trunk)


def _has_vlan(evidence: Evidence) -> bool:
    return vlans.fabric_vlan(_survey(evidence)) is not None


def _trap(
    name: str, passes: str, why: str, explains: tuple[str, ...], rule: str, source: str = GUIDE
) -> Check:
    def judge(evidence: Evidence) -> Iterator[Result]:
        return (fault.result(name) for fault in TRAPS[name](_survey(evidence)))

    applies = {"switch.trunk": _has_trunk, "switch.rstp": _has_trunk, "switch.vlan": _has_vlan}.get(
        name, _has_ports
    )
    return Check(
        name,
        passes,
        why,
        explains,
        applies,
        judge,
        rule,
        source,
        name in ("switch.rstp", "switch.shaper"),
    )


@check(
    "switch.read",
    "Every switch with a login could be read.",
    "Its settings are unknown, so its faults can only be inferred from the nodes.",
    applies=lambda evidence: bool(evidence.switch_facts),
    rule=(
        "Unknown when a switch does not answer, refuses the login, or shows a certificate that"
        " nobody has accepted."
    ),
    source=OWN,
)
def read(evidence: Evidence) -> Iterator[Result]:
    for name, facts in evidence.switch_facts.items():
        if facts.trouble:
            nodes = tuple(dict.fromkeys(end.node for end in evidence.switching.ends_on(name)))
            yield replace(facts.trouble, check="", status="unknown", nodes=nodes, subject=name)


link = _trap(
    "switch.link",
    "No node waits for a link that a switch's port fails to negotiate.",
    "A 400G cage tries to make one link of a breakout's two legs, and never falls back.",
    ("link", "address", "route", "mtu", "gid", *SILENCE),
    "Fails for a port that has a cable and no link, and is not forced to 200G, while a node has a"
    " cable and no link. A breakout's leg that claims a link and hears nobody counts as having"
    " none.",
)
trunk = _trap(
    "switch.trunk",
    "The link between the switches is up.",
    "Without it, traffic between the switches stops, or crawls over the LAN.",
    SILENCE,
    "Fails when either end reports no link.",
)
speed = _trap(
    "switch.speed",
    "Every switch port of the fabric runs at 200G.",
    "The slowest link sets the pace of every collective.",
    ("link.speed", "link.fec", *SLOWNESS),
    "Fails below 200Gbps, whether negotiated or forced.",
)
fec = _trap(
    "switch.fec",
    "Every switch port of the fabric corrects errors with RS FEC.",
    "At 200G a copper cable flips millions of bits, and only Reed-Solomon correction mends them.",
    ("link.fec", "link.errors", "link.flaps"),
    f"Warns when a 200G link reports another mode than {crs812.FEC}.",
)
l2mtu = _trap(
    "switch.l2mtu",
    "Every switch port of the fabric lets the nodes' frames through.",
    "Small packets pass and connections open, and then RDMA moves nothing.",
    ("ping.jumbo", *SLOWNESS),
    f"Fails when a port's l2mtu is below the planned MTU, or {JUMBO_MTU} with no plan.",
)
bridge = _trap(
    "switch.bridge",
    "Every switch port of the fabric is in a bridge.",
    "The link is up, and no frame gets any further.",
    SILENCE,
    "Fails for a port that is in no bridge, or is disabled there.",
    OWN,
)
offload = _trap(
    "switch.offload",
    "The switch's chip forwards for every port of the fabric.",
    "The chip offloads one bridge only. The CPU forwards the rest, at under 5 Gb/s, while every"
    " ping passes.",
    SILENCE,
    "Fails for a port in a second bridge, with hw=no, or without the H flag.",
)
vlan = _trap(
    "switch.vlan",
    "No switch port of the fabric is left on the LAN.",
    "The other ports are kept apart from the LAN, so its node cannot reach them.",
    SILENCE,
    "Once Patchbay keeps the fabric in a VLAN, or must, fails for a port of the LAN's bridge that"
    " is outside it.",
    OWN,
)
rstp = _trap(
    "switch.rstp",
    "RSTP lets the link between the switches forward.",
    "Two LAN uplinks make a loop, which RSTP breaks at the fast link. The detour gives under 5"
    " Gb/s.",
    ("ping.jumbo", *SLOWNESS),
    "Fails when an end's role is alternate or backup. Warns beforehand, if the link is still down.",
)
shaper = _trap(
    "switch.shaper",
    "No queue shaper holds the fabric back.",
    "Some versions of RouterOS accept at most 100G for a queue, which halves a 200G link.",
    SLOWNESS,
    "Fails when the queue that unmarked RoCE takes (1, or 3 with PFC) is capped below 200G; warns"
    " for the other.",
    OWNERS,
)
