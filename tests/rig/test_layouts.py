"""Every layout from bare cables to a passing full validation, and a long ring's routes on a real
kernel and Docker.
"""

import json
from ipaddress import ip_interface

import pytest

from tests.rig.control import FABRIC
from tests.rig.sites import LAYOUTS
from tests.rig.test_bring_up import passes, problems
from tests.support.harness import wait_for

CASES = {
    "pair on unlike ports": (2, "pair", ["c1 1:1 2:0"]),
    "pair with two cables": (2, "pair", ["c1 1:0 2:0", "c2 1:1 2:1"]),
    "ring with port 0 to port 0": (3, "ring", ["c1 1:0 2:0", "c2 2:1 3:1", "c3 3:0 1:1"]),
    "ring of six": (6, "ring", [f"c{node} {node}:0 {node % 6 + 1}:1" for node in range(1, 7)]),
    "switch of eight": (8, "switch", ["sw " + " ".join(f"{node}:0" for node in range(1, 9))]),
    "switch of mixed ports": (3, "switch", ["sw 1:0 2:1 3:0"]),
}
TRANSIT = (
    "ip -4 route | grep 'via .*np[01]' || true; grep ."
    " /proc/sys/net/ipv4/conf/en*np[01]/forwarding;iptables -S | grep np0 || true; find"
    " /etc/systemd/system -name 'patchbay-forward*'"
)


def bring_up(rig, panel, layout):
    assert rig.enrol(panel)["topology"] == layout
    code, applied = panel.cli("apply", "lab", "--yes")
    assert code == 0, problems(applied)
    report = passes(panel, "--full", "--seconds", "1")
    for way in ("from", "to"):
        assert {flow[way] for flow in report["bandwidth"]} == {f"spark{node}" for node in rig.nodes}
    return applied


def unanswered(rig, node):
    """The fabric addresses of all nodes that this one gets no full-size answer from."""
    links = (
        link for other in rig.nodes for name, link in rig.links(other).items() if name in FABRIC
    )
    addresses = " ".join(str(ip_interface(address).ip) for _, held in links for address in held)
    return rig.sh(
        node,
        f"for a in {addresses}; do ping -qnc1 -i0.2 -w3 -Mdo -s8972 $a >/dev/null || echo $a; done",
    )


def start_docker(rig):
    for node in rig.nodes:
        assert "-P FORWARD DROP" in rig.sh(node, "docker info >/dev/null; iptables -S")


@pytest.mark.parametrize("case", CASES)
def test_from_bare_cables_to_a_full_pass(rig, start_panel, case):
    size, layout, cables = CASES[case]
    rig.up(size, "none")
    for cable in cables:
        rig("cable", *cable.split())
    applied = bring_up(rig, start_panel(), layout)
    assert ("routes" in applied["plan"]) == (case == "ring of six")
    if case == "ring of six":
        assert unanswered(rig, 1) == unanswered(rig, 4) == ""


@pytest.mark.parametrize("name", ["two-switches", "mixed"])
def test_two_switches_and_a_mixture(rig, start_panel, name):
    LAYOUTS[name].build(rig)
    rig.sh(
        2, "sed -i s/enP7s7/enP7s8/ /etc/netplan/00-mgmt.yaml"
    )  # an edit that its owner has not applied
    applied = bring_up(rig, start_panel(), LAYOUTS[name].topology)
    assert rig.sh(2, "nmcli -g GENERAL.CONNECTION device show enP7s7") == "netplan-enP7s7\n"
    assert ("routes" in applied["plan"]) == (name == "mixed")
    assert unanswered(rig, 1) == unanswered(rig, 4) == ""


def test_a_ring_of_four_forwards_past_docker_across_a_reboot_and_rolls_back(rig, start_panel):
    rig.up(4, "ring")
    start_docker(rig)
    panel = start_panel()
    bare = rig.networks(), [rig.sh(node, TRANSIT) for node in rig.nodes]
    bring_up(rig, panel, "ring")
    assert panel.cli("apply", "lab", "--yes")[1]["changed"] == []
    assert unanswered(rig, 1) == ""

    for node in rig.nodes:
        rig("reboot", node)
    wait_for(
        lambda: not any(unanswered(rig, node) for node in rig.nodes), "the routes to come back"
    )
    assert rig.sh(1, "cat /proc/sys/net/ipv4/conf/enP7s7/forwarding") == "0\n"
    start_docker(rig)  # this time after the rules
    passes(panel)

    code, undone = panel.cli("rollback", "lab", "--yes")
    assert code == 0, problems(undone)
    assert (rig.networks(), [rig.sh(node, TRANSIT) for node in rig.nodes]) == bare
    assert panel.cli("apply", "lab", "--yes")[0] == 0

    route = next(
        row
        for row in json.loads(rig.sh(4, "ip -j route"))
        if "gateway" in row and row["dev"] in FABRIC
    )
    rig.sh(2, "iptables -F DOCKER-USER")
    rig.sh(1, f"echo 0 >/proc/sys/net/ipv4/conf/{FABRIC[0]}/forwarding")
    rig.sh(4, f"ip route del {route['dst']}")
    code, report = panel.cli("validate", "lab")
    causes = {
        tuple(result["nodes"]): result["summary"]
        for result in problems(report)
        if not result["caused_by"]
    }
    assert (code, sorted(causes)) == (1, [("spark1",), ("spark2",), ("spark4",)]), causes
    assert causes["spark1",].startswith("Forwarding is off on spark1")
    assert "Docker's `-P FORWARD DROP`" in causes["spark2",]
    assert f"missing its route to {route['dst']}" in causes["spark4",]
    assert panel.cli("apply", "lab", "--yes")[1]["changed"] == ["spark1", "spark2", "spark4"]
    passes(panel)

    assert panel.cli("remove", "lab", "spark3", "--clean", "--yes")[0] == 0
    assert (rig.network(3), rig.sh(3, TRANSIT)) == (bare[0][2], bare[1][2])
