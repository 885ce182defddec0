import json

import pytest
import yaml

from cluster.network.addresses import diffs, netplan
from cluster.network.addresses.change import change_for
from cluster.network.addresses.proposal import NetworkState, choose
from cluster.network.layouts import standard_wiring
from cluster.nodes.facts.network.netconfig import scrubbed
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw
from cluster.results import Problem
from tests.network.planning.nodes import node

PAIR = standard_wiring("ab", "pair")
RIVAL = "/etc/netplan/50-other.yaml"
A, B = "enp1s0f0np0", "enP2p1s0f0np0"


def planned(a, b=None, source="automatic"):
    facts = {"a": a, "b": b or node("b")}
    plan, _ = choose(NetworkState(PAIR, facts, {"a": 1, "b": 2}), source, None, current_works=True)
    return plan, change_for(a, plan, facts)


def by_hand(name, host, second=225, mtu=1500, **options):
    addresses = {A: f"10.100.224.{host}/24", B: f"10.100.{second}.{host + 10}/24"}
    text = json.dumps(
        {"network": {"ethernets": {nic: {"addresses": [a]} for nic, a in addresses.items()}}}
    )
    return node(name, {"/etc/netplan/99-nvidia-sync-cluster.yaml": text}, addresses, mtu, **options)


def test_a_working_configuration_is_adopted_untouched():
    plan, change = planned(by_hand("a", 1), by_hand("b", 2))
    assert (plan.origin, plan.mtu, bool(change)) == ("adopted", 1500, False)


def test_one_that_a_reboot_would_lose_keeps_its_addresses_but_is_written_down():
    a, b = by_hand("a", 1, mtu=9000), by_hand("b", 2, mtu=9000)
    plan, change = planned(a, b)
    assert (plan.origin, change.live) == ("automatic", [])
    assert "10.100.224.1/24" in change.files[netplan.PATH]
    with pytest.raises(Problem, match="saved configuration differs"):
        planned(a, b, "adopt")


def test_halves_in_one_subnet_are_adopted_only_on_request():
    a, b = by_hand("a", 1, second=224), by_hand("b", 2, second=224)
    assert len({address.network for address in planned(a, b)[0].addresses.values()}) == 2
    assert not planned(a, b, "adopt")[1]


def test_plans_avoid_addresses_routes_and_devices_that_are_away():
    dock = "network: {ethernets: {enx01: {addresses: [192.168.102.5/24]}}}"
    routes = [
        {"dst": "192.168.101.0/24", "dev": "tailscale0", "table": "52"},
        {"dst": "128.0.0.0/1", "dev": "tun0"},
    ]
    plan, _ = planned(
        node("a", {RIVAL: dock}, routes=routes), node("b", addresses={"enP7s7": "192.168.100.9/24"})
    )
    assert {str(address.network) for address in plan.addresses.values()} == {
        "192.168.103.0/24",
        "192.168.104.0/24",
    }


KEPT = "# mine\nnetwork:\n  version: 2\n  ethernets:\n    enP7s7:   # the LAN\n      dhcp4: yes\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"network:\n  version: 2\n  ethernets:\n    {A}: {{dhcp4: true}}\n", None),
        (
            f"network:\n  renderer: NetworkManager\n  ethernets:\n    {A}:\n      dhcp4: no\n",
            "network:\n  renderer: NetworkManager\n",
        ),
        (KEPT + f"    {B}:\n      addresses:\n      - 1.2.3.4/24\n\n      mtu: 9000\n", KEPT),
        (KEPT + "    fast:\n      match: {macaddress: 10:20:30:40:50:01}\n", KEPT),
        (KEPT + "    fast:\n      match: {driver: mlx5_core}\n", KEPT),
        (
            KEPT + f"    NM-1:\n      match: {{}}\n      networkmanager: {{name: netplan-{A}}}\n",
            KEPT,
        ),
        (
            f"network: {{ethernets: {{{A}: &both {{dhcp4: yes}}, enP7s7: *both}}}}",
            "network:\n  ethernets:\n    enP7s7:\n      dhcp4: yes\n",
        ),
    ],
)
def test_only_the_fabric_is_taken_out_of_a_rival_file(before, after):
    change = planned(node("a", {RIVAL: before}))[1]
    assert change.files[RIVAL] == after
    assert change.state()["files"][f"{RIVAL}.retired~"]["text"] == before


def test_a_catch_all_is_left_alone_and_outranked():
    change = planned(
        node("a", {RIVAL: "network: {ethernets: {all: {match: {name: en*}, dhcp4: true}}}"})
    )[1]
    assert RIVAL not in change.files
    assert max(yaml.safe_load(change.files[netplan.PATH])["network"]["ethernets"]) < "all"


def test_profiles_are_retired_by_the_interface_they_are_bound_to():
    folder = "/etc/NetworkManager/system-connections"
    profile = (
        "[connection]\nid=Wired connection"
        " {0}\ntype=ethernet\ninterface-name={1}\n[ipv4]\nmethod=auto\n".format
    )
    files = {
        f"{folder}/{n}.nmconnection": profile(n, nic)
        for n, nic in enumerate((A, "enP7s7", "enp1s0f1np1"), 1)
    }
    change = planned(node("a", files, nm=True))[1]
    assert [path for path, text in change.files.items() if text is None] == [
        f"{folder}/1.nmconnection"
    ]


