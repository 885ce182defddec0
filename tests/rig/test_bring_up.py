"""The whole job on real sshd, sudo, netplan, networkd and NetworkManager."""

import json
from ipaddress import ip_interface

from tests.rig.control import FABRIC
from tests.support.harness import wait_for

ALL = ["spark1", "spark2", "spark3"]
MANAGEMENT_LOG = "journalctl -q -u systemd-networkd -u NetworkManager | grep -E '[ (]enP7s7[):]'"


def problems(report):
    return [
        result for result in report["results"] if result["status"] in ("fail", "warn", "unknown")
    ]


def passes(panel, *options):
    code, report = panel.cli("validate", "lab", *options)
    assert (code, report["verdict"]) == (0, "pass"), json.dumps(problems(report), indent=1)
    return report


def test_a_mixed_ring_goes_from_bare_cables_to_a_pass_that_survives_a_reboot(rig, start_panel):
    rig.up(3, "ring")
    panel = start_panel()
    bare = rig.networks()

    found = rig.enrol(panel)
    assert found["topology"] == "ring"
    assert sorted(map(sorted, found["cables"])) == [
        ["spark1:0", "spark2:1"],
        ["spark1:1", "spark3:0"],
        ["spark2:0", "spark3:1"],
    ]
    code, preview = panel.cli("apply", "lab", "--dry-run")
    assert (code, preview["changed"]) == (0, ALL)
    assert [diff["renderer"] for diff in preview["diffs"]] == [
        "networkd",
        "NetworkManager",
        "networkd",
    ]
    assert rig.networks() == bare

    management = [rig.sh(node, MANAGEMENT_LOG) for node in rig.nodes]
    code, applied = panel.cli("apply", "lab", "--yes")
    assert (code, applied["changed"]) == (0, ALL)
    assert [rig.sh(node, MANAGEMENT_LOG) for node in rig.nodes] == management
    passes(panel)
    assert rig.logins() == [1, 1, 1]
    addressed = rig.networks()
    links = [rig.links(node) for node in rig.nodes]
    assert {link[name][0] for link in links for name in FABRIC} == {9000}
    assert len({ip_interface(link[name][1][0]).network for link in links for name in FABRIC}) == 6

    code, again = panel.cli("apply", "lab", "--yes")
    assert (code, again["changed"], again["ssh_changed"]) == (0, [], [])
    assert rig.networks() == addressed

    peer = ip_interface(links[1]["enp1s0f1np1"][1][0]).ip
    assert (
        rig("ssh", 1, f"ssh -oBatchMode=yes -oStrictHostKeyChecking=yes {peer} hostname")
        == "spark2\n"
    )

    for node in rig.nodes:
        rig("reboot", node)
    wait_for(lambda: rig.networks() == addressed, "the addresses to come back")
    report = passes(panel, "--full", "--seconds", "1")
    assert len({(flow["from"], flow["to"]) for flow in report["bandwidth"]}) == 6
    assert all(flow["gbps"] > 184 for flow in report["bandwidth"])

    code, undone = panel.cli("rollback", "lab", "--yes")
    assert (code, undone["changed"]) == (0, ALL)
    assert rig.networks() == bare


def test_a_working_network_is_adopted_and_rivals_are_retired_and_restored(rig, start_panel):
    rig.up(2, "pair")
    rig("address")
    panel = start_panel()
    by_hand = rig.networks()
    assert rig.enrol(panel)["topology"] == "pair"

    code, adopted = panel.cli("apply", "lab", "--yes")
    assert (code, adopted["changed"], adopted["plan"]["origin"]) == (0, [], "adopted")
    assert rig.networks() == by_hand

    # One file now configures management, a fabric port and Wi-Fi; and a profile of nmcli's wants
    # another port.
    wifi = "  wifis:\n    wlP9s9:\n      access-points: {home: {password: wifi-secret-1}}\n"
    rig.sh(
        1,
        "cat >>/etc/netplan/00-mgmt.yaml",
        stdin="    enp1s0f0np0:\n      addresses: [10.9.9.1/24]\n" + wifi,
    )
    static = "ipv4.method manual ipv4.addresses 10.9.8.2/24"
    rig.sh(2, f"nmcli connection add type ethernet con-name old ifname enP2p1s0f0np0 {static}")
    contested = rig.networks()
    code, applied = panel.cli("apply", "lab", "--yes")
    assert (code, applied["changed"]) == (0, ["spark1", "spark2"]), problems(applied)
    actions = {
        (d["node"], f["path"].rpartition("/")[2]): f["action"]
        for d in applied["diffs"]
        for f in d["files"]
    }
    assert actions["spark1", "00-mgmt.yaml"] == "edit"
    assert actions["spark1", "40-cx7.yaml"] == actions["spark2", "old.nmconnection"] == "retire"
    assert rig.sh(1, "cat /etc/netplan/00-mgmt.yaml").endswith("metric: 100}]\n" + wifi)
    assert [rig.links(node) for node in rig.nodes] == [network[1] for network in by_hand]
    passes(panel)
    assert not any(b"wifi-secret-1" in path.read_bytes() for path in panel.home.glob("*.sqlite3*"))

    assert panel.cli("rollback", "lab", "--yes")[0] == 0
    assert rig.networks() == contested


