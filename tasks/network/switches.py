"""Adds, edits and removes stored switches and their recorded ports. No switch is contacted."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from cluster import access, audit, vault
from cluster.access import Person
from cluster.models.network import Switch, store_switching
from cluster.models.nodes import Cluster
from cluster.network.switches import crs812
from cluster.network.switches.checklist import checklist
from cluster.network.switches.facts import SwitchFacts
from cluster.network.switches.port_table import port_rows
from cluster.network.switches.script import planned_commands
from cluster.network.switches.switching import MODELS, Switching
from cluster.network.wiring import End, Socket, Trunk, nodes_of
from cluster.nodes import host_lists
from cluster.results import Problem
from cluster.text import listed, tidy
from tasks import edits
from tasks.jobs import claims
from tasks.nodes.inventory import editing

MAX_SWITCHES = 4
MAX_PASSWORD = 256
HTTPS = 443


class Connection(NamedTuple):
    """A switch's login as typed. With no address, Patchbay does not log in.

    A password of None keeps the stored one.
    """

    address: str = ""
    user: str = ""
    password: str | None = None


def values_of(switch: Switch) -> dict[str, object]:
    """Return the values that an edit can change, without the password."""
    return {"model": switch.model, "address": address_of(switch), "user": switch.user}


def address_of(switch: Switch) -> str:
    port = None if switch.port == HTTPS else switch.port
    return switch.address and str(host_lists.Host(switch.address, port=port))


def add(
    user: Person,
    cluster: Cluster,
    name: str,
    model: str,
    connection: Connection,
    fingerprint: str = "",
) -> Switch:
    name = tidy(name).strip()
    with editing(user, cluster, "admin"):
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", name):
            fix = "Use up to 63 letters, digits, hyphens and underscores, such as switch1."
            raise Problem("switch.name", f"“{name[:80]}” cannot name a switch.", fix)
        if cluster.switches.filter(name__iexact=name) or cluster.nodes.filter(name__iexact=name):
            summary = f"{cluster} has a switch or a node named {name}."
            raise Problem("switch.name", summary, "Choose another name.")
        if cluster.switches.count() >= MAX_SWITCHES:
            summary = f"A cluster holds at most {MAX_SWITCHES} switches."
            raise Problem("switch.count", summary, "Remove one first.")
        certificate = _read_fingerprint(fingerprint) if fingerprint.strip() else ""
        switch = Switch(cluster=cluster, name=name, certificate=certificate)
        _save_connection(switch, model, connection)
        after = values_of(switch) | {"certificate": certificate}
        audit.record(user, "switch.add", switch, cluster, after=after)
    return switch


def edit(
    user: Person, switch: Switch, model: str, connection: Connection, based_on: str | None = None
) -> None:
    """Change a switch's model or login. The pinned certificate stays.

    Only a panel admin may change the address without knowing the password.
    """
    with editing(user, switch.cluster, "admin"):
        switch.refresh_from_db()
        old = values_of(switch)
        edits.require_unchanged(based_on, old, "switch.edit", switch, switch.cluster)
        had_password = bool(switch.sealed_password)
        _save_connection(switch, model, connection)
        moved = switch.address and address_of(switch) != old["address"]
        if moved and had_password and connection.password is None and not access.may(user, "admin"):
            summary = f"The stored password of {switch} is not sent to a new address."
            raise Problem("switch.password", summary, "Type its password with the address.")
        new = values_of(switch) | ({"password": "replaced"} if connection.password else {})
        audit.record_change(user, "switch.edit", switch, switch.cluster, old, new)


def _save_connection(switch: Switch, model: str, connection: Connection) -> None:
    if model not in MODELS:
        raise Problem(
            "switch.model",
            f"“{model[:80]}” is not a kind of switch.",
            f"Choose from {listed(MODELS)}.",
        )
    place, switch.model = (switch.address, switch.port), model
    typed = tidy(connection.address).strip()
    if not typed:
        switch.address, switch.port, switch.user, switch.sealed_password = "", HTTPS, "", ""
    elif model != "crs812":
        fix = "Leave the address empty, and follow the checklist."
        raise Problem("switch.model", f"Patchbay logs in to a {crs812.TITLE} only.", fix)
    else:
        host = _host(typed)
        switch.address, switch.port = host.address, host.port or HTTPS
        switch.user = host.user or host_lists.read_user(tidy(connection.user).strip() or "admin")
        if connection.password is not None or not switch.sealed_password:
            switch.sealed_password = vault.seal(_password(connection.password or ""))
        same_address = switch.cluster.switches.filter(address=switch.address, port=switch.port)
        others = same_address.exclude(name=switch.name)
        if others:
            raise Problem(
                "switch.address",
                f"{others[0]} is at that address already.",
                "Give each switch its own.",
            )
    if place != (switch.address, switch.port):
        switch.seen, switch.seen_at, switch.offered_certificate = None, None, ""
    switch.save()


def _host(text: str) -> host_lists.Host:
    """Parse a switch's address, also as copied from a browser that shows WebFig."""
    if text.lower().startswith("http://"):
        fix = "Turn on its service www-ssl, and give the address without http://."
        raise Problem("switch.address", "Patchbay sends a switch's password over HTTPS only.", fix)
    fix = "Write it like 192.168.88.1, or switch1.lan:8443."
    try:
        hosts = host_lists.parse_hosts(re.sub(r"(?i)^https://([^/]*).*", r"\1", text))
    except Problem as problem:
        raise Problem("switch.address", problem.result.summary, fix) from None
    if len(hosts) > 1:
        raise Problem("switch.address", "A switch has one address.", fix)
    return hosts[0]