@pytest.mark.parametrize(
    ("a", "cause"),
    [
        (node("a", {RIVAL: "network: ["}), "50-other.yaml on a is not valid YAML"),
        (
            node(
                "a",
                {
                    RIVAL: (
                        f"network: {{ethernets: {{{A}: {{}}}}, bonds: {{b0: {{interfaces:"
                        f" [{A}]}}}}}}"
                    )
                },
            ),
            "part of b0",
        ),
        (
            node("a", addresses={A: "10.5.0.1/24"}, ssh="10.5.0.9 5 10.5.0.1 22"),
            "the panel's SSH runs over it",
        ),
        (
            node(
                "a",
                addresses={A: "10.5.0.1/24"},
                routes=[{"dst": "default", "gateway": "10.5.0.9", "dev": A}],
            ),
            "default route",
        ),
    ],
)
def test_what_could_cut_a_node_off_is_refused(a, cause):
    with pytest.raises(Problem, match=cause):
        planned(a)


def test_wifi_keys_reach_no_diff_and_no_stored_report():
    text = KEPT + (
        f"    {A}: {{}}\n  wifis:\n    w: {{access-points: {{home: {{auth: {{password:"
        " sesame}}}}\n"
    )
    profile = "/etc/NetworkManager/system-connections/home.nmconnection"
    a = node("a", {RIVAL: text, profile: "[connection]\ntype=wifi\n[wifi-security]\npsk=sesame\n"})
    change = planned(a)[1]
    assert "sesame" in change.files[RIVAL]
    assert "sesame" not in json.dumps([diffs.describe(change), scrubbed(a.raw).to_json()])


def test_nor_do_keys_in_comments_vpn_sections_or_files_beside_the_profiles():
    folder = "/etc/NetworkManager/system-connections"
    files = {
        RIVAL: KEPT + f"    {A}: {{}}\n  # wifis:\n  #   password: sesame\n",
        f"{folder}/work.nmconnection": (
            "[connection]\ntype=vpn\n[vpn-secrets]\ncookie=sesame\n[ipv4]\nmethod=auto\n"
        ),
        f"{folder}/work.pem": "-----BEGIN PRIVATE KEY-----\nsesame\n",
    }
    a = node("a", files)
    shown = json.dumps([diffs.describe(planned(a)[1]), scrubbed(a.raw).to_json()])
    assert ["sesame" in shown, "# the LAN" in shown, "method=auto" in shown] == [False, True, True]


@pytest.mark.parametrize(
    ("match", "addresses"),
    [("{driver: [mlx5_core, r8127]}", {}), ("{name: enp1s0f*}", {"enp1s0f1np1": "10.8.0.5/24"})],
)
def test_a_pattern_that_management_or_a_storage_port_needs_is_outranked_and_kept(match, addresses):
    rival = f"network: {{ethernets: {{both: {{match: {match}, dhcp4: true}}}}}}"
    change = planned(node("a", {RIVAL: rival}, addresses))[1]
    assert RIVAL not in change.files
    assert f"00-{A}" in yaml.safe_load(change.files[netplan.PATH])["network"]["ethernets"]


@pytest.mark.parametrize(
    ("path", "extra"),
    [
        ("/run/netplan/90-NM-1.yaml", {}),
        (
            "/etc/netplan/90-NM-1.yaml",
            {"networkmanager": {"passthrough": {"connection.autoconnect": "false"}}},
        ),
        (RIVAL, {"activation-mode": "manual"}),
    ],
)
def test_what_would_not_come_up_after_a_reboot_is_not_adopted(path, extra):
    addresses = {A: "10.100.224.1/24", B: "10.100.225.11/24"}
    stanzas = {nic: {"addresses": [address], **extra} for nic, address in addresses.items()}
    a = node("a", {path: json.dumps({"network": {"ethernets": stanzas}})}, addresses, nm=True)
    plan, change = planned(a, by_hand("b", 2))
    assert (plan.origin, change.files[path]) == ("automatic", None)


def with_row(facts, name, **fields):
    rows = [
        row | fields if row["ifname"] == name else row
        for row in json.loads(facts.raw.stdout("addresses"))
    ]
    return NodeFacts(
        facts.name, facts.raw | Raw(commands={"addresses": Output(0, json.dumps(rows))})
    )


def test_a_port_that_is_down_with_its_address_is_brought_up():
    _, change = planned(with_row(by_hand("a", 1), A, flags=[]), by_hand("b", 2))
    assert f"{A}: it is down, and is brought up" in change.live


def test_ssh_over_the_fabric_by_ipv6_is_protected_too():
    a = node("a", ssh=f"fe80::9%{A} 5 fe80::1%{A} 22")
    with pytest.raises(Problem, match="the panel's SSH runs over it"):
        planned(
            with_row(a, A, addr_info=[{"family": "inet6", "local": "fe80::1", "prefixlen": 64}])
        )
