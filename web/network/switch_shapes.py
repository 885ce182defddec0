"""A stored switch as pages and the API show it. Never with its password."""

from typing import Any

from cluster.models.network import Switch
from cluster.network.switches.checklist import checklist
from cluster.network.switches.facts import SwitchFacts
from cluster.network.switches.port_table import port_rows
from cluster.network.switches.switching import MODELS, Switching
from tasks import edits
from tasks.network import switches


def shape(row: Switch, switching: Switching) -> dict[str, Any]:
    facts, values = SwitchFacts(row.name, row.seen or {}), switches.values_of(row)
    switch = row.as_switch()
    return {
        "name": row.name,
        **values,
        "title": MODELS[switch.model],
        "has_password": bool(row.sealed_password),
        "certificate": row.certificate or None,
        "offered_certificate": row.offered_certificate or None,
        "routeros": facts.version or None,
        "seen_at": row.seen_at,
        "ports": port_rows(switching, switch, facts),
        "checklist": [] if row.address else checklist(switching, row.name),
        "version": edits.version(values),
    }
