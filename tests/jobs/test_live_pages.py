import pytest
from playwright.sync_api import expect

from tests.support.behind import add_events, add_job, read, write
from tests.support.by_hand import change_host_key
from tests.support.driving import PASSWORD, enrol, follow, press


def test_a_job_replays_after_a_reload_and_can_be_cancelled(page, panel, lab):
    enrol(panel, lab, "spark1", "spark2", layout="pair")
    assert panel.cli("apply", "lab", "--yes")[0] == 0
    page.goto("/clusters/lab/setup")
    page.get_by_label("seconds per test").fill("60")
    press(page, "Test bandwidth")
    follow(page, "Validate with bandwidth")
    expect(page.locator(".grid td.busy").first).to_be_visible()
    page.reload()
    expect(page.locator(".grid td.pass").first).to_be_visible()

    press(page, "Cancel")
    expect(page.locator(".card > header .status")).to_have_text("Cancelled")
    expect(page.locator(".log p").last).to_contain_text("The job has ended.")
    expect(page.locator(".grid td.busy")).to_have_count(0)
    lines, cells = (
        page.locator(".log p").all_text_contents(),
        page.locator(".grid td").all_text_contents(),
    )
    page.reload()
    expect(page.locator(".log p")).to_have_text(lines)
    expect(page.locator(".grid td")).to_have_text(cells)


@pytest.mark.parametrize(
    "path, button", [("", "Revalidate"), ("setup/validate", "Run the quick checks")]
)
def test_a_page_names_the_step_of_a_job_started_there(page, panel, lab, path, button):
    enrol(panel, lab, "spark1", "spark2", layout="pair")
    for command in (["discover", "lab"], ["apply", "lab", "--yes"], ["validate", "lab"]):
        panel.cli(*command)
    page.goto(f"/clusters/lab/{path}")
    step = page.locator("job-step").first
    with lab.lock:  # the nodes cannot answer
        press(page, button)
        expect(step).to_have_text("Step: Read")
        expect(page.get_by_role("button", name=button)).to_be_disabled()
    expect(step).to_be_empty()


def test_a_long_log_follows_filters_searches_and_downloads(page, panel):
    add_job(panel)
    add_events(panel, [1], kind="step", text="Begin")
    add_events(panel, range(2, 50_001))
    page.goto("/jobs/1")
    lines = page.locator(".log p")
    expect(lines.last).to_contain_text("line 50000")
    expect(page.locator(".grid td.pass")).to_have_count(1)
    expect(page.locator("[data-count]")).to_have_text("50,000 lines")
    add_events(panel, [50_001], text="<img src=x> {}")
    expect(lines.last).to_contain_text("<img src=x> 50001")
    page.locator(".log").evaluate("log => log.scrollIntoView()")
    expect(lines.last).to_be_in_viewport()
    expect(lines).to_have_count(500)

    press(page, "Show earlier lines")
    expect(lines.first).to_contain_text("line 49002")
    page.get_by_label("Search the log").fill("LINE 1234")
    expect(lines).to_have_count(11)
    page.get_by_label("Node", exact=True).select_option("odd")
    expect(lines).to_have_count(5)
    expect(page.locator("[data-count]")).to_have_text("5 of 50,001 lines")
    add_events(panel, [50_002, 50_003], text="line 1234, again as {}")
    expect(lines).to_have_count(6)
    page.get_by_label("Search the log").fill("[done] beg")
    expect(lines).to_contain_text(["[done] Begin"])
    page.get_by_label("Search the log").fill("line")
    expect(page.locator("[data-count]")).to_have_text("500 or more of 50,003 lines")
    page.locator(".log").evaluate("log => log.scrollIntoView()")
    expect(lines.last).to_be_in_viewport()
    with page.expect_download() as download:
        follow(page, "Download")
    assert download.value.path().read_text().count("\n") == 50_003


def test_a_page_resumes_when_the_panel_is_back(page, panel, complaints):
    add_job(panel)
    add_events(panel, [1, 2])
    page.goto("/jobs/1")
    expect(page.locator(".log p")).to_have_count(2)
    panel.stop()
    expect(page.locator("#offline")).to_be_visible()
    add_events(panel, [3])
    panel.start()
    expect(page.locator(".log p")).to_contain_text(["line 1", "line 2", "line 3"])
    expect(page.locator(".log p")).to_have_count(3)
    expect(page.locator("#offline")).to_be_hidden()
    while_down = ("ERR_CONNECTION", "Connection closed before receiving a handshake response")
    complaints[:] = [text for text in complaints if not any(part in text for part in while_down)]


def test_a_refresh_disturbs_no_typing_focus_or_fold(page, panel):
    add_job(panel)
    page.goto("/clusters/lab/setup")
    page.get_by_text("Log in with a key or an agent").click()
    page.get_by_label("Names or addresses").fill("spark")
    write(panel, "UPDATE cluster_cluster SET description = 'Renamed elsewhere'")
    theirs = '{"hosts": "theirs", "user": "them"}'
    write(panel, "UPDATE cluster_job SET kind = 'enrol', state = 'errored', params = ?", [[theirs]])
    expect(page.locator("#heading")).to_contain_text("Renamed elsewhere")
    expect(page.get_by_label("User your login")).to_have_value(
        "them"
    )  # a field that was left alone follows
    page.keyboard.type("1")
    expect(page.get_by_label("Names or addresses")).to_have_value("spark1")
    expect(page.get_by_label("Private key")).to_be_visible()

    press(page, "Add nodes")  # it would now log in as somebody whom the reader did not type
    expect(page.locator("#enrol-0-reply")).to_contain_text("nothing was sent")
    assert read(panel, "SELECT COUNT(*) FROM cluster_job") == [(1,)]
    page.get_by_label("Names or addresses").clear()
    press(page, "Add nodes")
    expect(page.locator("#enrol-0-reply")).to_contain_text("No unit was given")


def test_a_changed_host_key_is_reviewed_and_a_node_removed(page, panel, lab):
    enrol(panel, lab, "spark1", "spark2", layout="pair")
    panel.cli("validate", "lab")
    change_host_key(lab["spark2"])
    lab["spark2"].power_cycle()
    page.goto("/clusters/lab/")
    press(page, "Revalidate")
    follow(page, "Review the key")
    press(page, "Accept the new key")
    expect(page.locator(".flash")).to_contain_text("is pinned")
    page.get_by_label("Clean up").check()
    press(page, "Remove spark2")
    expect(page.locator(".card > header .status")).to_have_text("Done")
    follow(page, "Overview")
    expect(page.locator("#picture .unit")).to_have_count(1)

    follow(page, "Manage")
    follow(page, "Settings")
    press(page, "Delete cluster")
    expect(page.get_by_role("heading", name="Set up your first cluster")).to_be_visible()


def test_changing_the_password_and_logging_out(page):
    page.locator(".menu summary").click()
    follow(page, "Change password")
    page.get_by_label("Old password").fill(PASSWORD)
    for field in page.get_by_label("New password").all():
        field.fill("another pass phrase")
    press(page, "Change password")
    expect(page.locator(".flash")).to_contain_text("Your password is changed")
    page.locator(".menu summary").click()
    press(page, "Log out")
    page.goto("/recipes")
    page.get_by_label("Username").fill("owner")
    page.get_by_label("Password").fill("another pass phrase")
    press(page, "Log in")
    expect(page.get_by_role("heading", name="Recipes")).to_be_visible()
