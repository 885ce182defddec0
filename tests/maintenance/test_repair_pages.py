from playwright.sync_api import expect

from tests.support.by_hand import address_by_hand
from tests.support.driving import enrol, follow, press


def test_a_warning_is_accepted_revoked_and_repaired_from_the_page(page, panel, lab):
    enrol(panel, lab, "a", "b", layout="pair")
    address_by_hand(lab)
    lab["b"].write("/etc/nccl.conf", "NCCL_IB_DISABLE=1\n", 0o644)
    assert panel.cli("validate", "lab")[1]["verdict"] == "warn"

    page.goto("/clusters/lab/")
    page.get_by_text("Accept this warning").click()
    page.get_by_label("Reason").fill("Only for <b>tests</b>")
    press(page, "Accept")
    expect(page.locator("#verdict")).to_contain_text("Healthy")
    expect(page.get_by_text("Accepted by owner")).to_contain_text("Only for <b>tests</b>")

    follow(page, "Review or revoke")
    press(page, "Revoke")
    expect(page.get_by_text("Revoked by owner")).to_be_visible()

    follow(page, "Overview")
    page.locator("article.finding").get_by_role("button", name="Preview the repair").click()
    expect(page.locator("#diffs .added")).to_contain_text("+# NCCL_IB_DISABLE=1")
    assert lab["b"].read("/etc/nccl.conf") == "NCCL_IB_DISABLE=1\n"
    press(page, "Make this change")
    expect(page.get_by_text("The change is made.")).to_be_visible()
    assert lab["b"].read("/etc/nccl.conf") == "# NCCL_IB_DISABLE=1\n"
