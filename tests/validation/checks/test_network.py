"""Addresses, files, routes, and what crosses them."""

from ipaddress import ip_interface

import pytest

from cluster.network.plan import Plan
from cluster.network.wiring import Half
from cluster.nodes.facts.raw import Output
from tests.validation.checks.room import A0, B0, NETPLAN, Room

PROFILES = "/etc/NetworkManager/system-connections"
STOCK = (
    "[connection]\nid=Wired connection"
    f" 1\ntype=ethernet\ninterface-name={A0}\n[ipv4]\nmethod=auto\n"
)
DOCKER_RULES = "-P INPUT ACCEPT\n-P FORWARD DROP\n-A DOCKER -j DROP\n"
NFT = (
    "table inet guard {\n\tchain input {\n\t\ttype filter hook input priority filter;\n\t\tmeta"
    " l4proto tcp drop\n}}"
)


def test_a_half_with_only_a_link_local_address():
    room = Room()
    del room.b.saved[B0]
    room.b.nics[B0].addresses = ["169.254.7.7/16"]
    cause = room.cause("address.assigned", "fail", "b")
    assert "half B" in cause.summary and "169.254.7.7" in cause.summary and cause.repair == "apply"


def test_a_link_local_address_beside_the_real_one():
    room = Room()
    room.b.nics[B0].addresses.append("169.254.7.7/16")
    room.cause("address.link_local", "warn", "b")


@pytest.mark.parametrize(
    ("renderer", "fix"), [("NetworkManager", "nmcli device connect"), ("networkd", "networkctl")]
)
def test_an_address_that_its_profile_has_lost(renderer, fix):
    room = Room()
    room.b.renderer, room.b.nics[A0].addresses = renderer, []
    cause = room.cause("address.assigned", "fail", "b")
    assert "gives it 192.168.0.2/24" in cause.summary and fix in cause.fix


def test_a_bare_fabric_is_one_finding():
    room = Room("ring", 3)
    for unit in room.units.values():
        unit.saved = {name: {"dhcp4": True} for name in unit.nics}
        for nic in unit.nics.values():
            nic.addresses, nic.mtu = [], 1500
    assert (
        room.cause("address.assigned", "fail", "abc").summary
        == "The 200G network has no addresses."
    )


def test_subnets_that_are_shared_different_or_unplanned():
    room = Room()
    room.a.address(B0, "192.168.0.11/24"), room.b.address(B0, "192.168.0.12/24")
    room.cause("address.halves", "warn", "ab")
    room = Room("switch", 3)
    room.b.address(B0, "192.168.9.2/24")
    room.cause("address.subnets", "fail", "b")
    room.b.address(B0, "192.168.1.3/24")
    assert "same address" in room.cause("address.subnets", "fail", "bc").summary
    room = Room()
    halves = {
        Half(node, 0, side): f"192.168.{k}.{n}/24"
        for n, node in enumerate("ab", 1)
        for k, side in enumerate("AB")
    }
    plan = Plan({half: ip_interface(text) for half, text in halves.items()})
    assert not room.causes(plan=plan)
    room.b.address(B0, "192.168.1.7/24")
    room.cause("address.plan", "fail", "b", plan=plan)
    room.a.address(B0, "192.168.0.11/24"), room.b.address(B0, "192.168.0.12/24")
    room.cause("address.halves", "warn", "ab", plan=plan)


def test_mtu():
    room = Room("switch", 3)
    room.b.nics[A0].mtu = room.b.nics[B0].mtu = 1500
    assert (
        room.cause("mtu.match", "fail", "b").summary
        == "b Port 0 has MTU 1500; it is 9000 on a and c."
    )


@pytest.mark.parametrize(("key", "check"), [("mtu", "mtu.saved"), ("addresses", "address.saved")])
def test_what_a_reboot_would_lose(key, check):
    room = Room()
    del room.b.saved[A0][key]
    assert room.cause(check, "warn", "b").repair == "apply"


def test_files_that_are_rivals_broken_or_unreadable():
    room = Room()
    room.b.files["/etc/netplan/99-x.yaml"] = (
        f"network: {{ethernets: {{{A0}: {{addresses: [10.9.9.9/24]}}}}}}"
    )
    assert "99-x.yaml gives 10.9.9.9/24" in room.cause("config.rivals", "warn", "b").summary
    room.b.files[NETPLAN] = "network: ["
    room.cause("config.files", "warn", "b")
    room.b.root_refused = "sudo needs a password."
    room.cause("config.files", "unknown", "b")


@pytest.mark.parametrize("title", [f"netplan-{A0}", "fabric"])
def test_a_profile_that_is_bound_to_nothing(title):
    room = Room()
    room.b.saved["NM-1"] = room.b.saved.pop(A0) | {"match": {}, "networkmanager": {"name": title}}
    assert A0 in room.cause("config.unbound", "warn", "b").fix
    room.b.saved["NM-1"]["networkmanager"]["passthrough"] = {"connection.interface-name": A0}
    assert not room.causes()


