from playwright.sync_api import expect

from tests.support.behind import write
from tests.support.driving import follow, press


def test_a_switch_is_added_trusted_checked_and_set_up_from_the_page(page, panel, lab):
    device = lab.add_switch("core")
    for name, leg in (("a", 1), ("b", 5)):
        lab.add(name, renderer="NetworkManager")
        lab.plug(f"{name}:0", f"core qsfp56-dd-1-{leg}", throttle=False)
    assert (
        panel.cli(
            "add", "lab", lab.hosts(), "--password-stdin", "--accept-host-keys", stdin="spark-demo"
        )[0]
        == 0
    )

    page.goto("/clusters/lab/setup/cables")
    expect(page.locator("#advice")).to_contain_text("a Port 0 and b Port 0 each hold a cable")

    page.goto("/clusters/lab/switches")
    page.get_by_label("Address").fill(device.server.address)
    page.get_by_label("Password").fill(device.make.password)
    press(page, "Add switch")
    expect(page.locator("#switch-switch1")).to_contain_text(device.server.fingerprint)
    assert device.requests == []
    press(page, "Accept this certificate")
    expect(page.locator("#switch-check")).to_contain_text(
        "a cable gives no link in qsfp56-dd-1-1 and qsfp56-dd-1-5"
    )

    press(page, "Preview the change")
    expect(page.locator("#diffs .added").first).to_contain_text("speed=200G-baseCR4")
    commands = page.request.get(
        page.get_by_role("link", name="Download the commands").get_attribute("href")
    ).text()
    assert "[find default-name=qsfp56-dd-1-5] l2mtu=9216" in commands
    press(page, "Make this change")
    expect(page.get_by_text("The change is made.")).to_be_visible()

    follow(page, "Switches")
    expect(page.get_by_role("row", name="qsfp56-dd-1-5")).to_contain_text("b Port 0")
    expect(page.get_by_role("row", name="qsfp56-dd-1-5")).to_contain_text("200G")

    page.get_by_text("Record a port by hand").click()
    page.locator("select[name=port]").select_option("qsfp56-1-1")
    write(panel, "UPDATE cluster_cluster SET description = 'Renamed elsewhere'")
    expect(page.locator("#heading")).to_contain_text("Renamed elsewhere")
    expect(page.locator("select[name=port]")).to_have_value("qsfp56-1-1")
    page.goto("/clusters/lab/setup/cables")
    expect(page.locator("#seen .cable.plugged")).to_have_count(2)
    expect(page.locator("#replugged")).to_have_count(0)