def test_a_cluster_grows_is_rewired_and_shrinks(rig, start_panel):
    rig.up(3, "switch")
    rig.sh(
        3, "ip address add 192.168.105.7/21 dev enP7s7; netplan generate"
    )  # now any reload restarts management
    rig.sh(1, "ip link set enp1s0f0np0 down; ip link set enP2p1s0f0np0 down")
    panel = start_panel()
    found = rig.enrol(panel, 1, 2)
    assert (found["topology"], found["cables"]) == (
        "switch",
        [["spark1:0", "switch"], ["spark2:0", "switch"]],
    )
    assert panel.cli("apply", "lab", "--yes")[0] == 0

    assert rig.enrol(panel, 3)["topology"] == "switch"
    assert panel.cli("apply", "lab", "--yes")[1]["changed"] == ["spark3"]
    assert rig.links(3)["enP7s7"][1] == ["10.77.0.13/24", "192.168.105.7/21"]
    passes(panel)

    rig("unplug", "sw")
    for name, *ends in (("c1", "1:0", "2:0"), ("c2", "2:1", "3:1"), ("c3", "3:0", "1:1")):
        rig("cable", name, *ends)
    code, found = panel.cli("discover", "lab")
    assert (code, found["topology"], found["results"][0]["nodes"]) == (0, "ring", ["spark2"])
    assert "Swap the two cables in spark2" in found["results"][0]["fix"]
    code, applied = panel.cli("apply", "lab", "--yes")
    assert code == 0, problems(applied)
    taken = ip_interface("192.168.105.7/21").network
    assert not any(ip_interface(row["address"]).ip in taken for row in applied["plan"]["addresses"])

    assert panel.cli("remove", "lab", "spark3", "--clean", "--yes")[0] == 0
    assert (
        rig.sh(
            3, "grep -rli patchbay /etc/netplan /etc/sysctl.d /etc/systemd /home/spark/.ssh || true"
        )
        == ""
    )
    assert "spark3" not in rig.sh(1, "cat /home/spark/.ssh/*")
    assert panel.cli("apply", "lab", "--yes")[1]["changed"] == ["spark1", "spark2"]
    assert rig.links(1)["enp1s0f1np1"] == rig.links(3)["enp1s0f0np0"] == (1500, [])
    assert [result["check"] for result in problems(panel.cli("validate", "lab")[1])] == [
        "cables.hotplug"
    ]
    passes(panel, "--full", "--seconds", "1")  # a measurement shows that the plugging did no harm


def test_the_path_of_the_panels_ssh_is_never_readdressed(rig, start_panel):
    rig.up(2, "pair")
    rig("address")
    rig.sh(1, "sysctl -qw net.ipv4.ip_forward=1")
    rig.sh(2, "ip route add 10.77.0.1/32 via 192.168.100.11")
    rig("ctl", "ip", "route", "add", "192.168.100.0/24", "via", "10.77.0.11")
    panel = start_panel()
    options = ("--user", "spark", "--password-stdin", "--accept-host-keys")
    assert panel.cli("add", "lab", "10.77.0.11", "192.168.100.12", *options, stdin="spark")[0] == 0
    assert panel.cli("discover", "lab")[0] == 0

    code, applied = panel.cli("apply", "lab", "--yes", "--fresh")
    assert code == 0, problems(applied)
    assert rig.links(2)["enp1s0f0np0"] == (9000, ["192.168.100.12/24"])
    assert rig.links(2)["enP2p1s0f0np0"] == (9000, ["192.168.101.2/24"])
    assert "enp1s0f0np0" in rig.sh(2, "cat /etc/netplan/40-cx7.yaml")
    assert rig.logins() == [1, 1]


def test_real_sshd_and_sudo_with_odd_users(rig, start_panel):
    rig.up(2, "pair")
    rig.sh(1, "useradd -m guest; echo guest:guest | chpasswd")
    rig.sh(2, "useradd -m -s /bin/bash -G sudo ada; echo 'ada:pa ss $x' | chpasswd")
    rig.sh(
        2, "sed -i '1i echo welcome; printf noise >&2; export LANG=de_DE.UTF-8' /home/ada/.bashrc"
    )
    panel = start_panel()

    def add(host, password):
        code, report = panel.cli(
            "add", "lab", host, "--password-stdin", "--accept-host-keys", stdin=password
        )
        return code, report["results"][0]["summary"]

    assert add("spark@10.77.0.11", "wrong") == (
        2,
        "10.77.0.11 refused the login: wrong password or user name for spark.",
    )
    code, summary = add("guest@10.77.0.11", "guest")
    assert (code, summary.startswith("guest cannot use sudo on 10.77.0.11")) == (2, True)
    assert rig.sh(1, "ls -A /home/guest").split() == [".bash_logout", ".bashrc", ".profile"]
    assert add("spark@10.77.0.11", "spark")[0] == add("ada@10.77.0.12", "pa ss $x")[0] == 0
    assert panel.cli("discover", "lab")[0] == panel.cli("apply", "lab", "--yes")[0] == 0
    assert rig("ssh", 1, "ssh -oBatchMode=yes 192.168.100.2 whoami 2>/dev/null").endswith("ada\n")

    rig.sh(2, "rm /etc/ssh/ssh_host_*; ssh-keygen -A")
    rig("reboot", 2)
    logins = rig.logins()
    code, report = panel.cli("apply", "lab", "--yes")
    assert (code, report["results"][0]["check"], report["results"][0]["nodes"]) == (
        2,
        "node.host_key",
        ["spark2"],
    )
    assert rig.logins() == logins
