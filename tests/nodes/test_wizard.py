import json

import pytest
from playwright.sync_api import expect

from tests.support.behind import add_job, write
from tests.support.driving import barriers, enrol, follow, join, press

pytestmark = pytest.mark.e2e

NAMES = ("spark1", "spark2", "spark3")
RECIPE = """\
model: example/tiny
runtime: vllm
container: example/vllm
min_nodes: 3
defaults: {port: 8000, pipeline_parallel: 3}
"""


def test_from_bare_cables_to_a_served_model_while_a_teammate_watches(page, open_browser, lab):
    units = [
        lab.add(name, renderer=("networkd", "NetworkManager")[name == "spark2"]) for name in NAMES
    ]
    page.get_by_label("Name").fill("lab")
    press(page, "Create cluster")
    page.wait_for_url("**/setup/nodes")
    page.goto("/people")
    page.locator("#invite").get_by_label("lab").check()
    press(page, "Make a link")
    teammate = join(open_browser(), page.locator("#invite code").inner_text(), "teammate")

    page.goto("/clusters/lab/setup")
    teammate.locator(".tile").click()
    follow(teammate, "Continue set-up: Nodes")
    steps_done = teammate.locator(".steps .done")

    page.get_by_label("Names or addresses").fill(lab.hosts(*NAMES))
    page.locator("#adding [name=password]").fill(units[0].spec.password)
    press(page, "Add nodes")
    expect(page.locator("#untrusted dd")).to_have_count(3)
    assert not any(unit.passwords_heard for unit in units)
    press(page, "Trust and add")
    expect(teammate.locator("#members tbody tr")).to_have_count(3)
    expect(page.locator("#node-2")).to_contain_text("NetworkManager")
    expect(page.locator("#adding [name=password]")).to_have_value("")

    follow(page, "Continue to Cables")
    expect(page.locator("#standard .cable.planned")).to_have_count(3)
    expect(page.locator("#advice")).to_contain_text("No cable joins")
    lab.plug("spark1:0", "spark2:1")
    expect(page.locator("#seen .cable")).to_have_count(1)
    lab.plug("spark2:0", "spark3:0")
    lab.plug("spark3:1", "spark1:1")
    expect(page.locator("#advice")).to_contain_text("Swap the two cables in spark3")
    expect(page.get_by_role("button", name="Keep this wiring")).to_be_enabled()
    lab.unplug("spark3:0")
    lab.unplug("spark3:1")
    lab.plug("spark2:0", "spark3:1")
    lab.plug("spark3:0", "spark1:1")
    expect(page.locator("#seen .cable.plugged")).to_have_count(3)
    press(page, "Reboot 3 nodes")
    expect(teammate.locator(".banner.busy")).to_contain_text("Reboot is running, started by owner")
    expect(page.locator("#replugged")).to_have_count(0)
    press(page, "Record this wiring")
    expect(steps_done).to_have_count(2)

    follow(page, "Continue to Network")
    expect(page.locator("#diffs .added").first).to_be_visible()
    page.get_by_role("button", name="NVIDIA").click()
    expect(page.locator("#plan")).to_contain_text("192.168.4.1/24")

    follow(page, "Continue to Apply")
    teammate.goto("/clusters/lab/setup/apply")
    press(page, "Apply")
    expect(teammate.locator(".grid tbody th")).to_have_text(list(NAMES))
    expect(steps_done).to_have_count(4)
    assert "192.168.0.1" in units[0].run("ip", "-j", "address").out

    follow(page, "Continue to Validate")
    page.get_by_label("seconds per test").fill("1")
    press(page, "Test bandwidth")
    expect(page.locator("#picture .cable.pass", has_text="Gb/s")).to_have_count(3)
    assert barriers(page) == []

    follow(page, "Continue to Launch")
    page.get_by_label("Recipe text").fill(RECIPE)
    page.locator("#new-recipe [name=name]").fill("tiny")
    press(page, "Save recipe")
    page.get_by_label("Settings to override").fill("port=8123")
    press(page, "Preview")
    expect(page.locator("#ranks")).to_contain_text("NCCL_IB_HCA")
    assert not units[0].containers
    press(page, "Launch")
    expect(steps_done).to_have_count(6)
    expect(page.locator("#running")).to_contain_text("sk-")
    expect(page.get_by_label("Your message")).to_be_visible()
    follow(page, "Finish")

    expect(page.locator("#verdict h2")).to_have_text("Healthy")
    press(page, "Copy the endpoint")
    assert page.evaluate("navigator.clipboard.readText()").endswith(":8123/v1")
    follow(teammate, "Overview")
    press(teammate, "Logs")
    expect(teammate.locator(".log")).to_contain_text("Starting vLLM")
    assert barriers(teammate) == []
    press(page, "Stop")
    expect(page.locator("#running")).to_contain_text("No model is running")
    assert not any(unit.containers for unit in units)
    follow(page, "Jobs")
    expect(page.locator("tr", has_text="Add nodes").locator(".status")).to_have_text(
        ["Done", "Asked about host keys"]
    )


