"""The memory guard and a dying rank, in real containers."""

from tests.harness import wait_for
from tests.rig.test_serving import ENGINES, IMPORT_STAND_IN, STAND_IN, add_recipes, containers


def test_the_memory_guard_acts_without_the_panel_which_then_names_it_and_stops_the_group(rig, start_panel, tmp_path):
    rig.up(2, "pair")
    rig("address")
    for node in rig.nodes:
        rig.sh(node, IMPORT_STAND_IN, stdin=(ENGINES / "stand_in_vllm.py").read_text())
    panel = start_panel()
    rig.enrol(panel)
    add_recipes(panel, tmp_path, duo=STAND_IN + "defaults: {tensor_parallel: 2}\nmemory_floor_gib: 4\n")
    code, launched = panel.cli("launch", "lab", "duo")
    # The stand-in's ranks really do talk over TCP.
    assert (code, [r["status"] for r in launched["results"] if r["check"] == "deployment.rdma"]) == (0, ["warn"])

    panel.stop()
    rig.sh(1, "gb10-hardware set mem_available_kb=5000000")
    rig.sh(2, "gb10-hardware set mem_available_kb=3000000")
    wait_for(lambda: "Exited (137)" in rig.sh(2, "docker ps --all"), "the guard")
    assert rig.sh(1, "ls /run/patchbay-memory || true") == ""

    panel.env["PATCHBAY_WATCH_SECONDS"] = "0.5"
    panel.start()
    wait_for(lambda: containers(rig) == [], "the group to be stopped")
    said = "The memory guard on spark2 killed duo: 2.9 GiB was left, and its floor is 4.0."
    wait_for(lambda: any(said.encode() in path.read_bytes() for path in panel.home.glob("*.sqlite3*")), "the cause")
    assert not any(rig.sh(node, "systemctl list-units --plain --no-legend 'memory-guard-*'") for node in rig.nodes)
