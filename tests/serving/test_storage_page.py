"""The Storage page, on simulated nodes."""

import pytest
from playwright.sync_api import expect

from tests.support.by_hand import address_by_hand
from tests.support.driving import enrol, press

pytestmark = pytest.mark.e2e

RECIPE = "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\ndefaults: {tensor_parallel: 2}"


def test_a_model_is_downloaded_ahead_and_can_be_deleted_only_once_stopped(
    page, panel, lab, tmp_path
):
    enrol(panel, lab, "a", "b", layout="pair")
    address_by_hand(lab)
    recipe = tmp_path / "duo.yaml"
    recipe.write_text(RECIPE)
    assert panel.cli("recipe", "add", recipe)[0] == 0
    lab.units["a"].faults.no_registry = True  # so b fetches, and a copies
    page.goto("/clusters/lab/storage")
    page.get_by_label("b", exact=True).check()
    press(page, "Download")
    expect(page.locator("#cached tbody tr")).to_have_count(1)
    expect(page.locator("#cached tbody tr")).to_contain_text("1.0 GB")

    code, launched = panel.cli("launch", "lab", "duo")
    assert code == 0, launched
    expect(page.get_by_text("In use by duo")).to_have_count(2)
    assert panel.cli("stop", "lab", "duo")[0] == 0
    page.reload()
    page.get_by_role("button", name="Delete", exact=True).first.click()
    expect(page.locator("#cached tbody tr")).to_have_count(1)
    assert [row["node"] for row in panel.api("GET", "clusters/lab/storage").json()["cached"]] == [
        "b"
    ]

    lab.units["b"].power_off()
    press(page, "Check the disks")
    expect(page.get_by_text("b could not be read, so models there are not listed.")).to_be_visible()