def test_a_refused_login_keeps_what_was_typed(page, lab):
    unit = lab.add("spark1")
    page.get_by_label("Name").fill("my lab")
    press(page, "Create cluster")
    expect(page.get_by_role("alert")).to_contain_text("cannot name a cluster")
    expect(page.get_by_label("Name")).to_have_value("my lab")
    page.get_by_label("Name").fill("lab")
    press(page, "Create cluster")

    page.get_by_label("Names or addresses").fill(unit.login)
    page.locator("#adding [name=password]").fill("not the password")
    press(page, "Add nodes")
    press(page, "Trust and add")
    expect(page.locator("form .banner.fail")).to_contain_text("password")
    expect(page.locator("#adding [name=password]")).to_have_value("not the password")

    page.reload()
    expect(page.get_by_label("Names or addresses")).to_have_value(unit.login)
    page.locator("#adding [name=password]").fill(unit.spec.password)
    page.locator("#adding [name=password]").press("Enter")
    expect(page.locator("#members")).to_contain_text("spark1")


def test_a_plan_edited_by_hand_survives_its_mistakes_and_can_be_rolled_back(page, panel, lab):
    enrol(panel, lab, "spark1", "spark2", layout="pair")
    page.goto("/clusters/lab/setup")
    expect(page.locator("#diffs")).to_be_visible()
    page.get_by_role("button", name="half A", exact=True).press("Enter")
    expect(page.locator("#meaning:popover-open")).to_contain_text("two network interfaces")
    page.keyboard.press("Escape")
    expect(page.locator("#meaning")).to_be_hidden()
    page.get_by_text("Edit by hand").click()
    near, far = (page.get_by_label(f"{name} Port 0 half A") for name in ("spark1", "spark2"))
    near.fill("10.9.8.1")
    far.fill("10.9.8.two")
    press(page, "Preview these addresses")
    expect(page.locator("main")).to_contain_text(
        "“10.9.8.two” for spark2 Port 0 half A is not an IPv4 address"
    )
    expect(near).to_have_value("10.9.8.1")
    far.fill("10.9.8.2")
    press(page, "Preview these addresses")
    expect(page.locator("#diffs")).to_contain_text("10.9.8.2/24")

    follow(page, "Continue to Apply")
    press(page, "Apply")
    expect(page.locator("#change")).to_contain_text("The plan is applied")
    assert "10.9.8.2" in lab["spark2"].run("ip", "-j", "address").out
    follow(page, "Network")
    press(page, "Roll back")
    expect(page.locator("#job-heading ~ .card > header .status")).to_have_text("Done")
    assert "10.9.8.2" not in lab["spark2"].run("ip", "-j", "address").out

    follow(page, "Hardware")
    follow(page, "Network")
    press(page, "Preview the rolled-back plan")
    follow(page, "Continue to Apply")
    other_tab = page.context.new_page()
    other_tab.goto("/clusters/lab/setup/network")
    other_tab.get_by_role("button", name="New addresses").click()
    expect(other_tab.locator("#plan")).to_contain_text("192.168.100.2/24")
    write(panel, "UPDATE cluster_cluster SET description = 'Renamed elsewhere'")
    expect(page.locator("#heading")).to_contain_text("Renamed elsewhere")
    expect(page.locator("#change")).to_contain_text("10.9.8.2/24")


def test_one_unit_is_ticked_from_those_found_and_needs_no_cable(page, panel, lab):
    unit = lab.add("spark1")
    add_job(panel)
    found = json.dumps(
        {"found": [{"name": "spark1.local", "address": "127.0.0.1", "port": unit.port}]}
    )
    write(panel, "UPDATE cluster_job SET kind = 'find', output = ?", [[found]])
    page.goto("/clusters/lab/setup")
    page.get_by_label("spark1.local").check()
    page.get_by_label("User your login").fill(unit.spec.user)
    page.locator("#adding [name=password]").fill(unit.spec.password)
    press(page, "Add nodes")
    press(page, "Trust and add")
    follow(page, "Continue to Cables")
    expect(page.locator("#standard")).to_contain_text("A single node needs no cable")
    follow(page, "Overview")
    follow(page, "Continue set-up: Validate")
    press(page, "Run the quick checks")
    follow(page, "Continue to Launch")

    page.get_by_label("Recipe text").fill("model: [unclosed")
    page.locator("#new-recipe [name=name]").fill("tiny")
    press(page, "Save recipe")
    expect(page.locator("#new-recipe .banner.fail")).to_be_visible()
    expect(page.get_by_label("Recipe text")).to_have_value("model: [unclosed")
    page.get_by_label("Recipe text").clear()
    upload = {"name": "a.yaml", "mimeType": "text/yaml", "buffer": RECIPE.encode()}
    page.get_by_label("Or a file").set_input_files(upload)
    press(page, "Clear")
    expect(page.get_by_label("Or a file")).to_have_value("")
    page.get_by_label("Or a file").set_input_files(upload)
    press(page, "Save recipe")
    expect(page.locator("#choosing dl")).to_contain_text("example/tiny")
