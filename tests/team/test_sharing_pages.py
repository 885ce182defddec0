"""Two people at once, each in a browser, and the command line beside them."""

import csv
import io

import pytest
from playwright.sync_api import expect

from tests.support.by_hand import address_by_hand
from tests.support.driving import PASSWORD, enrol, follow, press
from tests.support.harness import wait_for

SOLO = "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\n"


@pytest.fixture
def ann(page, open_browser, panel, lab):
    """An operator of the pair `lab`."""
    enrol(panel, lab, "spark1", "spark2", layout="pair")
    hers = open_browser()
    hers.goto(panel.cli("invite")[1]["link"])
    hers.get_by_label("Username").fill("ann")
    for field in hers.locator("[type=password]").all():
        field.fill(PASSWORD)
    press(hers, "Create account")
    expect(hers.get_by_role("heading", name="lab")).to_be_visible()
    return hers


def test_a_reservation_shows_live_steers_launches_and_is_overridden(
    page, ann, panel, lab, tmp_path
):
    address_by_hand(lab)
    for unit in lab.units.values():
        unit.run("docker", "pull", "acme/vllm:1")
    for name in ("solo", "other"):
        (tmp_path / f"{name}.yaml").write_text(SOLO)
        assert panel.cli("recipe", "add", tmp_path / f"{name}.yaml")[0] == 0
    assert panel.cli("validate", "lab")[0] == 0
    page.goto("/clusters/lab/")
    ann.goto("/clusters/lab/nodes/spark1")
    follow(ann, "Reserve…")
    ann.get_by_label("Note").fill("<b>thesis</b>")
    press(ann, "Reserve")
    expect(page.locator("#at-work")).to_contain_text("ann reserved spark1 until")
    expect(page.locator("#at-work")).to_contain_text("<b>thesis</b>")

    page.get_by_role("button", name="Test bandwidth").click()
    expect(page.locator("#revalidate .reply")).to_contain_text("ann has reserved spark1")
    expect(page.locator("#revalidate .reply")).not_to_contain_text("UTC")
    page.get_by_label("Reason to override").fill("a new cable")
    page.keyboard.press("Enter")
    expect(ann.locator("#at-work")).to_contain_text("owner: Validate with bandwidth")
    expect(ann.locator("#at-work li")).to_have_count(1)

    assert [rank["node"] for rank in panel.cli("launch", "lab", "solo")[1]["ranks"]] == ["spark2"]
    expect(ann.locator("#at-work")).to_contain_text("command line serves solo on spark2")
    assert panel.cli("reserve", "lab", "--for", "1h", "--nodes", "spark2")[0] == 0
    assert [one["holder"] for one in panel.cli("who")[1]["reservations"]] == ["command line", "ann"]
    launch = ("launch", "lab", "other", "--nodes", "spark1")
    for more, expected in (((), 2), (("--dry-run",), 1)):
        status, found = panel.cli(*launch, *more)
        assert (status, found["results"][0]["check"]) == (expected, "node.reserved")
    assert panel.cli(*launch, "--override", "=urgent")[0] == 0

    ann.goto("/clusters/lab/audit")
    ann.get_by_label("Action").select_option(label="Overrode somebody's reservation or work")
    press(ann, "Search")
    expect(ann.locator(".entries .after")).to_have_text(
        ["After Reason =urgent", "After Reason a new cable"]
    )
    with ann.expect_download() as download:
        follow(ann, "CSV")
    assert (
        panel.cli("audit", "lab", "--action", "claim", "--export", tmp_path / "log.CSV")[1]["count"]
        == 2
    )
    saved = download.value.path().read_bytes()
    assert saved == (tmp_path / "log.CSV").read_bytes()
    assert [row["who"] for row in csv.DictReader(io.StringIO(saved.decode()))] == [
        "command line",
        "owner",
    ]


def test_a_form_follows_others_until_it_is_typed_in_and_then_loses_nothing(page, ann, panel):
    def note(browser):
        return browser.get_by_role("textbox", name="Note")

    def save(browser, text):
        note(browser).fill(text)
        press(browser, "Save note")

    for browser in (page, ann):
        browser.goto("/clusters/lab/cables/spark1:0")
    save(page, "one")
    expect(note(ann)).to_have_value("one")
    held = []
    ann.route("**/note", lambda route: held.append(route), times=1)
    save(ann, "tw")
    note(ann).press("o")  # while it is being saved
    wait_for(lambda: ann.evaluate("1") and held, "the request")[0].continue_()
    expect(note(page)).to_have_value("tw")
    expect(ann.locator("#note header")).to_contain_text("ann")
    press(ann, "Save note")
    expect(note(page)).to_have_value("two")

    note(ann).fill("hers")
    save(page, "his")
    expect(ann.locator("#note header")).to_contain_text("owner")
    press(ann, "Save note")
    expect(ann.locator(".conflict dd")).to_have_text("his")
    expect(note(ann)).to_have_value("hers")
    press(ann, "Replace their change with mine")
    expect(note(page)).to_have_value("hers")
    assert panel.cli("discover", "lab")[0] == 0
    assert panel.cli("note", "lab", "spark1:0")[1]["notes"][0]["text"] == "hers"

    assert panel.api("PUT", "recipes/solo", json={"text": SOLO}).is_success
    page.goto("/recipes/solo/edit")
    page.get_by_label("Recipe text").fill(mine := SOLO.replace("tiny", "huge"))
    expect(page.locator("#outdated")).to_be_hidden()
    assert panel.api("PUT", "recipes/solo", json={"text": SOLO.replace(":1", ":2")}).is_success
    expect(page.locator("#outdated")).to_be_visible()
    press(page, "Save")
    expect(page.locator(".conflict .added")).to_contain_text("acme/vllm:2")
    expect(page.get_by_label("Recipe text")).to_have_value(mine)
