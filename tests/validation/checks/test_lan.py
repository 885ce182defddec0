"""A fabric that shares its switch, or a subnet, with the LAN."""

import pytest

from cluster.network.addresses import netplan
from cluster.network.addresses.change import change_for
from cluster.network.addresses.proposal import NetworkState, choose
from cluster.network.plan import Plan
from cluster.nodes.facts.network import arp
from cluster.nodes.facts.network.netconfig import MEMORY_FOLDER, scrubbed
from cluster.nodes.facts.raw import Output
from cluster.results import Problem
from tests.validation.checks.room import A0, B0, Nic, Room

ARP_HEADING = "IP address       HW type     Flags       HW address            Mask     Device\n"
AUTOMATIC = (
    "[connection]\nid=Wired connection"
    f" 1\ntype=ethernet\ninterface-name={B0}\n[.nmmeta]\nnm-generated=true\n"
)


def plan_for(room, stored=None, source="automatic"):
    facts = room.facts()
    network = NetworkState(
        room.wiring, facts, {name: number for number, name in enumerate(facts, 1)}, stored
    )
    plan, _ = choose(network, source, None, current_works=True)
    return plan, change_for(facts["a"], plan, facts, stored, on_switch=True)


def lease(unit, subnet="10.0.0", metric=101):
    unit.nics[A0].leases = [f"{subnet}.77/24"]
    unit.routes.append({"dst": "default", "gateway": f"{subnet}.254", "dev": A0, "metric": metric})


def test_a_subnet_that_is_also_the_lans_is_named_and_planned_away():
    room = Room("ring", 3)
    for number, unit in enumerate(room.units.values(), 51):
        unit.uplink, unit.gateway = f"192.168.1.{number}/24", "192.168.1.254"
    cause = room.cause("address.collision", "fail", "ab")
    assert "192.168.1.0/24, the network of enP7s7 on a and b" in cause.summary
    assert not any("route del" in result.fix for result in room.results())
    subnets = {str(address.network) for address in plan_for(room)[0].addresses.values()}
    assert "192.168.1.0/24" not in subnets and "192.168.0.0/24" in subnets


@pytest.mark.parametrize(
    ("subnet", "metric"), [("10.0.0", 101), ("10.0.0", 50), ("192.168.88", 101)]
)
def test_a_lease_beside_the_address_is_a_warning_and_an_apply_ends_it(subnet, metric):
    room = Room("switch", 3)
    lease(room.a, subnet, metric)
    assert "warn" in room.statuses("route.default")
    assert f"leased {subnet}.77/24" in room.of("config.dhcp")[0].summary
    plan, change = plan_for(room)
    assert [str(address) for address in plan.on("a").values()] == [
        "192.168.0.1/24",
        "192.168.1.1/24",
    ]
    assert f"{A0}: its default route is removed" in change.live


def test_a_network_with_leases_beside_its_addresses_can_be_adopted_and_mended_later():
    room = Room("switch", 3)
    lease(room.a)
    room.a.saved[A0]["dhcp4"] = True
    adopted, change = plan_for(room, source="adopt")
    assert not change
    plan, change = plan_for(room, adopted)
    assert (plan.origin, plan.addresses, list(change.links)) == (
        "automatic",
        adopted.addresses,
        [A0, B0],
    )


def test_a_lease_that_is_the_nodes_only_way_out_stays():
    room = Room("switch", 3)
    lease(room.a, "192.168.88", metric=50)
    assert room.of("route.default")[0].summary.endswith("That gateway has not been seen to answer.")
    room.a.files[arp.TABLE] = (
        f"192.168.88.254   0x1         0x2         02:00:00:00:00:01     *        {A0}"
    )
    assert room.statuses("route.default") == ["info"]
    with pytest.raises(Problem, match="carries the node's default route"):
        plan_for(room)


def test_a_lease_never_becomes_a_fixed_address():
    room = Room("switch", 3)
    for number, unit in enumerate(room.units.values(), 1):
        unit.saved, unit.nics[A0].addresses, unit.nics[A0].leases = (
            {},
            [],
            [f"192.168.100.{number}/24"],
        )
    assert not any(
        str(address).startswith("192.168.100.") for address in plan_for(room)[0].addresses.values()
    )


