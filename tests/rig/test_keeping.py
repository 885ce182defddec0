"""The memory guard, a dying rank and a power cut, in real containers."""

import pytest

from tests.rig.test_serving import ENGINES, IMPORT_STAND_IN, STAND_IN, add_recipes, containers
from tests.support.harness import wait_for

pytestmark = pytest.mark.e2e


def test_the_memory_guard_and_a_power_cut_are_named_as_causes(rig, start_panel, tmp_path):
    rig.up(2, "pair")
    rig("address")
    for node in rig.nodes:
        rig.sh(node, IMPORT_STAND_IN, stdin=(ENGINES / "stand_in_vllm.py").read_text())
    panel = start_panel()
    rig.enrol(panel)
    add_recipes(
        panel, tmp_path, duo=STAND_IN + "defaults: {tensor_parallel: 2}\nmemory_floor_gib: 4\n"
    )
    code, launched = panel.cli("launch", "lab", "duo")
    # The stand-in's ranks really do talk over TCP.
    assert (
        code,
        [r["status"] for r in launched["results"] if r["check"] == "deployment.rdma"],
    ) == (0, ["warn"])

    panel.stop()
    rig.sh(1, "gb10-hardware set mem_available_kb=5000000")
    rig.sh(2, "gb10-hardware set mem_available_kb=100000")
    wait_for(lambda: "Exited (137)" in rig.sh(2, "docker ps --all"), "the guard")
    assert rig.sh(1, "ls /run/patchbay-memory || true") == ""

    panel.env["PATCHBAY_WATCH_SECONDS"] = "0.5"
    panel.start()
    wait_for(lambda: containers(rig) == [], "the group to be stopped")
    said = "The memory guard on spark2 killed duo: 0.1 GiB was left"
    wait_for(lambda: said in outage(panel), "the cause")
    guards = "systemctl list-units --plain --no-legend 'memory-guard-*'"
    wait_for(lambda: not any(rig.sh(node, guards) for node in rig.nodes), "the guards to be lifted")

    for node in rig.nodes:
        rig.sh(node, "gb10-hardware set mem_available_kb=120000000")
    code, again = panel.cli("relaunch", "lab", "duo")
    assert (code, again["endpoint"], again["api_key"]) == (
        0,
        launched["endpoint"],
        launched["api_key"],
    )
    rig("off", 1)
    wait_for(lambda: "spark1 is off" in outage(panel), "the power cut to show")
    assert panel.cli("stop", "lab", "duo")[1]["verdict"] == "warn"
    rig("reboot", 1)
    wait_for(lambda: not outage(panel), "the rank on spark1 to be removed")
    assert containers(rig) == []


def outage(panel):
    return " ".join(
        one["summary"] for one in panel.cli("status", "lab")[1]["clusters"][0]["outages"]
    )