def test_dhcp_matters_only_where_it_runs():
    room = Room()
    room.b.renderer, room.b.files[f"{PROFILES}/one"] = "NetworkManager", STOCK
    assert room.statuses("config.dhcp") == ["info"] and not room.causes()
    room.b.saved[A0]["dhcp4"] = True
    room.cause("config.dhcp", "warn", "b")


@pytest.mark.parametrize(("metric", "status"), [(50, "fail"), (500, "warn")])
def test_a_default_route_into_the_fabric(metric, status):
    room = Room()
    room.b.routes = [{"dst": "default", "gateway": "192.168.0.1", "dev": A0, "metric": metric}]
    room.cause("route.default", status, "b")


def test_a_stale_route_explains_what_it_swallows():
    room = Room()
    room.b.routes = [{"dst": "192.168.0.0/30", "dev": "bond0"}]
    half_a = {"192.168.0.1", "192.168.0.2"}
    room.ping_lost = room.dial_lost = lambda probe: {str(probe.source), str(probe.target)} == half_a
    assert "ip route del 192.168.0.0/30 dev bond0" in room.cause("route.peers", "fail", "b").fix
    assert {result.check for result in room.results() if result.caused_by} == {"ping.plain"}


def test_every_address_needs_a_gid_at_any_index():
    room = Room()
    room.b.nics[A0].gid_index = 5
    assert not room.causes()
    room.b.address(A0, "192.168.0.2/24", "10.5.0.2/24")
    room.b.nics[A0].rdma["gid_attrs/types/6"] = None
    assert "10.5.0.2" in room.cause("gid.present", "fail", "b").summary


def test_lost_pings_are_blamed_on_a_port_or_on_the_way_between_switches():
    room = Room("switch", 4)
    room.jumbo_lost = lambda path: "b" in (path.near.node, path.far.node)
    assert "RSTP" not in room.cause("ping.jumbo", "fail", "b").fix
    room.ping_lost = room.jumbo_lost
    room.cause("ping.plain", "fail", "b")
    room.ping_lost, room.jumbo_lost = (
        lambda path: False,
        lambda path: (path.near.node < "c") != (path.far.node < "c"),
    )
    assert "RSTP" in room.cause("inferred.trunk", "fail", "abcd").fix


def test_a_firewall_is_placed_by_direction_by_pattern_or_by_its_rules():
    def both_ways(dial):
        return bool(dial.ends) and dial.near != dial.far and "b" in (dial.near, dial.far)

    room = Room()
    room.dial_lost = lambda dial: dial.far == "b" != dial.near
    assert "ufw allow from 192.168.1.0/24" in room.cause("tcp.fabric", "fail", "b").fix
    room.dial_lost = both_ways
    room.a.commands["iptables rules"] = Output(0, DOCKER_RULES)
    room.a.commands["nft rules"] = Output(0, NFT.replace("guard", "patchbay_chat"))
    room.cause("tcp.fabric", "fail", "ab")
    room.b.commands["nft rules"] = Output(0, NFT)
    assert "table inet guard" in room.cause("tcp.fabric", "fail", "b").summary
    ring = Room("ring", 3)
    ring.dial_lost = both_ways
    ring.cause("tcp.fabric", "fail", "b")
    ring.dial_lost = lambda dial: dial.near == dial.far == "c"
    assert "itself" in ring.cause("tcp.fabric", "fail", "c").summary


@pytest.mark.parametrize(("layout", "status"), [("ring", "warn"), ("switch", "info")])
def test_a_firewall_on_management_matters_on_a_ring(layout, status):
    room = Room(layout, 3)
    room.dial_lost = lambda dial: not dial.ends and dial.far == "b"
    assert room.statuses("tcp.management") == [status]


def introduce(room, key="id_patchbay", comment="patchbay-{}"):
    for name, unit in room.units.items():
        unit.files[f"/home/ada/.ssh/{key}.pub"] = f"ssh-ed25519 AAAA{name} x"
        unit.links[f"/home/ada/.ssh/{key}"] = ""
        lines = (
            f"ssh-ed25519 AAAA{other} {comment.format(other)}\r\n"
            for other in room.units
            if other != name
        )
        unit.files["/home/ada/.ssh/authorized_keys"] = "".join(lines)


def test_ssh_is_a_fault_only_once_it_has_been_set_up():
    room = Room("ring", 3)
    assert room.statuses("ssh.keys") == ["info"]
    introduce(room)
    assert room.statuses("ssh.keys") == ["pass"]
    room.a.commands["ssh b"] = room.c.commands["ssh b"] = Output(
        255, err="Permission denied (publickey)."
    )
    assert "Permission denied" in room.cause("ssh.login", "warn", "b").summary
    room.b.files["/home/ada/.ssh/authorized_keys"] = "# ssh-ed25519 AAAAa\n"
    room.cause("ssh.keys", "warn", "b")
    room = Room()
    introduce(room)
    room.a.links = {}
    room.cause("ssh.keys", "warn", "a")


def test_the_owners_own_keys_never_warn():
    room = Room()
    introduce(room, "id_rsa", "ada@{}")
    room.a.commands["ssh b"] = Output(255, err="Host key verification failed.")
    assert (room.statuses("ssh.keys"), room.statuses("ssh.login")) == (["pass"], ["info"])