def test_an_adopted_network_is_taken_over_to_end_ipv6_from_a_router():
    room = Room()
    room.a.renderer = "NetworkManager"
    adopted, _ = plan_for(room)
    room.a.nics[A0].leases = ["fd77::5/64"]
    room.cause("address.ipv6", "warn", "a")
    plan, change = plan_for(room, adopted)
    assert (adopted.origin, plan.origin, plan.addresses) == (
        "adopted",
        "automatic",
        adopted.addresses,
    )
    assert "ipv6.method: disabled" in change.files[netplan.PATH]
    assert not plan_for(room, source="adopt")[1]


def test_one_arp_entry_shows_that_every_lan_port_on_that_network_answers():
    room = Room("switch", 3)
    for unit in room.units.values():
        unit.files[arp.TABLE] = (
            ARP_HEADING
            + "10.0.0.254       0x1         0x2         02:00:00:00:00:01     *        enP7s7"
        )
    assert (room.statuses("arp.uplink"), plan_for(room)[0].origin) == (["pass"], "adopted")
    room.b.files[arp.TABLE] += (
        "\n192.168.0.1      0x1         0x2         02:00:00:00:01:11     *        enP7s7"
    )
    room.c.files["/proc/sys/net/ipv4/conf/all/arp_ignore"] = "1"
    assert [(cause.check, cause.nodes) for cause in room.causes()] == [
        ("arp.uplink", ("a",)),
        ("arp.uplink", ("b",)),
    ]
    change = plan_for(room)[1]
    assert "net/ipv4/conf/enP7s7/arp_ignore = 1" in change.files[netplan.SYSCTL_PATH]

    room.a.files[netplan.SYSCTL_PATH] = change.files[netplan.SYSCTL_PATH]
    facts = room.facts()
    assert change_for(facts["a"], Plan({}), facts).lan_settings == {
        "enP7s7": {"arp_ignore": "0", "arp_announce": "0"}
    }


def test_a_lan_port_keeps_answering_for_an_address_on_loopback():
    room = Room("switch", 3)
    room.a.others = {"lo": Nic(["10.0.0.200/32"], True)}
    assert plan_for(room, source="fresh")[1].lan_settings == {}


def test_an_owners_own_arp_setting_is_not_taken_over():
    room = Room("switch", 3)
    room.a.files["/proc/sys/net/ipv4/conf/enP7s7/arp_ignore"] = "1"
    assert plan_for(room, source="fresh")[1].lan_settings == {}


def test_a_profile_in_memory_is_seen_and_never_deleted():
    room = Room()
    room.a.renderer, room.a.files[f"{MEMORY_FOLDER}/Wired connection 1.nmconnection"] = (
        "NetworkManager",
        AUTOMATIC,
    )
    assert room.causes() == []
    del room.a.saved[B0]
    assert "Wired connection 1" in room.of("config.dhcp")[0].summary
    assert not any(path.startswith("/run/") for path in plan_for(room)[1].files)


def test_no_key_in_a_profile_in_memory_is_stored():
    room = Room()
    wifi = "[connection]\nid=home\ntype=wifi\n[wifi-security]\npsk=hunter2-hunter2\n"
    room.a.files |= {
        f"{MEMORY_FOLDER}/{name}.nmconnection": wifi for name in ("home", "netplan-NM-1-home")
    }
    assert "hunter2" not in str(scrubbed(room.a.facts().raw).to_json())


@pytest.mark.parametrize(
    ("state", "renderer"), [("unmanaged", "networkd"), ("unavailable", "NetworkManager")]
)
def test_a_running_network_manager_renders_only_what_it_manages(state, renderer):
    unit = Room().a
    unit.renderer, unit.commands["managed"] = (
        "NetworkManager",
        Output(0, f"wlP9s9:wifi:connected\n{A0}:ethernet:{state}\n"),
    )
    assert unit.facts().renderer(A0) == unit.facts().renderer() == renderer
