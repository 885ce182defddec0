from playwright.sync_api import expect

from tests.support.driving import press


def test_a_password_that_is_not_kept_is_asked_for_and_the_key_is_rotated(page, panel, lab):
    unit = lab.add("one")
    panel.api("POST", "clusters", json={"name": "lab"}).raise_for_status()
    page.goto("/clusters/lab/setup/nodes")
    page.locator("[name=hosts]").fill(unit.login)
    page.locator("[name=password]").fill(unit.spec.password)
    page.get_by_label("Keep the password").uncheck()
    press(page, "Add nodes")
    press(page, "Trust and add")
    expect(page.locator("#members")).to_be_visible()

    questions = []
    page.on("dialog", lambda dialog: questions.append(dialog.message))
    page.goto("/clusters/lab/nodes/one")
    expect(page.get_by_text("No password is kept")).to_be_visible()
    press(page, "Reboot one")
    press(page, "Cancel")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_text("Nothing was started")).to_be_visible()
    assert not panel.api("GET", "jobs", params={"kind": "reboot"}).json()["jobs"]
    press(page, "Reboot one")
    page.get_by_role("dialog").get_by_label("Password").fill(unit.spec.password)
    page.keyboard.press("Enter")
    page.wait_for_url("**/jobs/*")  # as the button that was pressed asks
    expect(page.locator("main").get_by_text("Done").first).to_be_visible()
    assert questions == ["Reboot one now?"] * 2

    page.goto("/security")
    expect(page.get_by_text("asked for each job")).to_be_visible()
    press(page, "Rotate the key")
    expect(page.get_by_text("The key is rotated")).to_be_visible()
    old = unit.read("~/.ssh/authorized_keys").split()[5:7]
    press(page, "Rotate the SSH key")
    expect(page.get_by_text("The panel has a new SSH key")).to_be_visible()
    expect(page.locator("#ssh-key").get_by_text("In use")).to_be_visible()
    assert old[0] == "ssh-ed25519" and old[1] not in unit.read("~/.ssh/authorized_keys")
