"""A unit that dies under a real panel: its finding, its plug, its model and the clock cap."""

from playwright.sync_api import expect

from tasks.demo import faults
from tests.support.driving import barriers, follow, press
from tests.support.harness import wait_for


def test_a_frozen_unit_is_cycled_and_its_model_answers_with_nobody_present(site):
    plug = site.proven_plug("b", "shelly")
    site.run("plug", "set", "lab", "b", "--cycle-after", 1)
    site.run("launch", "lab", "duo")
    site.await_reading("a", "waiting", lambda count: count == 0)
    faults.inject(site.lab["b"], "memory-leak")
    site.await_reading("b", "memory_available_gib", lambda gib: gib < 1)
    faults.inject(site.lab["b"], "freeze")

    wait_for(lambda: [job["state"] for job in site.jobs("power")] == ["passed"], "the cycle", 90)
    wait_for(site.answers, "the model")
    assert plug.cuts == 1
    site.await_alert("b has booted")
    [died] = [r for r in site.run("validate", "lab")["results"] if r["check"] == "node.died"]
    assert "Memory is the likely cause" in died["summary"]
    happened = [event["text"] for event in site.run("metrics", "lab")["events"]]
    assert {"b stopped answering, likely from memory", "Launch duo"} <= set(happened)


def test_a_model_that_the_memory_guard_killed_just_before_the_freeze_returns(site):
    site.proven_plug("b", "shelly")
    site.run("launch", "lab", "duo")
    faults.inject(site.lab["b"], "memory-leak")
    assert "memory guard on b killed duo" in site.await_alert("duo has stopped")["message"]
    site.settle()
    faults.inject(site.lab["b"], "freeze")
    site.await_trouble("node.reachable")
    site.run("power", "lab", "cycle", "--nodes", "b", "--yes")
    wait_for(site.answers, "the model")


def test_a_death_by_heat_leads_from_its_finding_to_the_plug_and_the_cap(site, page):
    site.proven_plug("b", "tasmota")
    page.goto("/clusters/lab")
    faults.inject(site.lab["b"], "overheat")
    assert "94 °C" in site.await_alert("b is too hot")["message"]
    site.lab["b"].power_off()
    assert "Heat is the likely cause" in site.await_alert("lab has a fault")["message"]
    finding = page.locator("#findings .finding", has_text="Heat is the likely cause")
    expect(finding.locator(".last-minutes tr").last).to_contain_text("94")
    assert barriers(page) == []

    follow(page, "Charts of its last minutes")
    expect(page.locator("#chart-gpu_celsius .legend")).to_contain_text("b 94")
    expect(page.locator("#events")).to_contain_text("b stopped answering, likely from heat")
    assert barriers(page) == []
    follow(page, "Overview")
    press(page, "Cycle the power of b")
    expect(page.locator("main")).to_contain_text("b went down at", timeout=60_000)
    site.settle()
    press(page, "Cap the clock at 2200 MHz")
    wait_for(lambda: site.get("power")["clock_cap"] == 2200, "the cap")
    site.settle()
    assert site.run("validate", "lab")["verdict"] == "pass"


def test_a_unit_that_went_silent_while_it_installed_keeps_its_power(site):
    plug = site.proven_plug("b", "shelly")
    site.run("plug", "set", "lab", "b", "--cycle-after", 1)
    site.lab["b"].write("/var/lib/dpkg/updates/tmp.i", "")
    faults.inject(site.lab["b"], "overheat")
    site.await_reading("b", "gpu_celsius", lambda celsius: celsius == 94)
    faults.inject(site.lab["b"], "freeze")
    assert "was being updated" in site.await_trouble("node.reachable")["outlook"]
    for action in "cycle", "off":
        refusal = site.refusal("power", "lab", action, "--nodes", "b", "--yes", "--force")
        assert refusal["check"] == "power.installing"
    assert plug.cuts == 0


def test_a_plug_that_somebody_switched_off_is_left_off(site):
    plug = site.proven_plug("b", "shelly")
    site.run("plug", "set", "lab", "b", "--cycle-after", 1)
    plug.switch(False)
    assert "so it is left off" in site.await_alert("b was not brought back")["message"]
    assert "not cycled by itself again" in site.await_trouble("node.reachable")["outlook"]
    assert not plug.on


def test_a_unit_that_is_only_cut_off_from_the_panel_keeps_its_power(site):
    plug = site.proven_plug("b", "shelly")
    site.lab["b"].kernel.interfaces["enP7s7"].up = False
    site.lab["b"].server.drop_connections()
    refusal = site.refusal("power", "lab", "cycle", "--nodes", "b", "--yes")
    assert "it answers a over the 200G network" in refusal["summary"]
    assert plug.cuts == 0
    site.run("power", "lab", "cycle", "--nodes", "b", "--yes", "--force")
    assert plug.cuts == 1


def launch_job(site, tmp_path):
    """Starts an endless job on both nodes. Returns a function that reads its deployment."""
    recipe = "runtime: container\ncontainer: acme/vllm:1\nmin_nodes: 2\n"
    (tmp_path / "train.yaml").write_text(recipe + "command: torchrun t.py --steps 99999")
    site.run("recipe", "add", tmp_path / "train.yaml")
    number = site.run("launch", "lab", "train")["deployment"]
    return lambda: site.panel.api("GET", f"deployments/{number}").json()


def test_a_job_on_a_frozen_unit_fails_with_an_alert_and_keeps_both_logs(site, tmp_path):
    site.proven_plug("b", "shelly")
    job = launch_job(site, tmp_path)
    faults.inject(site.lab["b"], "freeze")
    site.run("power", "lab", "cycle", "--nodes", "b", "--yes")
    site.await_alert("train has failed")
    wait_for(lambda: "passed" in [each["state"] for each in site.jobs("clear")], "the clean-up")
    assert job()["state"] == "failed"
    logs = site.panel.run("logs", "lab", "train")
    assert all(f"{node}: step " in logs.stdout + logs.stderr for node in "ab")


def test_a_job_goes_on_if_its_silent_unit_cannot_be_switched(site, tmp_path):
    job = launch_job(site, tmp_path)
    site.lab["b"].kernel.interfaces["enP7s7"].up = False
    site.lab["b"].server.drop_connections()
    site.panel.cli("power", "lab", "off", "--nodes", "b", "--yes")
    assert site.jobs("power") and job()["state"] not in ("stopped", "failed")
    assert site.lab["a"].containers["patchbay-train-rank0"].runs
