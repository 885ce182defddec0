"""One pair of simulated units under a real panel whose watcher hurries.

Each test leaves the pair healthy.
"""

import time

import pytest

from tasks.demo.lab import Lab
from tests.support.behind import write
from tests.support.by_hand import change_host_key
from tests.support.harness import Panel, wait_for
from tests.support.webhook import SECRET, Webhook

LOOK = 0.25
CABLE = "The cable from spark1 Port 0 to spark2 Port 0"


class Pair:
    def __init__(self, lab, panel, hook):
        self.lab, self.panel, self.hook = lab, panel, hook

    def get(self, route):
        return self.panel.api("GET", route).json()

    def until(self, condition, what):
        return wait_for(lambda: time.sleep(0.1) or condition(), what)

    def start(self, kind, **params):
        answer = self.panel.api(
            "POST", "jobs", json={"cluster": "lab", "kind": kind, "params": params}
        )
        assert answer.status_code == 201, answer.text
        return answer.json()["id"]

    def ended(self, number):
        return self.until(
            lambda: (job := self.get(f"jobs/{number}"))["ended_at"] and job, f"job {number}"
        )

    def validate(self, **params):
        return self.ended(self.start("validate", **params))

    def newest(self):
        return self.get("jobs?limit=1")["jobs"][0]["id"]

    def next_run(self, after):
        self.until(lambda: self.newest() > after, "a run that nobody asked for")
        return self.ended(after + 1)

    def live(self):
        return {node["node"]: node for node in self.get("clusters/lab/watcher")["nodes"]}

    def switch(self, enabled):
        assert (
            self.panel.api("PATCH", "clusters/lab/watcher", json={"enabled": enabled}).json()[
                "enabled"
            ]
            is enabled
        )

    def idle(self, looks=6):
        time.sleep(looks * LOOK)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    panel = Panel(folder / "home", env={"PATCHBAY_WATCH_SECONDS": LOOK})
    with Lab(folder / "lab", pace=0.2) as lab, Webhook() as hook, panel:
        for name in ("spark1", "spark2"):
            lab.add(name)
        lab.wire("pair", "spark1", "spark2")
        hosts = lab.hosts("spark1", "spark2").split(", ")
        assert (
            panel.cli(
                "add", "lab", *hosts, "--password-stdin", "--accept-host-keys", stdin="spark-demo"
            )[0]
            == 0
        )
        pair = Pair(lab, panel, hook)
        for kind in ("discover", "apply"):
            assert pair.ended(pair.start(kind))["state"] == "passed"
        assert (
            panel.api("POST", "destinations", json={"name": "hook", "url": hook.url}).status_code
            == 201
        )
        yield pair
        assert SECRET not in panel.output
        assert "Traceback" not in panel.output


@pytest.fixture(autouse=True)
def forget_automatic_runs(pair):
    """Or the watcher would rightly slow down from test to test."""
    write(pair.panel, "UPDATE cluster_job SET created_at = '2020-01-01 00:00:00'")


def test_before_the_first_validation_it_only_looks(pair):
    last, logins = pair.newest(), pair.lab["spark1"].logins
    pair.lab["spark2"].power_off()
    pair.until(lambda: pair.live()["spark2"]["reachable"] is False, "spark2 to be missed")
    pair.lab["spark2"].power_on()
    live = pair.until(
        lambda: (nodes := pair.live())["spark2"]["reachable"] and nodes["spark2"], "spark2's return"
    )
    pair.idle()
    assert 0 < live["memory_used_gib"] < live["memory_gib"]
    assert live["gpu_celsius"] > 0
    assert [port["link"] for port in pair.live()["spark2"]["ports"]] == [True, False]
    assert (pair.newest(), pair.lab["spark1"].logins) == (last, logins)


def test_a_pass_is_the_baseline_and_a_quick_one_keeps_its_speeds(pair):
    full = pair.validate(full=True, seconds=1)
    quick = pair.validate()
    assert (full["verdict"], full["output"]["baseline"]) == ("pass", None)
    assert (quick["output"]["changes"], quick["output"]["baseline"]["job"]) == ([], full["id"])
    assert pair.panel.api("DELETE", f"jobs/{quick['id']}").status_code == 204
    baseline = pair.get("clusters/lab/baseline")["baseline"]
    assert baseline["job"] is None
    assert baseline["cables"][0]["gbps"] > 184


