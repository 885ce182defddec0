"""No fix and no repair touches the way by which a node is managed, whatever its LAN and its faults."""

import ast
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network

from hypothesis import given, settings
from hypothesis import strategies as st

from cluster.network.addresses.change import change_for
from cluster.network.addresses.proposal import NetworkState, choose
from cluster.nodes.facts.network.ip import route_to
from cluster.results import Problem
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.repairs import SETTINGS
from tests.support.harness import ROOT
from tests.validation.checks.room import A0, B0, PORTS, Nic, Room, fec

LANS = ("10.0.0.0/24", "192.168.0.0/24", "192.168.1.0/24", "192.168.1.0/25", "192.168.0.0/16")
HARMLESS = (
    "sudo ufw allow ",
    "sudo ufw route allow ",
    "sudo nft list ",
    "sudo modprobe ",
    "sudo apt install ",
)
CUTTING = (
    r"netplan (apply|try)|(restart|stop) (NetworkManager|systemd-networkd|networking|ssh)|ufw"
    r" (enable|deny|reset)"
    r"|nmcli (networking|radio)|ip (address|addr|route) flush|iptables -[FP]|nft flush"
)
# Files that are copied by hand onto units which have no panel. Its text says to have a keyboard and
# screen at hand.
BY_HAND = "cluster/planner/files.py"


def lose_address(unit):
    unit.nics[B0].addresses = []


def add_link_local(unit):
    unit.nics[A0].addresses.append("169.254.3.3/16")


def force_fec(unit):
    unit.commands["ethtool --show-fec port 0"] = fec("BaseR", "BaseR")


def shrink_mtu(unit):
    unit.nics[A0].mtu = 1500


def lease(unit):
    unit.nics[B0].leases = [re.sub(r"\d+/", "99/", unit.uplink)]
    unit.routes.append({"dst": "default", "gateway": unit.gateway, "dev": B0, "metric": 50})


def use_profiles(unit):
    unit.renderer = "NetworkManager"


routes = st.fixed_dictionaries(
    {
        "dst": st.sampled_from(
            ["192.168.0.2/32", "192.168.0.0/25", "192.168.1.0/30", "192.168.1.0/26"]
        ),
        "dev": st.sampled_from(["enP7s7", "tun0", "bond0", *PORTS[1]]),
    }
)


@st.composite
def rooms(draw):
    """Returns a room, the panel's address, and the interface by which the panel reaches unit a."""
    room = Room(*draw(st.sampled_from([("pair", 2), ("ring", 3), ("switch", 3)])))
    lan = ip_network(draw(st.sampled_from(LANS)))
    for number, unit in enumerate(room.units.values(), 101):
        unit.uplink, unit.gateway = f"{lan[number]}/{lan.prefixlen}", str(lan[126])
    room.a.others = {"tun0": Nic(["100.64.0.1/10"], True), "bond0": Nic()}
    ways = [
        ("enP7s7", lan[60], lan[101]),
        ("enP7s7", "172.16.0.9", lan[101]),
        ("tun0", "100.64.0.9", "100.64.0.1"),
    ]
    way, panel, own = draw(st.sampled_from([*ways, (A0, "192.168.0.9", "192.168.0.1")]))
    room.a.plugged = way == "enP7s7" or draw(st.booleans())
    room.a.ssh = f"{panel} 5 {own} 22"
    room.a.routes += draw(st.lists(routes, max_size=2))
    for spoil in draw(
        st.sets(st.sampled_from([lose_address, add_link_local, force_fec, shrink_mtu, lease]))
    ):
        spoil(room.a)
    if draw(st.booleans()):
        use_profiles(room.a)
    return room, ip_address(panel), way


def assert_harmless(command, node, panel, way):
    words = command.removeprefix("sudo ").split()
    if words[:3] == ["ip", "route", "del"]:
        to, device = ip_network(words[3]), words[words.index("dev") + 1]
        used = [route_to(node.routes, address) for address in (panel, node.routes[0].via)]
        assert not any(route.device == device == way and route.to == to for route in used), command
        assert device != "tun0" and (device, to) != (
            "enP7s7",
            node.interfaces["enP7s7"].routable[0].network,
        ), command
    elif not command.startswith(HARMLESS):
        named = set(words) & node.interfaces.keys()
        assert named and named <= node.fabric_names - {way}, command


@settings(max_examples=150)
@given(rooms())
def test_no_advice_and_no_repair_cuts_the_panel_off(drawn):
    room, panel, way = drawn
    facts = room.facts()
    for result in room.results():
        assert "tun0, not over" not in result.fix  # it may itself run over the fabric
        guarded = way == A0 and result.fix.startswith("Leave a Port 0 alone while ")
        for quoted in (
            re.findall(r"`(sudo [^`]*)`", result.fix)
            if "On a, " in result.fix and not guarded
            else ()
        ):
            for command in quoted.split("; "):
                assert_harmless(command, facts["a"], panel, way)
    with suppress(Problem):
        for command in (
            SETTINGS["stale-route"].plan(facts["a"], Evidence(facts, room.wiring), {}).commands
        ):
            assert_harmless(" ".join(command), facts["a"], panel, way)


@settings(max_examples=100)
@given(rooms())
def test_an_apply_leaves_the_way_in_alone_and_keeps_clear_of_the_lan(drawn):
    room, _, way = drawn
    facts = room.facts()
    network = NetworkState(
        room.wiring, facts, {name: number for number, name in enumerate(facts, 1)}
    )
    try:
        plan, _ = choose(network, "automatic", None, current_works=True)
        change = change_for(facts["a"], plan, facts, on_switch=True)
    except Problem as problem:
        assert way == A0 or not room.a.plugged, problem  # with another way in, it must find a plan
        return
    lan = facts["a"].interfaces["enP7s7"].routable[0].network
    assert set(change.links) <= facts["a"].fabric_names - {way}
    assert not any(address.network.overlaps(lan) for address in plan.addresses.values())
    assert way != A0 or not change.lan_settings


def test_no_text_for_owners_holds_a_command_that_restarts_or_closes_the_network():
    found = [
        f"{path.relative_to(ROOT)}: {match[0]}"
        for folder in (
            "cluster",
            "tasks/network",
            "tasks/nodes",
            "tasks/validation",
            "tasks/maintenance",
            "tasks/serving",
            "web",
        )
        for path in (ROOT / folder).rglob("*.py")
        if re.search(CUTTING, source := path.read_text("utf-8")) and path != ROOT / BY_HAND
        for part in ast.walk(ast.parse(source))
        if isinstance(part, ast.Constant) and (match := re.search(CUTTING, str(part.value)))
    ]
    assert found == []
