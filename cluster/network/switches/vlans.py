"""Keeps a fabric apart from the LAN by a VLAN, when its ports must move into the LAN's bridge to be offloaded."""

import re
from itertools import count

from cluster.network.switches.edits import Edit, Values, ensure
from cluster.network.switches.facts import BRIDGES, MEMBERS, VLANS, Port, SwitchFacts, is_on, number
from cluster.network.switches.survey import Survey
from cluster.network.wiring import Socket
from cluster.text import listed

OWN_ROW = {"comment": "patchbay-fabric"}
FIRST_ID = 100


def holds_the_lan(survey: Survey, facts: SwitchFacts) -> bool:
    """Whether its main bridge has a slow port, or links to something that is no part of the fabric."""
    fabric = survey.fabric_ports(facts)
    others = (
        port
        for port in facts.ports.values()
        if port.bridge == facts.main_bridge != "" and port not in fabric
    )
    return any(port.linked or not port.is_fast for port in others)


def in_second_bridge(survey: Survey, facts: SwitchFacts) -> list[Port]:
    return [
        port for port in survey.fabric_ports(facts) if port.bridge not in ("", facts.main_bridge)
    ]


def fabric_vlan(survey: Survey) -> int | None:
    """Returns the VLAN that the fabric has from Patchbay or needs now. None if it was never kept apart."""
    ids = [
        number(row.get("vlan-ids", ""))
        for facts in survey.read
        if (row := facts.row(VLANS, OWN_ROW))
    ]
    if ids:
        return ids[0] or None
    if not any(
        in_second_bridge(survey, facts) and holds_the_lan(survey, facts) for facts in survey.read
    ):
        return None
    texts = [row.get("vlan-ids", "") for facts in survey.read for row in facts.rows(VLANS)]
    texts += [
        row.get("pvid", "")
        for facts in survey.read
        for row in (*facts.rows(MEMBERS), *facts.rows(BRIDGES))
    ]
    spans = [
        (int(a), int(b or a))
        for a, b in re.findall(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", ",".join(texts))
    ]
    return next(
        vlan for vlan in count(FIRST_ID) if not any(first <= vlan <= last for first, last in spans)
    )


def obstacle(survey: Survey) -> str:
    """Returns why Patchbay cannot safely make the VLAN. It is made on all switches or on none."""
    return next(filter(None, (_obstacle(survey, facts) for facts in survey.read)), "")


def _obstacle(survey: Survey, facts: SwitchFacts) -> str:
    fabric, main = survey.fabric_ports(facts), facts.main_bridge
    seconds = {port.bridge for port in in_second_bridge(survey, facts)}
    strangers = [port for port in facts.ports.values() if port.linked and port not in fabric]
    if len(seconds) > 1 or any(_filters(facts, bridge) for bridge in seconds):
        return f"{facts.name} splits the fabric into several networks"
    sharing = [port.label for port in strangers if port.bridge in seconds]
    if sharing:
        return (
            f"{listed(sharing)} on {facts.name} is in the fabric's bridge too, and would be cut off"
        )
    moving = [port for port in fabric if not _is_member(facts, port)]
    uplinks = [
        str(far) for port in moving if (far := survey.far_end(facts, port)) in survey.uplinks
    ]
    if uplinks:
        return f"{listed(uplinks)} carries its node's SSH or default route, and would leave the LAN"
    if not fabric or _filters(facts, main):
        return ""
    members = [row for row in facts.rows(MEMBERS) if row.get("bridge") == main]
    rows = [
        row
        for row in facts.rows(VLANS)
        if row.get("bridge") == main and row != facts.row(VLANS, OWN_ROW)
    ]
    if rows or any(row.get("pvid", "1") != "1" for row in members if not facts.row(VLANS, OWN_ROW)):
        return f"VLAN filtering would bring the unused VLAN settings of {facts.name} into force"
    if len([port for port in strangers if port.bridge == main]) > 1:
        return f"{facts.name} forwards LAN traffic, whose tagged frames VLAN filtering would drop"
    return ""


def _filters(facts: SwitchFacts, bridge: str) -> bool:
    return is_on(facts.row(BRIDGES, {"name": bridge}).get("vlan-filtering"))


def _is_tagged(survey: Survey, facts: SwitchFacts, port: Port) -> bool:
    """A link to another switch of ours also carries the LAN, untagged: RSTP may block that switch's own uplink."""
    far = survey.far_end(facts, port)
    return isinstance(far, Socket) and survey.port(far) is not None


def outside(survey: Survey, facts: SwitchFacts) -> list[Port]:
    """Returns the fabric ports in the main bridge that the VLAN lacks."""
    inside = (port for port in survey.fabric_ports(facts) if port.bridge == facts.main_bridge)
    return [port for port in inside if not _is_member(facts, port)]


def _is_member(facts: SwitchFacts, port: Port) -> bool:
    row = facts.row(VLANS, OWN_ROW)
    if not (row and port.bridge == row.get("bridge") and _filters(facts, port.bridge)):
        return False
    return port.label in row.get("tagged", "").split(",") or port.member.get("pvid") == row.get(
        "vlan-ids"
    )


def joining(survey: Survey, facts: SwitchFacts, ports: list[Port], vlan: int) -> list[Edit]:
    """Returns the edits that put these ports in the main bridge and the VLAN.

    A node's port gets its bridge and its VLAN in one edit. Links between switches come last.
    """
    main = facts.main_bridge or "bridge"
    trunks = [port for port in survey.fabric_ports(facts) if _is_tagged(survey, facts, port)]
    row: Values = {"bridge": main, "vlan-ids": str(vlan)}
    row |= {"tagged": ",".join(port.label for port in trunks)} if trunks else {}
    edits = ensure(facts, BRIDGES, {"name": main}, {"disabled": "false", "vlan-filtering": "true"})
    edits += ensure(facts, VLANS, OWN_ROW, row)
    for port in sorted(ports, key=trunks.__contains__):
        values: Values = {"bridge": main, "hw": "true", "disabled": "false"}
        values |= {} if port in trunks else {"pvid": str(vlan)}
        edits += ensure(facts, MEMBERS, {"interface": port.label}, values)
    return edits
