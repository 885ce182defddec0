"""Builds the edits that turn flow control (PFC and ECN) on or off on a MikroTik switch.

They follow MikroTik's QoS manual. Unmarked packets are made lossless too.
"""

from cluster.network.switches import crs812
from cluster.network.switches.edits import Edit, Values, ensure, remove
from cluster.network.switches.facts import (
    CHIPS,
    DEFAULT_CLASS,
    QOS_MAPS,
    QOS_PFC,
    QOS_PORTS,
    QOS_PROFILES,
    QOS_QUEUES,
    Port,
    SwitchFacts,
)
from cluster.network.traffic_classes import CNP_DSCP, CNP_PRIORITY, DSCPS, PRIORITY
from cluster.results import Problem

ROCE, CNP, PAUSE = "patchbay-roce", "patchbay-cnp", "patchbay-pfc"
OLDEST = (7, 17)
MAPS_ITSELF = (7, 23)  # a profile's own mark needs no map from here on
# An owner's 7.22 refused a queue rate over 100G; another's 7.25 took 200G, and needed it for PFC.
FULL_RATE = (7, 25)
RATE = f"egress-rate-queue{PRIORITY}"
SHARED: Values = {"schedule": "high-priority-group", "weight": "1"}


def queue_row(number: int) -> dict[str, str]:
    return {"tx-manager": "default", "traffic-class": str(number)}


def turn_on(facts: SwitchFacts, ports: list[Port]) -> list[Edit]:
    if facts.release < OLDEST or not facts.rows(QOS_QUEUES):
        summary = (
            f"{facts.name} runs RouterOS {facts.version}, and PFC with ECN needs 7.17 or later."
        )
        raise Problem("switch.lossless", summary, "Update RouterOS on it.")
    edits = _classify(facts, ROCE, PRIORITY, sorted(DSCPS))
    edits += _classify(facts, CNP, CNP_PRIORITY, [CNP_DSCP])
    edits += ensure(facts, QOS_QUEUES, queue_row(DEFAULT_CLASS), SHARED)
    edits += ensure(facts, QOS_QUEUES, queue_row(PRIORITY), SHARED | {"ecn": "true"})
    edits += ensure(facts, QOS_QUEUES, queue_row(CNP_PRIORITY), {"schedule": "strict-priority"})
    lacking = [
        port for port in ports if not facts.lossless(port.name).is_on or port.shaper(PRIORITY)
    ]
    if lacking:
        pause: Values = {"traffic-class": str(PRIORITY), "rx": "true", "tx": "true"}
        edits += ensure(facts, QOS_PFC, {"name": PAUSE}, pause)
    rate = f"{crs812.GBPS}G" if facts.release >= FULL_RATE else "0"
    for port in lacking:
        edits += ensure(
            facts, QOS_PORTS, {"name": port.label}, {"trust-l3": "keep", "pfc": PAUSE, RATE: rate}
        )
    for chip in (row for row in facts.rows(CHIPS) if row.get("qos-hw-offloading") == "false"):
        edits += ensure(facts, CHIPS, {"name": chip["name"]}, {"qos-hw-offloading": "true"})
    return edits


def _classify(facts: SwitchFacts, name: str, traffic_class: int, marks: list[int]) -> list[Edit]:
    """Return the edits that lead these marks into the class, unless the owner's profiles do."""
    mapped = facts.marks_of(traffic_class)
    missing = [mark for mark in marks if mark not in mapped]
    if not missing:
        return []
    profile: Values = {"dscp": str(marks[-1]), "traffic-class": str(traffic_class)}
    edits = ensure(facts, QOS_PROFILES, {"name": name}, profile)
    for mark in missing:
        if not (mark == marks[-1] and facts.release >= MAPS_ITSELF):
            edits += ensure(facts, QOS_MAPS, {"dscp": str(mark)}, {"profile": name})
    return edits


def _has_pfc(port: Port) -> bool:
    return port.qos.get("pfc", "disabled") != "disabled"


def turn_off(facts: SwitchFacts, ports: list[Port]) -> list[Edit]:
    """Return the edits that turn PFC off on these ports.

    Patchbay's profiles are removed once no other port uses them. The owner's stay.
    """
    edits = []
    off: Values = {"trust-l3": "ignore", "pfc": "disabled", RATE: "0"}
    for port in filter(_has_pfc, ports):
        edits += ensure(facts, QOS_PORTS, {"name": port.label}, off)
    if any(_has_pfc(port) for port in facts.ports.values() if port not in ports):
        return edits
    if facts.row(QOS_QUEUES, queue_row(PRIORITY)):
        edits += ensure(facts, QOS_QUEUES, queue_row(PRIORITY), {"ecn": "false"})
    for row in facts.rows(QOS_MAPS):
        if row.get("profile") in (ROCE, CNP) and row.get("dynamic") != "true":
            edits += remove(facts, QOS_MAPS, {"dscp": row["dscp"], "profile": row["profile"]}, ())
    edits += remove(facts, QOS_PFC, {"name": PAUSE}, ("traffic-class", "rx", "tx"))
    for name in (ROCE, CNP):
        edits += remove(facts, QOS_PROFILES, {"name": name}, ("dscp", "traffic-class"))
    return edits
