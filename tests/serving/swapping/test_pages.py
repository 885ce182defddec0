"""Replacing, pinning and scheduling in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.serving.swapping.callers import await_hearing
from tests.support.driving import barriers, follow, press


@pytest.fixture
def panel(pair):
    return pair.panel


def test_a_model_is_replaced_pinned_brought_back_and_scheduled(page, pair):
    pair.serve("coder")
    page.goto("/clusters/lab/deployments")
    follow(page, "Replace with night")
    page.get_by_label("Settings to override").fill("served_model_name=too-large-900b")
    press(page, "Launch")
    expect(page.locator("main")).to_contain_text("coder is back on a and b")
    pair.settle()
    assert barriers(page) == []
    page.get_by_label("Settings to override").fill("")
    page.get_by_label("Replace what runs").check()
    press(page, "Launch")
    await_hearing(pair, "default", "acme/night")
    pair.settle()

    page.goto("/clusters/lab/swapping")
    press(page, "Pin")
    expect(page.locator("#running")).to_contain_text("pinned")
    await_hearing(pair, "coder", "is pinned")
    expect(page.locator("#on-request")).to_contain_text("night holds its nodes, and is pinned.")
    page.get_by_label("Recipe").select_option("day")
    press(page, "Add schedule")
    expect(page.locator("#scheduled-launches")).to_contain_text("Launch day every day at 22:00")
    assert barriers(page) == []
    press(page, "Remove")
    expect(page.locator("#scheduled-launches")).to_contain_text("No launch is scheduled.")
    press(page, "Launch in place of night")
    await_hearing(pair, "default", "acme/coder")
