from playwright.sync_api import expect

from cluster.network.lossless import UNIT_PATH
from tests.support.by_hand import address_by_hand
from tests.support.driving import barriers, enrol, follow, press


def test_all_pairs_fill_the_heat_map_and_pfc_is_turned_on_from_the_page(page, panel, lab):
    enrol(panel, lab, "a", "b", "c", layout="switch")
    address_by_hand(lab)
    lab["c"].faults.speed[0] = 100_000

    page.goto("/clusters/lab/bandwidth")
    expect(page.get_by_text("Nothing has been measured yet")).to_be_visible()
    page.get_by_label("Test every pair").check()
    page.get_by_label("test under load").check()
    page.get_by_label("seconds per test").fill("1")
    press(page, "Measure")
    expect(page.locator(".heat td.slow")).to_have_count(4)
    expect(page.locator(".heat td.healthy")).to_have_count(2)
    expect(page.locator("#load-1")).to_contain_text("Slow even alone")
    expect(page.locator("#load-2")).to_contain_text("One flow each way")
    assert barriers(page) == []

    press(page, "Preview turning them on")
    expect(page.locator("#diffs")).to_contain_text("dcb pfc set dev enp1s0f0np0 prio-pfc 3:on")
    assert not lab["a"].read(UNIT_PATH)
    press(page, "Make this change")
    expect(page.get_by_text("The change is made.")).to_be_visible()
    assert "ExecStart=dcb" in lab["a"].read(UNIT_PATH)
    follow(page, "Bandwidth")
    expect(page.locator("#matrix")).to_contain_text("before the last change")
