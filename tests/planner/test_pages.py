"""From a question to a cluster whose cables are checked against the plan, and on to its file."""

from playwright.sync_api import expect

from tests.support.driving import follow, press


def test_a_plan_becomes_a_cluster_and_a_file(page, panel, lab):
    follow(page, "Planner")
    page.get_by_label("Qwen3.5-397B-A17B").check()
    page.get_by_label("Units").first.select_option("")
    press(page, "Plan")
    expect(page.locator("#wishes")).to_contain_text("Your models on 3 units")
    expect(page.locator("#parts")).to_contain_text("$435")
    follow(page, "Printable cable list")
    expect(page.locator("#cable-list tbody tr").last).to_have_text(
        "3 spark3 Port 0 spark1 Port 1 cable"
    )
    follow(page, "Back")
    page.get_by_label("Name", exact=True).fill("lab")
    press(page, "Create cluster")
    expect(page.locator("#planned")).to_contain_text("3 units of 3 still to add")

    logins = [lab.add(name).login for name in ("ada", "bo", "cy")]
    for near, far in (("ada:0", "bo:1"), ("bo:0", "cy:1")):
        lab.plug(near, far, throttle=False)
    assert (
        panel.cli(
            "add", "lab", *logins, "--password-stdin", "--accept-host-keys", stdin="spark-demo"
        )[0]
        == 0
    )
    expect(page.locator("#planned")).to_contain_text("Every unit is here")
    page.goto("/clusters/lab/setup/cables")
    expect(page.locator("#advice")).to_contain_text(
        "ada Port 1 leads to nothing; in the plan, to cy Port 0"
    )

    page.goto("/clusters/lab/settings")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export lab.yaml").click()
    page.goto("/")
    page.get_by_text("Import a cluster file").click()
    page.get_by_label("Cluster file").set_input_files(download.value.path())
    press(page, "Import")
    expect(page.locator("#import")).to_contain_text("There is already a cluster named lab")
    page.get_by_label("Call the cluster").fill("copy")
    press(page, "Import")
    expect(page.locator("[name=hosts]")).to_have_value("\n".join(logins))
