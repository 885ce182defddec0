"""Reads Patchbay's own cluster file, as `writing.py` writes it and as people edit it."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from ipaddress import IPv4Interface
from typing import TypeVar, get_args

from cluster.network.addresses.addressing import faults_of
from cluster.network.plan import JUMBO_MTU, Origin, Plan, read_address, read_mtu
from cluster.network.switches.switching import MODELS, Switch, Switching
from cluster.network.wiring import HALVES, SWITCH, Cable, End, Half, Socket, Trunk, read_end
from cluster.nodes import host_lists
from cluster.planner.design import Design, SwitchLogin, Unit
from cluster.planner.formats.place import CORRECT_IT, Place
from cluster.planner.formats.units import named
from cluster.planner.writing import MARK, VERSION
from cluster.results import Problem, Result

T = TypeVar("T", bound=str)
EndReader = Callable[[str], End]

FIELDS = (
    MARK,
    "name",
    "description",
    "nodes",
    "cables",
    "switches",
    "switch_links",
    "address_plan",
)
MAX_DESCRIPTION, MAX_NOTES, MAX_SWITCHES = 500, 4000, 8


def read(file: Place) -> tuple[Design, list[Result]]:
    version = file[MARK].text(20)
    if version not in (str(VERSION), f"{VERSION}.0"):
        raise file[MARK].fault(
            f"it is of version “{version}”, and this Patchbay reads {VERSION}", "Update Patchbay."
        )
    file.allow(FIELDS)
    nodes = file["nodes"].items(host_lists.MAX_NODES)
    units = named(((node, _unit(node)) for node in nodes), file["nodes"]) if nodes else ()
    end_reader = partial(read_end, nodes=[unit.name for unit in units], check="import.format")
    cables, notes = _cables(file["cables"], end_reader)
    switching, logins = _switching(file, end_reader)
    name = file["name"].text()
    description = file["description"].text(MAX_DESCRIPTION)
    plan = _plan(file["address_plan"], end_reader)
    design = Design(units, cables, switching, plan, name, description, logins, notes)
    faults = faults_of(design.plan, design.wiring, ()) if design.plan else []
    fix = "Set-up proposes other addresses where these cannot work."
    return design, [replace(fault, status="warn", fix=fix) for fault in faults[:10]]


def _matching(pattern: str, what: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise Problem("import.format", f"“{text[:80]}” is not {what}", CORRECT_IT)
        return text

    return read


def _one_of(choices: tuple[T, ...], text: str) -> T:
    for choice in choices:
        if choice.lower() == text.lower():
            return choice
    summary = f"“{text[:80]}” is not one of: {', '.join(choices) or 'none is listed'}"
    raise Problem("import.format", summary, CORRECT_IT)


_node_name = _matching(r"\w[\w-]{0,69}", "a name of letters, digits, hyphens and underscores")
_switch_name = _matching(
    r"[A-Za-z0-9][\w.-]{0,62}", "a name of letters, digits, dots, hyphens and underscores"
)
_port_name = _matching(r"\w[\w ./:-]{0,62}", "the name of a switch's port")


def _host_key(text: str) -> str:
    """Parse a public key, with or without a comment. Errors do not quote it: it may be private."""
    with suppress(ValueError):
        kind, blob, *_ = text.split()
        header = len(kind).to_bytes(4) + kind.encode("ascii")
        if base64.b64decode(blob, validate=True).startswith(header):
            return f"{kind} {blob}"
    raise Problem(
        "import.format", "`host_key` is not a public key", "Write it like `ssh-ed25519 AAAAC3…`."
    )


def _certificate(text: str) -> str:
    return _matching(r"[0-9a-f]{64}", "a SHA-256 fingerprint")(text.replace(":", "").lower())


def _unit(node: Place) -> Unit:
    node.allow(Unit._fields)
    address = node["address"].read(host_lists.read_address, "")
    return Unit(
        node["name"].read(_node_name, "" if address else None),
        address,
        node["port"].read(host_lists.read_port, 22),
        node["user"].read(host_lists.read_user, ""),
        node["host_key"].read(_host_key, "", most=4096),
        node["notes"].text(MAX_NOTES),
    )


def _cables(listing: Place, end_reader: EndReader) -> tuple[tuple[Cable, ...], dict[End, str]]:
    cables: list[Cable] = []
    notes = {}
    for place in listing.items(2 * host_lists.MAX_NODES):
        place.allow(("from", "to", "network", "notes"))
        near = place["from"].read(end_reader)
        far = place["to"].read(str.lower)
        if far == SWITCH:
            cable = Cable(near, switch=place["network"].read(_port_name, SWITCH))
        else:
            cable = Cable(near, None if far == "unknown" else place["to"].read(end_reader))
        taken = [end for other in cables for end in other.ends]
        twice = next((end for end in cable.ends if end in taken or cable.a == cable.b), None)
        if twice:
            raise place.fault(f"{twice} holds two cables")
        cables.append(cable)
        notes[near] = place["notes"].text(MAX_NOTES)
    return tuple(cables), {end: text for end, text in notes.items() if text}


def _switching(file: Place, end_reader: EndReader) -> tuple[Switching, dict[str, SwitchLogin]]:
    switches: list[Switch] = []
    logins, seats = {}, {}
    taken: set[End | Socket] = set()

    def take(place: Place, port: End | Socket) -> None:
        if port in taken and port[1] != "":
            raise place.fault(f"{port} holds two cables")
        taken.add(port)

    for place in file["switches"].items(MAX_SWITCHES):
        place.allow(("name", "model", *SwitchLogin._fields, "ports"))
        name = place["name"].read(_switch_name)
        if any(name.lower() == other.name.lower() for other in switches):
            raise place.fault(f"there are two switches named {name}")
        switches.append(Switch(name, place["model"].read(partial(_one_of, tuple(MODELS)), "other")))
        address = place["address"].read(host_lists.read_address, "")
        if address:
            port = place["port"].read(host_lists.read_port, 443)
            user = place["user"].read(host_lists.read_user, "")
            logins[name] = SwitchLogin(
                address, port, user, place["certificate"].read(_certificate, "")
            )
        for key, entry in place["ports"].entries().items():
            end = replace(entry, value=key).read(end_reader)
            seats[end] = Socket(name, entry.read(_port_name, ""))
            take(entry, end)
            take(entry, seats[end])

    def socket(text: str) -> Socket:
        name, _, port = (part.strip() for part in text.partition(":"))
        return Socket(
            _one_of(tuple(switch.name for switch in switches), name), port and _port_name(port)
        )

    links = []
    for place in file["switch_links"].items(MAX_SWITCHES):
        place.allow(("from", "to"))
        link = Trunk(place["from"].read(socket), place["to"].read(socket))
        links.append(link)
        if link.a.switch == link.b.switch:
            raise place.fault(f"a link cannot join {link.a.switch} to itself")
        for side in link:
            take(place, side)
    return Switching(tuple(switches), seats, tuple(links)), logins


def _plan(place: Place, end_reader: EndReader) -> Plan | None:
    if place.is_empty:
        return None
    place.allow(("origin", "mtu", "addresses"))
    addresses: dict[Half, IPv4Interface] = {}
    for key, halves in place["addresses"].entries().items():
        end = replace(halves, value=key).read(end_reader)
        halves.allow([side.lower() for side in HALVES])
        for half in end.halves:
            given = halves[half.side.lower()]
            if not given.is_empty:
                addresses[half] = given.read(partial(read_address, half))
    mtu = place["mtu"].read(read_mtu, JUMBO_MTU)
    return Plan(addresses, mtu, place["origin"].read(partial(_one_of, get_args(Origin)), "edited"))
