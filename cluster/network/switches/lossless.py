"""PFC and ECN for RoCE on a MikroTik, after the example in its QoS manual. Unmarked packets are taken in too."""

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
    numbers,
)
from cluster.network.traffic_classes import CNP_DSCP, CNP_PRIORITY, DSCPS, PRIORITY
from cluster.results import Problem

ROCE, CNP, PAUSE = "patchbay-roce", "patchbay-cnp", "patchbay-pfc"
OLDEST = (7, 17)
MAPS_ITSELF = (7, 23)  # a profile's own mark needs no map from here on
FULL_RATE = (
    7,
    25,
)  # an owner's 7.22 refused a queue rate over 100G; another's 7.25 took 200G, and needed it for PFC
RATE = f"egress-rate-queue{PRIORITY}"
SHARED: Values = {"schedule": "high-priority-group", "weight": "1"}


def _queue(number: int) -> dict[str, str]:
    return {"tx-manager": "default", "traffic-class": str(number)}


def turn_on(facts: SwitchFacts, ports: list[Port]) -> list[Edit]:
    if facts.release < OLDEST or not facts.rows(QOS_QUEUES):
        summary = (
            f"{facts.name} runs RouterOS {facts.version}, and PFC with ECN needs 7.17 or later."
        )
        raise Problem("switch.lossless", summary, "Update RouterOS on it.")
    edits = _classify(facts, ROCE, PRIORITY, sorted(DSCPS)) + _classify(
        facts, CNP, CNP_PRIORITY, [CNP_DSCP]
    )
    edits += ensure(facts, QOS_QUEUES, _queue(DEFAULT_CLASS), SHARED)
    edits += ensure(facts, QOS_QUEUES, _queue(PRIORITY), SHARED | {"ecn": "true"})
    edits += ensure(facts, QOS_QUEUES, _queue(CNP_PRIORITY), {"schedule": "strict-priority"})
    lacking = [port for port in ports if not facts.lossless(port.name).is_on or _is_capped(port)]
    if lacking:
        edits += ensure(
            facts,
            QOS_PFC,
            {"name": PAUSE},
            {"traffic-class": str(PRIORITY), "rx": "true", "tx": "true"},
        )
    rate = f"{crs812.GBPS}G" if facts.release >= FULL_RATE else "0"
    for port in lacking:
        edits += ensure(
            facts, QOS_PORTS, {"name": port.label}, {"trust-l3": "keep", "pfc": PAUSE, RATE: rate}
        )
    for chip in (row for row in facts.rows(CHIPS) if row.get("qos-hw-offloading") == "false"):
        edits += ensure(facts, CHIPS, {"name": chip["name"]}, {"qos-hw-offloading": "true"})
    return edits


def _is_capped(port: Port) -> bool:
    return 0 < port.shaper(PRIORITY) < crs812.GBPS


def _classify(facts: SwitchFacts, name: str, traffic_class: int, marks: list[int]) -> list[Edit]:
    """Marks that the owner's own profiles lead into the class are left to those."""
    profiles = {
        row.get("name")
        for row in facts.rows(QOS_PROFILES)
        if row.get("traffic-class") == str(traffic_class)
    }
    led = {
        n
        for row in facts.rows(QOS_MAPS)
        if row.get("profile") in profiles
        for n in numbers(row.get("dscp", ""))
    }
    missing = [mark for mark in marks if mark not in led]
    if not missing:
        return []
    edits = ensure(
        facts,
        QOS_PROFILES,
        {"name": name},
        {"dscp": str(marks[-1]), "traffic-class": str(traffic_class)},
    )
    for mark in missing:
        if not (mark == marks[-1] and facts.release >= MAPS_ITSELF):
            edits += ensure(facts, QOS_MAPS, {"dscp": str(mark)}, {"profile": name})
    return edits


def turn_off(facts: SwitchFacts, ports: list[Port]) -> list[Edit]:
    """On these ports. Patchbay's profiles go once no other port uses them; the owner's stay."""
    edits = []
    for port in ports:
        if port.qos.get("pfc", "disabled") != "disabled":
            edits += ensure(
                facts,
                QOS_PORTS,
                {"name": port.label},
                {"trust-l3": "ignore", "pfc": "disabled", RATE: "0"},
            )
    if any(
        port.qos.get("pfc", "disabled") != "disabled"
        for port in facts.ports.values()
        if port not in ports
    ):
        return edits
    if facts.row(QOS_QUEUES, _queue(PRIORITY)):
        edits += ensure(facts, QOS_QUEUES, _queue(PRIORITY), {"ecn": "false"})
    for row in facts.rows(QOS_MAPS):
        if row.get("profile") in (ROCE, CNP) and row.get("dynamic") != "true":
            edits += remove(facts, QOS_MAPS, {"dscp": row["dscp"], "profile": row["profile"]}, ())
    edits += remove(facts, QOS_PFC, {"name": PAUSE}, ("traffic-class", "rx", "tx"))
    return edits + [
        e
        for name in (ROCE, CNP)
        for e in remove(facts, QOS_PROFILES, {"name": name}, ("dscp", "traffic-class"))
    ]
