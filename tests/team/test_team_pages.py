from playwright.sync_api import expect

from tests.support.driving import follow, join, press


def test_a_teammates_page_follows_their_role_and_a_status_link_its_revocation(
    page, open_browser, panel
):
    panel.api("POST", "clusters", json={"name": "lab"})
    page.goto("/clusters/lab/people")
    page.locator("#invite select").select_option("viewer")
    page.get_by_label("For whom").fill("the guest")
    press(page, "Make a link")
    expect(page.locator("#invitations")).to_contain_text("Makes its user viewer of lab")
    guest = join(open_browser(), page.locator("#invite code").inner_text(), "guest")
    guest.goto("/clusters/lab/settings")
    expect(guest.locator("main form")).to_have_count(0)

    press(page, "Operator")
    expect(guest.locator("#describe")).to_be_visible()
    expect(guest.locator("#delete")).to_have_count(0)
    press(page, "Viewer")
    expect(guest.locator("#describe")).to_have_count(0)
    follow(guest, "Clusters")
    expect(guest.locator(".tile")).to_have_count(1)
    press(page, "Remove guest")
    expect(guest.locator(".tile")).to_have_count(0)

    page.get_by_role("button", name="Make a status link").dblclick()
    link = page.locator("#add-status-link code").inner_text()
    wall = open_browser()
    wall.goto(link)
    expect(wall.get_by_role("heading", name="Not validated yet")).to_be_visible()
    press(page, "Revoke status link 1")
    expect(page.locator("#status-link-1")).to_have_count(0)
    assert wall.request.get(link).status == 404
    assert panel.api("GET", "clusters/lab/status-links").json()["status_links"] == []
    wall.close()
