from tests.support.harness import Panel

CLUSTER = "demo-two-switches"


def faults(panel):
    return {result["check"] for result in panel.cli("switch", "check", CLUSTER)[1]["results"]}


def test_its_switches_come_stored_and_keep_a_fault_across_a_restart(tmp_path):
    with Panel(tmp_path / "home", demo="two-switches") as panel:
        assert faults(panel) == {
            "switch.trunk",
            "switch.l2mtu",
            "switch.rstp",
        }  # of the link: no node is added yet
        assert (
            panel.api("PUT", f"clusters/{CLUSTER}/switch-faults/second-bridge").status_code == 204
        )
        panel.stop()
        assert "switch.offload" in faults(panel.start())
