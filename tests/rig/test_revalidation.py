"""The watcher on real kernels' links and real reboots."""

import json
import re
import sqlite3
import time
from contextlib import closing

from tests.support.harness import Panel, wait_for


def test_a_reboot_a_kernel_and_a_pulled_cable_are_each_revalidated(rig, tmp_path):
    rig.up(2, "pair")
    rig("address")
    options = {"redis": True, "prefix": [*rig.prefix, "ctl"], "env": {"PATCHBAY_WATCH_SECONDS": 3}}
    with Panel(tmp_path / "home", **options) as panel:

        def run_after(job):
            def ended():
                time.sleep(0.3)
                with closing(
                    sqlite3.connect(panel.home / "patchbay.sqlite3", timeout=30)
                ) as database:
                    query = (
                        "SELECT id, title, verdict, output FROM cluster_job WHERE id > ? AND"
                        " verdict != ''"
                    )
                    return database.execute(query, [job]).fetchone()

            number, title, verdict, output = wait_for(ended, "a run that nobody asked for", 120)
            return number, title, verdict, json.loads(output)["changes"]

        rig.enrol(panel)
        first = panel.cli("validate", "lab", "--full", "--seconds", 1)[1]
        assert first["verdict"] == "pass"
        logins = rig.logins()

        rig("reboot", 2)
        job, *found = run_after(first["job"])
        assert found == ["Revalidate: spark2 rebooted", "pass", []]

        rig("fault", "bad-kernel", 2)
        job, title, _, _ = run_after(job)
        assert "spark2: kernel 6.17.0-1032 to 7.0.0-1019" in title
        assert rig.logins()[0] == logins[0]
        rig("fault", "throttle", 2)
        slow = panel.cli("validate", "lab", "--full", "--seconds", 1)[1]
        assert len(slow["changes"]) == 1
        assert slow["changes"][0].startswith("spark2: kernel 6.17.0-1032 to 7.0.0-1019")
        assert re.search(r"its cable fell from (19|20)\d to 2\d Gb/s", slow["changes"][0])

        rig("unplug", "c1")
        _, title, verdict, changes = run_after(slow["job"])
        cable = "The cable from spark1 Port 0 to spark2 Port 0"
        assert (title, verdict, changes[-1]) == (
            f"Revalidate: {cable} lost its link",
            "fail",
            f"{cable} is gone",
        )
