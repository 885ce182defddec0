"""However an apply goes wrong, every node ends on its old network."""

import signal

import pytest

from tests.support.harness import wait_for

OWN_FILE = "/etc/netplan/90-patchbay-fabric.yaml"
PENDING = "/var/lib/patchbay/network/pending"


@pytest.fixture
def pair(rig, start_panel):
    """One node of each renderer, addressed by hand, with an address and an MTU that no file holds."""
    rig.up(2, "pair")
    rig("address")
    for node in rig.nodes:
        rig.sh(node, "ip link set enP2p1s0f0np0 mtu 4200")
    panel = start_panel()
    rig.enrol(panel)
    return panel


def start_apply_that_cannot_confirm(rig, panel, seconds):
    """Returns once both nodes have the new addresses, while the panel waits in vain for a ping."""
    rig.sh(1, "sysctl -qw net.ipv4.icmp_echo_ignore_all=1")
    command = panel.spawn("apply", "lab", "--yes", "--fresh", "--rollback-after", seconds)
    for node in rig.nodes:
        wait_for(
            lambda node=node: f"192.168.100.{node}/24" in rig.links(node)["enp1s0f0np0"][1],
            "the new address",
        )
    return command


def settled(rig):
    return all(rig.sh(node, f"ls {PENDING} || true") == "" for node in rig.nodes)


def test_nodes_go_back_unaided_when_the_panel_is_killed(rig, pair):
    old = rig.networks()
    command = start_apply_that_cannot_confirm(rig, pair, 35)
    pair.kill()
    command.communicate()
    assert rig.networks() != old
    wait_for(lambda: settled(rig), "the nodes' own deadline")
    assert rig.networks() == old


def test_nodes_go_back_unaided_when_the_panel_is_killed_and_their_power_is_cut(rig, pair):
    old = rig.networks()
    command = start_apply_that_cannot_confirm(rig, pair, 600)
    pair.kill()
    command.communicate()
    for node in rig.nodes:
        rig("reboot", node)
    assert settled(rig)
    wait_for(lambda: rig.networks() == old, "the old addresses", 15)

    pair.start()
    code, report = pair.cli("apply", "lab", "--yes", "--fresh")
    assert (code, report["changed"]) == (0, ["spark1", "spark2"])


def test_a_cancel_a_restart_a_dead_fabric_and_a_bad_file_each_leave_the_old_network(rig, pair):
    old = rig.networks()

    command = start_apply_that_cannot_confirm(rig, pair, 600)
    command.send_signal(signal.SIGINT)
    command.communicate()
    wait_for(lambda: settled(rig), "the cancel")
    assert rig.networks() == old

    command = start_apply_that_cannot_confirm(rig, pair, 600)
    pair.kill()
    command.communicate()
    pair.start()
    wait_for(lambda: settled(rig), "the restarted panel to send the nodes back")
    assert rig.networks() == old

    code, report = pair.cli("apply", "lab", "--yes", "--fresh")
    assert (code, report["changed"], report["results"][0]["check"]) == (1, [], "ping.plain")
    assert rig.networks() == old

    rig.write(
        2, "/etc/netplan/70-typo.yaml", "network: {version: 2, ethernets: {eth9: {adresses: []}}}\n"
    )
    old = rig.networks()
    code, report = pair.cli("apply", "lab", "--yes", "--fresh")
    assert (code, report["results"][0]["nodes"]) == (2, ["spark2"])
    assert "70-typo.yaml" in report["results"][0]["summary"]
    assert rig.networks() == old


def test_a_node_that_loses_management_comes_back_by_itself(rig, pair):
    old = rig.networks()
    # Stands for any change that takes management down: it lasts for as long as Patchbay's file
    # does.
    # The way back is slow, so that the panel may get through while the node is still on it.
    saboteur = f"""#!/bin/sh
if [ -e {OWN_FILE} ]; then nft 'add table inet cut; add chain inet cut in {{type filter hook input priority 0; policy drop;}}'
else nft delete table inet cut && sleep 4; fi
exec /usr/sbin/netplan "$@"
"""
    rig.write(2, "/usr/local/sbin/netplan", saboteur)
    rig.sh(2, "chmod 755 /usr/local/sbin/netplan")
    code, report = pair.cli("apply", "lab", "--yes", "--fresh", "--rollback-after", 25)
    assert (code, report["changed"], report["results"][0]["nodes"]) == (1, [], ["spark2"])
    wait_for(lambda: settled(rig), "the way back")
    assert rig.networks() == old