def _password(text: str) -> str:
    if not (0 < len(text) <= MAX_PASSWORD and text.isprintable()):
        summary = (
            f"The switch's password is needed, as one line of up to {MAX_PASSWORD} characters."
        )
        raise Problem("switch.password", summary, "If it has none, set one with `/password` first.")
    return text


def _read_fingerprint(text: str) -> str:
    digits = re.sub(r'sha-?256|fingerprint|[\s:="]', "", tidy(text).strip().lower())
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        fix = "Copy its 64 digits from `/certificate print detail`."
        raise Problem("switch.certificate", f"“{text[:80]}” is not a SHA-256 fingerprint.", fix)
    return digits


def accept_certificate(user: Person, switch: Switch, fingerprint: str) -> None:
    """Pin the certificate that the admin saw, even if another has been offered since.

    Unless a panel admin replaces it, the stored password is deleted with the old certificate.
    """
    with editing(user, switch.cluster, "admin"):
        switch.refresh_from_db()
        old = switch.certificate
        switch.certificate = _read_fingerprint(fingerprint)
        switch.offered_certificate = ""
        before, after = {"certificate": old}, {"certificate": switch.certificate}
        if old not in ("", switch.certificate) and not access.may(user, "admin"):
            switch.sealed_password, after["password"] = "", "forgotten"
        switch.save(update_fields=["certificate", "offered_certificate", "sealed_password"])
        audit.record(
            user, "switch.accept_certificate", switch, switch.cluster, before=before, after=after
        )


def remove(user: Person, switch: Switch, override: str = "") -> None:
    """Remove the switch from the panel. It keeps its settings."""
    with editing(user, switch.cluster, "admin"):
        nodes = nodes_of(switch.cluster.switching().ends_on(switch.name))
        claims.enforce_on(nodes, user, switch.cluster, f"Remove {switch}", override)
        audit.record(user, "switch.remove", switch, switch.cluster, before=values_of(switch))
        switch.delete()


def plug(user: Person, switch: Switch, port: str, far: str, override: str = "") -> None:
    """Record `spark1:0`, or another switch's `switch2:PORT`, in place of what is in the port."""
    cluster = switch.cluster
    with editing(user, cluster):
        stored = cluster.switching()
        near = _socket(switch, port)
        other = _far_end(switch, far)
        claims.enforce_on(
            _nodes_using(stored, near, other), user, cluster, f"Record {other} in {near}", override
        )
        new = _without(stored, near, other)
        if isinstance(other, End):
            store_switching(cluster, replace(new, seats=new.seats | {other: near}))
        else:
            store_switching(cluster, replace(new, links=(*new.links, Trunk(near, other))))
        cluster.mark_changed()
        before = _recorded_in(stored, near)
        audit.record(user, "switch.plug", near, cluster, before=before, after={"far": str(other)})


