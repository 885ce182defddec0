"""The Updates page and the demo's Faults page."""

import pytest
from playwright.sync_api import expect

from tests.support.driving import press
from tests.support.harness import Panel, wait_for

pytestmark = pytest.mark.e2e


@pytest.fixture
def panel(tmp_path):
    with Panel(tmp_path / "home", demo=True) as running:
        wait_for(
            lambda: not (running.home / "demo/demo-pair.steps").exists(),
            "the pair to be brought up",
        )
        yield running


def test_a_fault_is_injected_found_and_cleared_and_the_pair_is_updated(page):
    page.goto("/clusters/demo-pair/faults")
    page.get_by_role("combobox", name="Fault").select_option("speed-100g")
    press(page, "Inject")
    expect(page.locator("#injected")).to_contain_text("Negotiate 100G")
    press(page, "Validate")
    expect(page.locator(".finding").first).to_contain_text("100")
    press(page, "Clear")
    expect(page.locator("#injected")).to_contain_text("Nothing is injected")

    page.goto("/clusters/demo-pair/updates")
    press(page, "Check for updates")
    expect(page.locator("#offers")).to_contain_text(
        "5 packages (kernel 6.17.0-1032-nvidia) and 1 firmware update"
    )
    expect(page.locator("#update")).to_contain_text(
        "demo-pair-chat will be stopped for the update, then brought back"
    )
    page.get_by_label("Skip the bandwidth test").check()
    press(page, "Update")
    expect(page.locator("main")).to_contain_text(
        "Updated pair-2, and the quick checks are no worse"
    )
    expect(page.locator("main")).to_contain_text(
        "demo-pair-chat is back on pair-1 and pair-2 with the same key"
    )
    press(page, "Check for updates")
    expect(page.get_by_text("Up to date")).to_have_count(2)
