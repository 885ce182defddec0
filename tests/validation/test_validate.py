"""Validation through a real panel: what one remembers for the next, and nodes that drop out."""

import json

import pytest

from tasks.demo import faults
from tests.support.harness import wait_for
from tests.validation.lab_cluster import bring_up, causes, lab_and_panel

FULL = ("--full", "--seconds", "1")

pytestmark = pytest.mark.smoke


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    with lab_and_panel(tmp_path_factory.mktemp("validate")) as (lab, panel):
        for name in "abc":
            lab.add(name, renderer="NetworkManager" if name == "b" else "networkd")
        lab.wire("ring")
        bring_up(lab, panel)
        yield lab, panel


def test_finding_cables_does_not_forget_a_nodes_driver(ring):
    panel = ring[1]
    assert panel.cli("discover", "c")[0] == 0
    assert panel.api("GET", "clusters/c/nodes/a").json()["profile"]["driver"].startswith("580.")


def test_a_full_run_measures_and_logs_in(ring):
    _, report = ring[1].cli("validate", "c", *FULL)
    passed = {result["check"] for result in report["results"] if result["status"] == "pass"}
    assert causes(report) == [] and passed >= {
        "bandwidth",
        "latency",
        "ssh.keys",
        "ssh.login",
        "tcp.management",
    }
    assert (
        len(report["bandwidth"]) == 6
        and sum(row["latency_us"] is not None for row in report["bandwidth"]) == 3
    )


def test_small_pings_tell_lost_jumbo_frames_from_a_dead_link(ring):
    lab, panel = ring
    cable = lab.units["a"].cable(0)
    cable.drops_jumbo = True
    try:
        assert causes(panel.cli("validate", "c")[1]) == [("ping.jumbo", "ab")]
    finally:
        cable.drops_jumbo = False


def test_a_ring_is_loaded_each_way_and_needs_no_pfc(ring):
    _, report = ring[1].cli("validate", "c", "--load", "--seconds", "1")
    assert (
        causes(report) == []
        and [(load["opposed"], load["word"]) for load in report["load"]] == [(True, "Healthy")] * 3
    )
    assert causes(ring[1].cli("lossless", "c", "--yes")[1]) == [("lossless.switch", "")]


def test_an_unattended_run_does_not_swallow_flaps(ring):
    lab, panel = ring
    panel.cli("validate", "c")
    faults.inject(lab["b"], "flapping")
    body = {"cluster": "c", "kind": "validate", "params": {"unattended": True}}
    job = panel.api("POST", "jobs", json=body).raise_for_status().json()["id"]
    wait_for(lambda: panel.api("GET", f"jobs/{job}/events").json()["ended"], "the job to end")
    assert [check for check, _ in causes(panel.cli("validate", "c")[1])] == ["link.flaps"]
    assert causes(panel.cli("validate", "c")[1]) == []


def test_the_last_boots_log_is_kept_until_the_next_boot(ring):
    lab, panel = ring
    unit = lab["b"]
    panel.cli("validate", "c")
    unit.last_log = [(9.0, "NVRM: NV_ERR_NO_MEMORY")]  # no real log changes like this
    assert causes(panel.cli("validate", "c")[1]) == []
    unit.kernel.note("NVRM: NV_ERR_NO_MEMORY")
    unit.power_cycle()
    for _ in range(2):
        assert ("memory.last_boot", "b") in causes(panel.cli("validate", "c")[1])
    unit.shut_down()
    unit.power_on()


def test_a_node_that_drops_out_midway_is_one_failure(ring):
    lab, panel = ring
    lab["a"].faults.pcie_width["B"] = 2
    command = panel.spawn("validate", "c", "--full", "--seconds", "3", "--json")
    wait_for(lambda: lab.streams, "a bandwidth test")
    lab["c"].power_off()
    report = json.loads(command.communicate(timeout=120)[0])
    assert causes(report) == [("node.reachable", "c"), ("pcie.link", "a")]
    assert {(row["from"], row["to"]) for row in report["bandwidth"]} == {("a", "b"), ("b", "a")}
    assert causes(panel.cli("validate", "c")[1]) == causes(report)
