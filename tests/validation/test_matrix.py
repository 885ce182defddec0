"""Bandwidth tests through a real panel: six simulated nodes on two switches that it cannot see."""

from functools import cache

import pytest

from cluster.network.lossless import UNIT_PATH
from cluster.network.switches.script import planned_commands
from cluster.network.switches.switching import standard_switching
from cluster.network.wiring import End
from tasks.demo.tools import perftest
from tasks.demo.tools.dcb import Card, card_of
from tests.support.harness import wait_for
from tests.validation.lab_cluster import bring_up, causes, lab_and_panel

NIC = "enp1s0f0np0"
NAMES = "abcdef"
FIRST = set("abcd")  # on the first switch


@cache  # the commands cannot be repeated
def set_up_switches(lab, lossless=False):
    switching = standard_switching([End(name, 0) for name in NAMES], 2)
    for name, switch in lab.switches.items():
        switch.run(planned_commands(switching, name, lossless))


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    with lab_and_panel(tmp_path_factory.mktemp("matrix")) as (lab, panel):
        for name in NAMES:
            lab.add(name)
        lab.wire("two-switches")
        set_up_switches(lab)
        bring_up(lab, panel)
        yield lab, panel


def card(unit):
    return card_of(unit.kernel.interfaces[NIC])


def test_all_pairs_never_meet_on_the_link_between_switches(six):
    panel = six[1]
    assert panel.cli("bandwidth", "c")[0] == 2
    _, report = panel.cli("validate", "c", "--all-pairs", "--seconds", "1")
    assert causes(report) == [] and len(report["bandwidth"]) == 30
    assert {port["node"] for port in report["ports"] if port["switch"] == "a's switch"} == FIRST
    assert [port["counters"]["packet_seq_err"] for port in report["ports"]] == [0] * 6
    matrix = panel.cli("bandwidth", "c")[1]["matrix"]
    assert [[gbps and gbps > 184 for gbps in row] for row in matrix["gbps"]] == [
        [source != target or None for target in NAMES] for source in NAMES
    ]


def test_tests_that_meet_on_a_link_that_latency_hid_run_again_alone(six, monkeypatch):
    monkeypatch.setattr(perftest, "SWITCH_USEC", 0)
    _, report = six[1].cli("validate", "c", "--all-pairs", "--seconds", "1")
    assert causes(report) == [] and min(flow["gbps"] for flow in report["bandwidth"]) > 184
    assert any("shared a link" in result["summary"] for result in report["results"])


def test_pfc_is_previewed_outlasts_a_reboot_ends_the_drops_and_is_undone(six):
    lab, panel = six

    def one_way():
        report = panel.cli("validate", "c", "--load", "--seconds", "3")[1]
        assert all(
            (flow["from"] in FIRST) != (flow["to"] in FIRST)
            for load in report["load"]
            for flow in load["flows"]
        )
        return report["load"][0], causes(report)

    load, found = one_way()
    assert (load["word"], found) == ("Healthy, with resends", [])
    lab["b"].run("dcb", "app", "add", "dev", NIC, "dscp-prio", "26:4")
    preview = panel.cli("lossless", "c", "--dry-run")[1]
    assert preview["needed_on"] == list(NAMES) and card(lab["a"]) == Card()
    status, made = panel.cli("lossless", "c", "--yes")
    assert (status, made["needed_on"]) == (0, list(NAMES))
    assert panel.cli("lossless", "c", "--yes")[1]["needed_on"] == []
    assert (
        "dcb pfc set"
        in panel.cli("audit", "c", "--action", "job.end")[1]["entries"][0]["after"]["changed on a"]
    )
    assert one_way()[0]["word"] == "PFC is ignored"

    set_up_switches(lab, lossless=True)
    boot = lab["a"].boot_id
    lab["a"].reboot()

    def has_booted_with_pfc():
        with lab.lock:  # half way through a boot, the unit has no interfaces
            return lab["a"].running and lab["a"].boot_id != boot and card(lab["a"]).pauses_roce

    wait_for(has_booted_with_pfc, "PFC after a boot")
    load, found = one_way()
    assert (load["word"], found) == ("Healthy", []) and all(
        flow["counters"]["rx_pause"] for flow in load["flows"]
    )

    assert panel.cli("lossless", "c", "--off", "--yes")[0] == 0
    assert (card(lab["a"]), card(lab["b"])) == (Card(), Card(dscp={26: 4}))
    assert not any(unit.read(UNIT_PATH) for unit in lab.units.values())


