"""Traffic through a neighbour. tests/rig/test_layouts.py has the same faults on a real kernel."""

import pytest

from cluster.nodes.facts.network.firewall import transit_filter
from cluster.nodes.facts.raw import Output, Raw
from cluster.validation.checks.network.cables import wiring_faults
from tests.network.planning.wirings import on_two_switches, wired
from tests.validation.checks.room import A0, A1, Room

DOCKER = (
    "-P FORWARD DROP\n-A FORWARD -j DOCKER-USER\n-A FORWARD -i docker0 ! -o docker0 -j ACCEPT\n"
)


def test_a_lost_ping_is_followed_to_what_stops_it():
    room = Room("ring", 4)
    assert room.statuses("route.distant") == ["info"]
    room.a.routes = [{"dst": "192.168.4.0/24", "gateway": "192.168.0.2", "dev": A0}]
    assert room.statuses("route.transit") == ["pass"]
    room.relay_lost = bool
    assert room.cause("route.transit", "warn", "c").summary.startswith(
        "c has no route over the 200G network"
    )
    room.c.routes = [{"dst": "192.168.0.0/24", "gateway": "192.168.4.2", "dev": A1}]
    assert "nft list ruleset" in room.cause("route.transit", "warn", "b").fix
    room.b.commands["chain FORWARD"] = Output(0, DOCKER)
    assert "Docker's `-P FORWARD DROP`" in room.cause("route.transit", "warn", "b").summary
    room.b.files = {f"/proc/sys/net/ipv4/conf/{name}/forwarding": "0\n" for name in (A0, A1)}
    assert room.cause("route.transit", "warn", "b").summary.startswith("Forwarding is off on b")


@pytest.mark.parametrize(
    ("forward", "user", "found"),
    [
        ("-P FORWARD ACCEPT", "", ""),
        (DOCKER, "-A DOCKER-USER -j RETURN", "Docker's `-P FORWARD DROP`"),
        (DOCKER, "-A DOCKER-USER -i en+ -o en+ -j ACCEPT", ""),
        (DOCKER, "-A DOCKER-USER -i out -o enp0 -j ACCEPT", "Docker's `-P FORWARD DROP`"),
        (
            DOCKER,
            "-A DOCKER-USER -j DROP\n-A DOCKER-USER -i enp0 -j ACCEPT",
            "`-A DOCKER-USER -j DROP`",
        ),
        (
            "-P FORWARD DROP\n-A FORWARD -j ufw-before-forward",
            "-A DOCKER-USER -j ACCEPT",
            "ufw's `-P FORWARD DROP`",
        ),
    ],
)
def test_the_rule_that_drops_is_found(forward, user, found):
    raw = Raw(commands={"chain FORWARD": Output(0, forward), "chain DOCKER-USER": Output(0, user)})
    assert transit_filter(raw, "enp0", "enp1") == found


def test_a_lost_link_between_two_switches_is_named():
    seen = wired("abcd", "a0 sw", "b0 sw", "c0 sw2", "d0 sw2")
    [fault] = wiring_faults(on_two_switches("abcd"), seen, Room("switch", 4).facts())
    assert (
        fault.summary
        == "a and b reach each other, but not c and d: the cable from switch1 to switch2 is missing"
        " or down."
    )