def test_an_update_is_revalidated_and_still_news_to_the_owner(pair):
    last = pair.validate()["id"]
    for name in ("spark1", "spark2"):
        pair.lab[name].write(
            "/etc/dgx-release", 'DGX_NAME="DGX Spark"\nDGX_OTA_VERSION="9.9.9"\n', 0o644
        )
    run = pair.next_run(last)
    assert (run["verdict"], run["started_by"]) == ("pass", None)
    assert "to DGX OS 9.9.9" in run["title"]
    told = pair.panel.run("validate", "lab").stdout.splitlines()
    assert told[0].startswith("Changed since the baseline")
    assert told[1].endswith("to DGX OS 9.9.9")
    assert pair.validate()["output"]["changes"] == []
    assert pair.panel.cli("compare", "lab", last)[1]["changes"] == run["output"]["changes"]


def test_a_reboot_while_the_panel_was_off_is_noticed(pair):
    last = pair.validate()["id"]
    pair.panel.stop()
    pair.lab["spark2"].power_off()
    pair.lab["spark2"].power_on()
    pair.panel.start()
    run = pair.next_run(last)
    assert (run["title"], run["verdict"], run["output"]["changes"]) == (
        "Revalidate: spark2 rebooted",
        "pass",
        [],
    )
    assert not pair.get("clusters/lab")["validation"]["out_of_date"]
    assert pair.hook.messages == []


def test_a_pulled_cable_is_told_once_though_the_first_delivery_fails(pair):
    last = pair.validate()["id"]
    pair.hook.status = 503
    pair.lab.unplug("spark1:0")
    run = pair.next_run(last)
    assert (run["title"], run["verdict"]) == (f"Revalidate: {CABLE} lost its link", "fail")
    assert run["output"]["changes"] == [f"{CABLE} is gone"]
    pair.until(
        lambda: "503" in pair.get("destinations")["destinations"][0]["error"], "the failure to show"
    )
    pair.hook.status = 200
    pair.until(lambda: pair.hook.messages, "the retry")
    assert pair.newest() == run["id"]
    assert pair.validate()["verdict"] == "fail"

    pair.switch(False)
    pair.lab.plug("spark1:0", "spark2:0", throttle=False)
    for unit in pair.lab["spark1"], pair.lab["spark2"]:
        unit.power_off()
        unit.power_on()
    pair.idle()
    assert pair.newest() == run["id"] + 1
    pair.switch(True)
    assert pair.next_run(run["id"] + 1)["verdict"] == "pass"
    pair.until(lambda: len(pair.hook.messages) > 1, "word of the recovery")
    fault, recovery = pair.hook.titles
    assert fault == "lab has a fault"
    # At this pace a slow validation loses to the watcher's own alert. test_alerts.py tests their
    # order.
    assert recovery in ("lab is healthy again", "lab is back, but not validated yet")


def test_missed_schedules_run_once_and_give_way_to_a_person(pair):
    last = pair.validate()["id"]
    for schedule in (
        {"every": "hour"},
        {"every": "day", "at": "03:00", "zone": "Asia/Tokyo", "full": True},
    ):
        assert pair.panel.api("POST", "clusters/lab/schedules", json=schedule).status_code == 201
    write(pair.panel, "UPDATE cluster_schedule SET due_at = '2020-01-01 00:00:00'")
    pair.until(lambda: pair.newest() > last, "the scheduled run")
    own = pair.validate(full=True, seconds=1)
    scheduled = pair.ended(last + 1)
    assert (scheduled["title"], scheduled["state"]) == (
        "Scheduled validation with bandwidth",
        "cancelled",
    )
    assert (own["verdict"], own["output"]["changes"]) == ("pass", [])
    pair.idle(4)
    assert pair.newest() == own["id"] == last + 2
    for schedule in pair.get("clusters/lab/schedules")["schedules"]:
        assert (
            pair.panel.api("DELETE", f"clusters/lab/schedules/{schedule['id']}").status_code == 204
        )


def test_a_changed_host_key_is_told_once_and_sent_no_login(pair):
    last, unit, told = pair.newest(), pair.lab["spark2"], len(pair.hook.messages)
    change_host_key(unit)
    unit.power_off()
    unit.power_on()
    pair.until(lambda: len(pair.hook.messages) > told, "word of the key")
    assert "host key of spark2 has changed" in pair.hook.messages[-1]["message"]
    logins, told = unit.logins, len(pair.hook.messages)
    pair.idle()
    assert (unit.logins, len(pair.hook.messages)) == (logins, told)
    assert "host key" in pair.live()["spark2"]["trouble"]
    assert (pair.newest(), pair.live()["spark1"]["reachable"]) == (last, True)
    offered = pair.get("clusters/lab")["nodes"][1]["offered_fingerprint"]
    accepted = pair.panel.api(
        "POST", "clusters/lab/nodes/spark2/host-key", json={"fingerprint": offered}
    )
    assert accepted.is_success, accepted.text
    assert pair.next_run(last)["verdict"] == "pass"
