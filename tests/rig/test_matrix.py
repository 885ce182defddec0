"""All pairs, the load rounds, and PFC under real systemd."""

from cluster.network.lossless import UNIT
from tests.rig.control import FABRIC

ECN = f"/sys/class/net/{FABRIC[0]}/ecn/roce_rp/enable/3"


def problems(report):
    return [r["check"] for r in report["results"] if r["status"] in ("fail", "warn", "unknown")]


def settings(rig, node):
    shown = (f"dcb pfc show dev {nic}; dcb app show dev {nic}; ethtool -a {nic}" for nic in FABRIC)
    return rig.sh(node, "; ".join([*shown, f"cat {ECN}"]))


def test_the_matrix_and_pfc_on_a_switch(rig, start_panel):
    rig.up(4, "switch")("address")
    panel = start_panel()
    rig.enrol(panel)
    code, report = panel.cli("validate", "lab", "--all-pairs", "--load", "--seconds", "1")
    assert code == 0 and len({(flow["from"], flow["to"]) for flow in report["bandwidth"]}) == 12
    assert all(
        flow["gbps"] > 184 and flow["counters"]["packet_seq_err"] == 0
        for flow in report["bandwidth"]
    )
    assert [load["word"] for load in report["load"]] == ["Healthy, with resends", "Healthy"]
    usual = problems(report)
    assert not {"congestion", "rdma.resent", "lossless.agree"} & set(usual)

    rig.sh(2, f"echo 0 > {ECN}")
    before = [settings(rig, node) for node in (1, 2)]
    assert panel.cli("lossless", "lab", "--yes")[0] == 0
    lossless = settings(rig, 2)
    assert lossless.count("3:on") == lossless.count(
        "dscp-prio 0:3 26:3"
    ) == 2 and lossless.endswith("1\n")
    rig("reboot", 2)
    assert settings(rig, 2) == lossless
    report = panel.cli("validate", "lab", "--load", "--seconds", "2")[1]
    assert problems(report) == usual and all(port["pfc"] for port in report["ports"])
    assert all(
        flow["counters"]["rx_pause"] and not flow["counters"]["packet_seq_err"]
        for flow in report["load"][0]["flows"]
    )

    rig("fault", "pfc-ignored", 1)
    assert (
        panel.cli("validate", "lab", "--load", "--seconds", "2")[1]["load"][0]["word"]
        == "PFC is ignored"
    )

    assert panel.cli("lossless", "lab", "--off", "--yes")[0] == 0
    assert [settings(rig, node) for node in (1, 2)] == before
    assert rig.sh(2, f"find /etc/systemd -name {UNIT}") == ""