def unplug(user: Person, switch: Switch, port: str, override: str = "") -> None:
    cluster = switch.cluster
    with editing(user, cluster):
        stored = cluster.switching()
        near = Socket(switch.name, port)
        before = _recorded_in(stored, near)
        if not before:
            raise Problem(
                "switch.port",
                f"Nothing is recorded in {switch}'s port {port[:80]}.",
                "Reload the page.",
            )
        claims.enforce_on(
            _nodes_using(stored, near), user, cluster, f"Forget what is in {near}", override
        )
        store_switching(cluster, _without(stored, near))
        cluster.mark_changed()
        audit.record(user, "switch.unplug", near, cluster, before=before)


def _nodes_using(switching: Switching, *places: Socket | End) -> set[str]:
    """Return the nodes at these places. Any node may use a link between switches."""
    is_link = len(places) > 1 and all(isinstance(place, Socket) for place in places)
    if is_link or any(set(link) & set(places) for link in switching.links):
        nodes = {end.node for end in switching.seats}
    else:
        nodes = {end.node for end, socket in switching.seats.items() if socket in places}
    return nodes | {place.node for place in places if isinstance(place, End)}


def _recorded_in(switching: Switching, socket: Socket) -> dict[str, str] | None:
    far = switching.ports_of(socket.switch).get(socket.port)
    return {"far": str(far)} if far else None


def _without(switching: Switching, *places: Socket | End) -> Switching:
    removed = set(places)
    seats = dict(pair for pair in switching.seats.items() if removed.isdisjoint(pair))
    links = tuple(filter(removed.isdisjoint, switching.links))
    return replace(switching, seats=seats, links=links)


def _socket(switch: Switch, port: str) -> Socket:
    port = tidy(port).strip()
    if switch.model == "crs812":
        port = port.lower()
        if port not in crs812.PORTS:
            summary = f"“{port[:80]}” is not a 200G port of a {crs812.TITLE}."
            raise Problem("switch.port", summary, f"Choose from {listed(crs812.PORTS)}.")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9/._ -]{0,62}", port):
        fix = "Write it as the switch does, such as 7 or Ethernet1/3."
        raise Problem("switch.port", f"“{port[:80]}” cannot name a port.", fix)
    return Socket(switch.name, port)


def _far_end(switch: Switch, text: str) -> End | Socket:
    parts = re.fullmatch(
        r"([\w-]+)(?:\s*:\s*|\s+port\s*|\s+)(\S.*)", tidy(text)[:200].strip(), re.IGNORECASE
    )
    name, port = parts.groups() if parts else ("", "")
    node = switch.cluster.nodes.filter(name__iexact=name).first()
    if node and port in ("0", "1"):
        return End(node.name, int(port))
    other = switch.cluster.switches.filter(name__iexact=name).exclude(pk=switch.pk).first()
    if other:
        return _socket(other, port)
    fix = "Write a node's port, like spark1:0, or another switch's, like switch2:qsfp56-2-1."
    raise Problem("switch.port", f"“{text[:80]}” is not a port of {switch.cluster}.", fix)


def commands(switch: Switch, lossless: bool = False) -> str:
    if switch.model != "crs812":
        raise Problem(
            "switch.model",
            f"{switch} is not a {crs812.TITLE}, so it has no commands.",
            "Follow its checklist.",
        )
    return planned_commands(switch.cluster.switching(), switch.name, lossless)


def describe(row: Switch, switching: Switching) -> dict[str, Any]:
    """Return a stored switch as pages and the API show it, without its password."""
    facts = SwitchFacts(row.name, row.seen or {})
    values = values_of(row)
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
