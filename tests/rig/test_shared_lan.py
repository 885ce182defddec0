"""Ubuntu's network set-ups and cloned keys, on a switch that also carries a LAN with DHCP and IPv6."""

import json

from tests.rig.control import FABRIC
from tests.rig.sites import LAYOUTS
from tests.rig.test_bring_up import passes, problems
from tests.support.harness import wait_for

CABLED = FABRIC[:2]
ARP_IGNORE = "/proc/sys/net/ipv4/conf/enP7s7/arp_ignore"
GENERATED = (
    "ls -i /run/systemd/network/*enP7s7* 2>/dev/null || true; ls -d /run/patchbay* 2>/dev/null ||"
    " true"
)


def learnt(rig, node):
    """The fabric interfaces that have a lease, and those that have an IPv6 address from the LAN's
    router.
    """
    rows = [
        row
        for row in json.loads(rig("root", node, "ip", "-j", "address"))
        if row["ifname"] in FABRIC
    ]
    held = {
        (row["ifname"], entry["family"])
        for row in rows
        for entry in row["addr_info"]
        if entry.get("dynamic")
    }
    return [[name for name in FABRIC if (name, family) in held] for family in ("inet", "inet6")]


def await_leases(rig):
    wait_for(
        lambda: all(learnt(rig, node) == [list(CABLED)] * 2 for node in rig.nodes),
        "the fabric's leases",
    )


def causes(panel):
    return {
        result["check"]
        for result in problems(panel.cli("validate", "lab")[1])
        if not result["caused_by"]
    }


def answers_to(rig, node, address):
    """The last bytes of the MACs that answer its ARP request. Management's is 10."""
    replies = rig.sh(node, f"arping -b -c 2 -w 2 -I {CABLED[0]} {address} || true")
    return {line.partition("]")[0][-2:] for line in replies.splitlines() if "reply from" in line}


def test_from_bare_cables_to_a_full_pass_and_back(rig, start_panel):
    LAYOUTS["shared-lan"].build(rig)
    await_leases(rig)
    panel = start_panel()
    assert rig.enrol(panel)["topology"] == "switch"
    assert causes(panel) == {"address.assigned", "ssh.host_keys"}

    rig.write(2, "/etc/netplan/70-typo.yaml", "network:\n  ethernets:\n    dock0: {adresses: []}\n")
    code, refused = panel.cli("apply", "lab", "--dry-run")
    assert (code, refused["results"][0]["nodes"]) == (2, ["spark2"])
    assert " /etc/netplan/70-typo.yaml:3:" in refused["results"][0]["summary"]
    rig.sh(2, "rm /etc/netplan/70-typo.yaml")

    untouched = [rig.sh(node, GENERATED) for node in rig.nodes]
    code, applied = panel.cli("apply", "lab", "--yes")
    assert code == 0, problems(applied)
    assert [diff["renderer"] for diff in applied["diffs"]] == [
        "NetworkManager",
        "networkd",
        "NetworkManager",
    ]
    assert [rig.sh(node, GENERATED) for node in rig.nodes] == untouched
    assert [learnt(rig, node) for node in rig.nodes] == [[[], []]] * 3
    assert answers_to(rig, 1, "192.168.100.2") == {"11"}
    code, repaired = panel.cli("repair", "lab", "host-keys", "--yes")
    assert code == 0, problems(repaired)
    passes(panel, "--full", "--seconds", "1")

    rig("lease", 1, 12)
    rig("lease", 2, 11)
    rig("off", 2)
    rig("reboot", 1)  # its NetworkManager now makes fewer profiles, and numbers them anew
    rig("reboot", 2)
    wait_for(lambda: all(rig.links(node)[CABLED[1]][1] for node in (1, 2)), "the addresses")
    assert [rig.links(node)["enP7s7"][1] for node in (1, 2)] == [
        ["10.77.0.12/24"],
        ["10.77.0.11/24"],
    ]
    assert (learnt(rig, 1), answers_to(rig, 2, "192.168.100.1")) == ([[], []], {"11"})
    code, undone = panel.cli("rollback", "lab", "--yes")
    assert code == 0, problems(undone)
    await_leases(rig)
    assert {rig.sh(node, f"cat {ARP_IGNORE}") for node in rig.nodes} == {"0\n"}

    assert panel.cli("apply", "lab", "--yes")[0] == 0
    rig.sh(2, f"echo 0 >{ARP_IGNORE}")
    assert answers_to(rig, 1, "192.168.100.2") == {"10", "11"}
    assert causes(panel) == {"arp.uplink"}
    assert panel.cli("apply", "lab", "--yes")[1]["changed"] == ["spark2"]

    rig.sh(3, "ip address add 192.168.101.200/24 dev enP7s7 metric 100")
    assert causes(panel) == {"address.collision"}
    assert panel.cli("apply", "lab", "--yes")[0] == 0
    assert rig.links(3)[CABLED[1]][1] == ["192.168.102.3/24"]
    passes(panel)
