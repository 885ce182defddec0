"""Checks the settings of each switch that Patchbay logs in to."""

from collections.abc import Iterator
from dataclasses import replace

from cluster.network.plan import JUMBO_MTU
from cluster.network.switches import crs812, vlans
from cluster.network.switches.misconfigurations import CHECKS
from cluster.network.switches.survey import Survey, survey_of
from cluster.network.wiring import nodes_of
from cluster.results import Result
from cluster.validation.checks.check import TRAFFIC, Applies, Check, check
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


def _setting(
    name: str,
    passes: str,
    why: str,
    explains: tuple[str, ...],
    rule: str,
    source: str = GUIDE,
    applies: Applies = _has_ports,
    warns_ahead: bool = False,
) -> Check:
    """Return the check that reports the switches' misconfigurations of this name."""

    def judge(evidence: Evidence) -> Iterator[Result]:
        return (fault.result(name) for fault in CHECKS[name](_survey(evidence)))

    return Check(name, passes, why, explains, applies, judge, rule, source, warns_ahead)


@check(
    "switch.read",
    "Every switch with a login could be read.",
    "Its settings are unknown, so its faults can only be inferred from the nodes.",
    applies=lambda evidence: bool(evidence.switch_facts),
    rule=(
        "Unknown when a switch does not answer, refuses the login,"
        " or shows a certificate that nobody has accepted."
    ),
    source=OWN,
)
def read(evidence: Evidence) -> Iterator[Result]:
    for name, facts in evidence.switch_facts.items():
        if facts.trouble:
            nodes = nodes_of(evidence.switching.ends_on(name))
            yield replace(facts.trouble, check="", status="unknown", nodes=nodes, subject=name)


link = _setting(
    "switch.link",
    "No node lacks a link because of the speed setting of its switch port.",
    "Unless its breakout ports are forced to 200G,"
    " a 400G QSFP port tries to make one link of both, and gets none.",
    ("link", "address", "route", "mtu", "gid", *SILENCE),
    "Fails for a port that has a cable and no link, and is not forced to 200G,"
    " while a node has a cable and no link."
    " A breakout port that claims a link and receives nothing counts as having none.",
)
trunk = _setting(
    "switch.trunk",
    "The link between the switches is up.",
    "Without it, traffic between the switches stops, or takes the slow way over the LAN.",
    SILENCE,
    "Fails when either end reports no link.",
    applies=_has_trunk,
)
speed = _setting(
    "switch.speed",
    "Every switch port of the 200G network runs at 200G.",
    "A model that spans several nodes runs only as fast as the slowest link.",
    ("link.speed", "link.fec", *SLOWNESS),
    "Fails below 200Gbps, whether negotiated or forced.",
)
fec = _setting(
    "switch.fec",
    "Every switch port of the 200G network has the error correction that 200G needs (RS FEC).",
    "At 200G a copper cable flips millions of bits,"
    " and only Reed-Solomon (RS) error correction repairs them.",
    ("link.fec", "link.errors", "link.flaps"),
    f"Warns when a 200G link reports another mode than {crs812.FEC},"
    " which is RouterOS's name for RS error correction.",
)
l2mtu = _setting(
    "switch.l2mtu",
    "Every switch port of the 200G network lets the nodes' frames through.",
    "Small packets pass and connections open, and then RDMA moves nothing.",
    ("ping.jumbo", *SLOWNESS),
    "Fails when the largest frame that a port lets through (its l2mtu) is below the planned MTU,"
    f" or {JUMBO_MTU} with no plan.",
)
bridge = _setting(
    "switch.bridge",
    "Every switch port of the 200G network is in a bridge,"
    " the group of ports that the switch forwards between.",
    "Outside a bridge the link is up, but no frame gets any further.",
    SILENCE,
    "Fails for a port that is in no bridge, or is disabled there.",
    OWN,
)
offload = _setting(
    "switch.offload",
    "The switch's chip forwards for every port of the 200G network.",
    "The switch's chip forwards for one bridge only."
    " The CPU forwards the rest, at under 5 Gb/s, while every ping passes.",
    SILENCE,
    "Fails for a port in a second bridge, with hw=no, or without the H flag.",
)
vlan = _setting(
    "switch.vlan",
    "No switch port of the 200G network is left on the LAN.",
    "The other ports are kept apart from the LAN, so its node cannot reach them.",
    SILENCE,
    "Once Patchbay keeps the 200G network in a VLAN, or must,"
    " fails for a port of the LAN's bridge that is outside it.",
    OWN,
    applies=_has_vlan,
)
rstp = _setting(
    "switch.rstp",
    "The switches' loop protection (RSTP) leaves the link between them open.",
    "Two LAN uplinks make a loop, which RSTP breaks at the fast link."
    " The detour gives under 5 Gb/s.",
    ("ping.jumbo", *SLOWNESS),
    "Fails when an end's role is alternate or backup. Warns beforehand, if the link is still down.",
    applies=_has_trunk,
    warns_ahead=True,
)
shaper = _setting(
    "switch.shaper",
    "No speed limit on the switch (a queue shaper) slows the 200G network.",
    "Some versions of RouterOS accept at most 100G for a queue, which halves a 200G link.",
    SLOWNESS,
    "Fails when the queue that unmarked RoCE takes (1, or 3 with PFC) is capped below 200G;"
    " warns for the other.",
    OWNERS,
    warns_ahead=True,
)
