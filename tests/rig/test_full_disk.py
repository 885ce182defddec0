"""A real panel on a small disk that a download fills.

Its nodes are simulated; mounting the disk needs root.
"""

import pytest

from tests.rig.small_disk import SmallDisk
from tests.support import behind
from tests.support.harness import HTTP, Panel, wait_for
from tests.support.webhook import Webhook

FULL, LOW, WELL = (
    "The panel's disk is full",
    "The panel's disk is nearly full",
    "The panel is working normally again",
)


@pytest.fixture
def disk(tmp_path):
    with SmallDisk(tmp_path / "home") as disk:
        disk.add_database()
        yield disk


def refusal(response):
    return response.status_code, response.json()["results"][0]["check"]


def test_a_full_disk_is_told_everywhere_and_the_panel_recovers_by_itself(disk, lab):
    env = {"PATCHBAY_WATCH_SECONDS": 0.3, "PATCHBAY_DATABASE_URL": "", "PATCHBAY_DISK_WARN_GB": ""}
    with Webhook() as hook, Panel(disk.folder, env=env) as panel:
        hosts = [lab.add(name).login for name in "ab"]
        lab.wire("pair")
        assert (
            panel.cli(
                "add", "c", *hosts, "--password-stdin", "--accept-host-keys", stdin="spark-demo\n"
            )[0]
            == 0
        )
        assert panel.cli("discover", "c")[0] == panel.cli("apply", "c", "--yes")[0] == 0
        assert panel.cli("validate", "c")[0] == 0
        panel.api("POST", "destinations", json={"name": "hook", "url": hook.url}).raise_for_status()
        link = panel.api("POST", "clusters/c/status-links", json={}).json()["link"]
        assert HTTP.get(f"{link}/json").json()["headline"] == "Healthy"

        disk.take(disk.free_bytes() - 20 * 2**20)
        wait_for(lambda: LOW in hook.titles, "the warning")
        status, report = panel.cli("status")
        assert (status, report["verdict"], panel.is_healthy()) == (0, "warn", True)

        disk.fill()
        wait_for(lambda: FULL in hook.titles, "the alert")
        status, report = panel.cli("apply", "c", "--yes")
        assert (
            status == 2
            and f"{FULL}: there is no room left for {disk.folder}"
            in report["results"][0]["summary"]
        )
        assert panel.cli("validate", "c")[0] == 0  # in the reserve

        disk.spend_reserve()
        assert refusal(panel.api("POST", "clusters", json={"name": "more"})) == (507, "panel.disk")
        assert refusal(panel.api("POST", "jobs", json={"cluster": "c", "kind": "validate"})) == (
            507,
            "panel.disk",
        )
        status, report = panel.cli("status")
        assert (status, [result["status"] for result in report["results"]]) == (
            1,
            ["fail", "unknown"],
        )
        health = HTTP.get(f"{panel.url}/healthz")
        assert (health.status_code, health.text) == (503, f"{FULL}\n")
        page = HTTP.get(link).text
        assert "Was healthy" in page and "disk is full" in page and str(disk.folder) not in page
        metrics = HTTP.get(
            f"{panel.url}/metrics", headers={"Authorization": f"Bearer {panel.token}"}
        ).text
        assert "patchbay_panel_ok 0.0" in metrics and 'verdict_stale{cluster="c"} 1.0' in metrics

        lab.unplug("a:0")
        wait_for(
            lambda: any(title.endswith("has lost its link") for title in hook.titles),
            "the cable's alert",
        )
        lab.plug("a:0", "b:0", throttle=False)

        disk.free()
        wait_for(lambda: WELL in hook.titles, "the all-clear")
        assert [title for title in hook.titles if "panel" in title] == [LOW, FULL, WELL]
        assert panel.cli("validate", "c")[0] == 0 and panel.is_healthy()
        assert (
            behind.read(panel, "PRAGMA freelist_count")[0][0] * 4096 > 2 * 2**20
        )  # the reserve is back


def test_a_panel_starts_on_a_full_disk_and_says_so(disk):
    with Panel(disk.folder, env={"PATCHBAY_DATABASE_URL": ""}) as panel:
        wait_for(lambda: behind.read(panel, "PRAGMA freelist_count")[0][0] > 100, "the reserve")
    (disk.folder / "spare").unlink()  # an earlier start has given it up
    disk.take(disk.free_bytes())
    with panel.spawn("up", "--port", panel.port) as again:
        try:
            assert "is running at" in again.stdout.readline()
            assert panel.api("GET", "health").json()["results"][0]["summary"].startswith(FULL)
        finally:
            again.terminate()