def test_a_change_that_is_not_the_previewed_one_is_refused(six):
    lab, panel = six
    preview = panel.cli("lossless", "c", "--dry-run")[1]["job"]
    lab["c"].run("dcb", "pfc", "set", "dev", NIC, "prio-pfc", "3:on")
    body = {"cluster": "c", "kind": "lossless", "params": {"preview": preview}}
    job = panel.api("POST", "jobs", json=body).raise_for_status().json()["id"]
    wait_for(lambda: panel.api("GET", f"jobs/{job}/events").json()["ended"], "the job to end")
    assert (
        "changed since the preview" in panel.api("GET", f"jobs/{job}").text
        and card(lab["a"]) == Card()
    )
    assert causes(panel.cli("validate", "c")[1]) == [("lossless.agree", "c")]
    lab["c"].run("dcb", "pfc", "set", "dev", NIC, "prio-pfc", "3:off")


def test_a_missing_tool_stops_the_change_and_one_that_fails_midway_is_taken_back(six):
    lab, panel = six
    lab["d"].spec.missing = ["dcb"]
    assert (
        causes(panel.cli("lossless", "c", "--yes")[1]) == [("lossless.refused", "d")]
        and card(lab["a"]) == Card()
    )
    lab["d"].spec.missing = ["systemctl"]
    assert causes(panel.cli("lossless", "c", "--yes")[1]) == [("lossless.failed", "d")]
    assert card(lab["d"]) == Card() and not lab["d"].read(UNIT_PATH) and card(lab["a"]).pauses_roce
    lab["d"].spec.missing = []
    assert panel.cli("lossless", "c", "--off", "--yes")[0] == 0 and card(lab["a"]) == Card()


def test_a_shaper_between_the_switches_is_inferred(six):
    lab, panel = six
    set_up_switches(lab, lossless=True)  # which puts RoCE in queue 3
    for switch in lab.switches.values():
        switch.run(
            "/interface ethernet switch qos port set [find name=qsfp56-2-1] egress-rate-queue3=100G"
        )
    _, report = panel.cli("validate", "c", "--full", "--seconds", "1")
    assert causes(report) == [("inferred.trunk", NAMES)]
    assert "a, b, c and d on one side and e and f" in report["results"][0]["summary"]
    assert panel.cli("bandwidth", "c")[0] == 1
    assert "shaper" in report["results"][0]["fix"]


def test_a_managed_switch_and_the_nodes_must_agree(six):
    lab, panel = six

    def agreement():
        return [
            r for r in panel.cli("validate", "c")[1]["results"] if r["check"] == "lossless.agree"
        ]

    for name, switch in lab.switches.items():
        login = ("--address", switch.server.address, "--password-stdin", "--accept-certificate")
        assert panel.cli("switch", "add", "c", name, *login, stdin="switch-demo")[0] == 0
    set_up_switches(lab, lossless=True)
    assert "would ignore its pauses" in agreement()[0]["summary"]
    assert panel.cli("lossless", "c", "--yes")[0] == 0
    assert [result["status"] for result in agreement()] == ["pass"]
    lab.switches["switch2"].run(
        "/interface ethernet switch qos port set [find name=qsfp56-2-1] pfc=disabled"
    )
    assert [(result["status"], result["nodes"]) for result in agreement()] == [("warn", ["e", "f"])]
