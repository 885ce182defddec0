"""A pair becomes a ring of four, by following the guide."""

from playwright.sync_api import expect

from tests.support.driving import enrol, follow, press


def test_the_guide_leads_from_a_pair_to_a_routed_ring(page, panel, lab):
    enrol(panel, lab, "a", "b", layout="pair")
    assert panel.cli("apply", "lab", "--yes")[0] == 0
    page.goto("/clusters/lab/grow")
    expect(page.locator("#wanted h2")).to_have_text("Ring of 3")
    page.locator("#goal").get_by_label("Nodes").select_option("4")
    page.wait_for_url("**/grow?size=4")
    follow(page, "Ring")
    guide = page.url
    expect(page.locator("#grow-cables li").first).to_have_text(
        "Move the plug in b Port 0 to b Port 1."
    )
    expect(page.locator("#fate-stays")).to_contain_text("a Port 0 half A")

    units = [lab.add(name) for name in "cd"]
    add = ["add", "lab", *(unit.login for unit in units), "--password-stdin", "--accept-host-keys"]
    assert panel.cli(*add, stdin=units[0].spec.password)[0] == 0
    page.goto(guide)
    expect(page.locator("#grow-nodes")).to_contain_text("Done")
    follow(page, "Move the cables")
    expect(page.locator("#moves li")).to_have_count(4)
    lab.unplug("b:0")
    lab.wire("ring")
    expect(page.locator("#seen .foot")).to_contain_text("Ring of 4")
    expect(page.locator("#moves")).to_have_count(0)
    press(page, "Record this wiring")
    follow(page, "Continue to Network")
    expect(page.locator("#fate-changes")).to_contain_text("b Port 0 half A")
    expect(page.locator("#routes summary")).to_contain_text("16 routes")
    follow(page, "Continue to Apply")
    press(page, "Apply")
    expect(page.locator("#change")).to_contain_text("The plan is applied")

    page.goto(guide)
    expect(page.locator("#grow-apply")).to_contain_text("Done")
    expect(page.locator("#grow-validate")).not_to_contain_text("Done")
    assert (
        not lab["b"]
        .kernel.interfaces["enp1s0f0np0"]
        .holds(lab["b"].kernel.interfaces["enp1s0f1np1"].addresses[0].ip)
    )
    page.goto("/clusters/lab/grow?size=9&layout=ring")
    expect(page.locator("#faults")).to_contain_text("9 nodes cannot be wired as “ring”")
