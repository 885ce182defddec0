"""Six simulated nodes on two RouterOS stand-ins, through a real panel: from bare cables, and each
trap, to a pass.
"""

import copy
import json

import pytest

from cluster.network.switches import crs812
from tasks.demo import faults
from tasks.demo.lab import Lab
from tasks.demo.routeros import switch_faults
from tasks.demo.state.switch_menus import SCHEDULER
from tests.support.by_hand import change_certificate
from tests.support.harness import Panel, wait_for

FULL = ("--full", "--seconds", "1")
PASSWORD = "switch-demo"


def causes(report):
    return [
        r
        for r in report["results"]
        if r["status"] in ("fail", "warn", "unknown") and not r["caused_by"]
    ]


def named(report):
    return sorted({result["check"] for result in causes(report)})


def settings(lab):
    """Less the speed of a port that negotiates, which a switch neither shows nor uses."""
    with lab.lock:
        menus = copy.deepcopy({name: device.menus for name, device in lab.switches.items()})
    for row in (row for one in menus.values() for rows in one.values() for row in rows):
        if row.get("auto-negotiation") == "true":
            row.pop("speed", None)
    return menus


def repair(panel, *more):
    code, report = panel.cli("switch", "apply", "c", "--yes", *more)
    assert (code, causes(report)) == (0, [])
    return report


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """The bring-up, with what each step reported."""
    folder, said = tmp_path_factory.mktemp("switches"), {}
    with (
        Lab(folder / "lab", pace=0.2) as lab,
        Panel(folder / "home", env={"PATCHBAY_WATCH_SECONDS": 3600}) as panel,
    ):
        for number in range(1, 7):
            lab.add(f"n{number}", renderer="NetworkManager" if number % 2 else "networkd")
        lab.wire("two-switches")
        assert (
            panel.cli(
                "add",
                "c",
                lab.hosts(),
                "--password-stdin",
                "--accept-host-keys",
                stdin="spark-demo",
            )[0]
            == 0
        )
        for name, device in lab.switches.items():
            adding = (
                "switch",
                "add",
                "c",
                name,
                "--address",
                f"https://{device.server.address}/webfig/",
            )
            trust = ["--accept-certificate"] if name == "switch2" else []
            said[name] = panel.cli(*adding, "--password-stdin", *trust, stdin=PASSWORD)
        said["asked untrusted"] = list(lab.switches["switch1"].requests)
        assert (
            panel.cli(
                "switch",
                "trust",
                "c",
                "switch1",
                lab.switches["switch1"].server.fingerprint.upper(),
            )[0]
            == 0
        )
        said["bare"], said["check"] = (
            panel.cli("discover", "c")[1],
            panel.cli("switch", "check", "c"),
        )
        said["factory"], said["dry run"] = (
            settings(lab),
            panel.cli("switch", "apply", "c", "--dry-run")[1],
        )
        said["after dry run"], said["apply"] = settings(lab), repair(panel)
        said["backup"] = copy.deepcopy(lab.switches["switch1"].files)
        said["discover"] = panel.cli("discover", "c")[1]
        assert panel.cli("apply", "c", "--yes")[0] == 0
        said["validate"] = panel.cli("validate", "c", *FULL)[1]
        yield lab, panel, said


def test_no_request_is_sent_before_the_certificate_is_accepted(story):
    lab, _, said = story
    code, report = said["switch1"]
    assert code == 2 and report["offered_certificate"] == lab.switches["switch1"].server.fingerprint
    assert said["asked untrusted"] == [] and said["switch2"][0] == 0


def test_bare_cables_are_blamed_on_the_switches(story):
    said = story[2]
    assert causes(said["bare"])[0]["check"] == "switch.link"
    assert "each hold a cable" in json.dumps(said["bare"]) and "while running" not in json.dumps(
        said["discover"]
    )
    assert said["check"][0] == 1
    assert named(said["check"][1]) == ["switch.l2mtu", "switch.link", "switch.rstp", "switch.trunk"]


def test_one_change_and_a_backup_lead_to_a_passing_full_validation(story):
    _, panel, said = story
    assert said["after dry run"] == said["factory"] and said["apply"]["changed_switches"] == [
        "switch1",
        "switch2",
    ]
    assert said["backup"] == {"patchbay-before.backup": said["factory"]["switch1"]}
    assert said["discover"]["topology"] == "switch"
    report = said["validate"]
    assert (report["verdict"], causes(report)) == ("pass", [])
    passed = {result["check"] for result in report["results"] if result["status"] == "pass"}
    assert passed >= {
        "bandwidth",
        *(f"switch.{name}" for name in ("speed", "fec", "l2mtu", "offload", "rstp", "shaper")),
    }
    crossing = [
        row["gbps"] for row in report["bandwidth"] if (row["from"] > "n4") != (row["to"] > "n4")
    ]
    assert len(crossing) >= 2 and min(crossing) > 184
    assert repair(panel)["changed_switches"] == []


def test_ports_and_the_link_are_learnt(story):
    lab, panel, _ = story
    rows = [
        (one["name"], row)
        for one in panel.cli("switch", "list", "c")[1]["switches"]
        for row in one["ports"]
    ]
    seats = {
        f"{row['node']['node']}:{row['node']['port']}": f"{name} {row['port']}"
        for name, row in rows
        if row["node"]
    }
    assert seats == {cable.ends[0]: cable.jack for cable in lab.cables}
    assert [(name, row["port"], row["link"]["switch"]) for name, row in rows if row["link"]] == [
        ("switch1", "qsfp56-2-1", "switch2"),
        ("switch2", "qsfp56-2-1", "switch1"),
    ]


@pytest.mark.parametrize(
    ("trap", "check", "consequence"),
    [
        ("breakout", "switch.link", "link.up"),
        ("l2mtu", "switch.l2mtu", "ping.jumbo"),
        ("rstp", "switch.rstp", "bandwidth"),
        ("second-bridge", "switch.offload", "bandwidth"),
    ],
)
def test_each_trap_is_named_with_its_consequences_under_it_and_fixed(
    story, trap, check, consequence
):
    lab, panel, _ = story
    switch_faults.inject(list(lab.switches.values()), trap)
    measuring = FULL if consequence == "bandwidth" else ()
    code, report = panel.cli("validate", "c", *measuring)
    repair(panel)
    assert (code, named(report), report["results"][0]["repair"]) == (1, [check], "switch")
    assert consequence in {
        r["check"] for r in report["results"] if r["caused_by"].startswith(f"{check}@")
    }
    keys = [result["key"] for result in report["results"] if result["check"] == check]
    assert len(keys) == len(set(keys))
    assert causes(panel.cli("validate", "c", *measuring)[1]) == []


def test_a_shaper_that_holds_nothing_back_hides_no_slow_node(story):
    lab, panel, _ = story
    lab.switches["switch2"].run(
        "/interface ethernet switch qos port set [find name=qsfp56-2-1] egress-rate-queue3=100G"
    )
    faults.inject(lab["n5"], "throttle")
    report = panel.cli("validate", "c", *FULL)[1]
    faults.clear(lab["n5"], "throttle")
    repair(panel)
    assert [cause["check"] for cause in causes(report)] == ["bandwidth", "switch.shaper"]
    assert causes(panel.cli("validate", "c", *FULL)[1]) == []


@pytest.fixture
def stranger(story):
    """A third switch in its factory state, which gives no link. n2's cable is pulled meanwhile."""
    lab = story[0]
    device = lab.add_switch("other")
    lab.join("switch1 qsfp56-1-1", "other qsfp56-1-1")
    lab.unplug("n2:0")
    yield
    if lab["n2"].cable(0):
        lab.unplug("n2:0")
    with lab.lock:
        del lab.trunks[-1], lab.switches["other"]
    device.close()
    lab.plug("n2:0", "switch1 qsfp56-dd-1-5", throttle=False)


def test_a_pulled_cable_is_not_blamed_on_a_strangers_dark_port(story, stranger):
    _, panel, _ = story
    assert named(panel.cli("validate", "c")[1]) == ["link.up"]
    assert panel.cli("switch", "apply", "c", "--dry-run")[1]["changed_switches"] == []


def test_a_change_that_is_cancelled_midway_is_taken_back_at_once(story, stranger):
    lab, panel, _ = story
    lab.plug(
        "n2:0", "other qsfp56-dd-1-1", throttle=False
    )  # the change waits in vain for this link
    before = settings(lab)
    body = {
        "cluster": "c",
        "kind": "switch_apply",
        "params": {"revert_after": 600, "lossless": True},
    }
    job = panel.api("POST", "jobs", json=body).json()["id"]
    wait_for(lambda: lab.switches["switch2"].qos("qsfp56-dd-1-1")["pfc"] != "disabled", "an edit")
    panel.api("POST", f"jobs/{job}/cancel")
    ended = wait_for(
        lambda: (found := panel.api("GET", f"jobs/{job}").json())["verdict"] and found, "the job"
    )
    assert (ended["state"], settings(lab)) == ("cancelled", before)
    assert "The earlier settings are in place on switch1 and switch2." in [
        r["summary"] for r in ended["results"]
    ]


def test_a_switch_that_is_cut_off_by_the_change_reverts_by_itself(story):
    lab, panel, _ = story
    second = lab.switches["switch2"]
    switch_faults.inject([second], "rstp")
    switch_faults.inject(list(lab.switches.values()), "l2mtu")
    second.make.lan_over_trunks, before = False, settings(lab)
    code, report = panel.cli("switch", "apply", "c", "--yes", "--revert-after", "5")
    after, second.make.lan_over_trunks = settings(lab), True
    repair(panel)
    assert (code, report["changed_switches"], after) == (1, [], before)
    assert (
        report["results"][-1]["summary"]
        == "The earlier settings are in place on switch1 and switch2."
    )


def test_without_a_scheduler_nothing_is_changed(story):
    lab, panel, _ = story
    switch_faults.inject(list(lab.switches.values()), "fec-off")
    lab.switches["switch2"].make.scheduler, before = False, settings(lab)
    code, report = panel.cli("switch", "apply", "c", "--yes")
    after, lab.switches["switch2"].make.scheduler = settings(lab), True
    repair(panel)
    assert (code, after) == (1, before) and "device-mode update scheduler=yes" in causes(report)[0][
        "fix"
    ]


def test_a_change_that_is_not_the_previewed_one_is_refused(story):
    lab, panel, _ = story
    switch_faults.inject([lab.switches["switch1"]], "fec-off")
    preview = panel.cli("switch", "apply", "c", "--dry-run")[1]["job"]
    switch_faults.inject([lab.switches["switch1"]], "shaper")
    before, body = (
        settings(lab),
        {"cluster": "c", "kind": "switch_apply", "params": {"preview": preview}},
    )
    job = panel.api("POST", "jobs", json=body).json()["id"]
    ended = wait_for(
        lambda: (found := panel.api("GET", f"jobs/{job}").json())["verdict"] and found, "the job"
    )
    after = settings(lab)
    repair(panel)
    assert after == before and "changed since the preview" in ended["results"][0]["summary"]


def test_pfc_and_ecn_go_on_and_off(story):
    _, panel, _ = story

    def lossless():
        rows = (
            row for one in panel.cli("switch", "list", "c")[1]["switches"] for row in one["ports"]
        )
        return {row["seen"]["lossless"] for row in rows if row["node"] or row["link"]}

    repair(panel, "--lossless", "on")
    assert lossless() == {True}
    repair(panel, "--lossless", "off")
    assert lossless() == {False}
    off, on = (
        entry["after"]
        for entry in panel.cli("audit", "c", "--action", "job.end", "--limit", 2)[1]["entries"]
    )
    assert (
        "pfc" in on["changed on switch1"] and on["changed on switch2"] != off["changed on switch2"]
    )


def test_a_new_certificate_gets_no_password_and_costs_only_that_switch(story):
    lab, panel, _ = story
    device = lab.switches["switch1"]
    change_certificate(device)
    device.requests.clear()
    report = panel.cli("validate", "c")[1]
    assert (report["verdict"], named(report), device.requests) == ("warn", ["switch.read"], [])
    assert device.server.fingerprint in causes(report)[0]["summary"]
    assert panel.cli("switch", "trust", "c", "switch1", device.server.fingerprint)[0] == 0
    assert causes(panel.cli("validate", "c")[1]) == []


def test_the_password_is_nowhere_in_the_clear(story):
    _, panel, said = story
    answers = [panel.api("GET", route).text for route in ("clusters/c/switches", "jobs")]
    assert PASSWORD not in json.dumps([said, answers])
    files = [path for path in panel.home.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in [*files, panel.log])


def test_when_the_panel_dies_midway_the_switch_reverts(story):
    """Last, since it ends the panel."""
    lab, panel, _ = story
    device = lab.switches["switch1"]
    switch_faults.inject([device], "l2mtu")
    before, changed = settings(lab), device.changed

    def kill_at_first_edit(path, row):
        changed(path, row)
        if path != SCHEDULER and panel.process.poll() is None:
            panel.kill()

    device.changed = kill_at_first_edit
    panel.api(
        "POST", "jobs", json={"cluster": "c", "kind": "switch_apply", "params": {"revert_after": 8}}
    )
    wait_for(lambda: panel.process.poll() is not None, "the first edit")
    wait_for(lambda: settings(lab) == before, "the switch to revert")


def test_one_change_readies_all_six_ports_of_a_factory_switch(tmp_path):
    with Lab(tmp_path / "lab", pace=0.2) as lab, Panel(tmp_path / "home") as panel:
        lab.add_switch("switch1")
        for number, port in enumerate(crs812.PORTS, 1):
            lab.add(f"n{number}")
            lab.plug(f"n{number}:0", f"switch1 {port}", throttle=False)
        assert (
            panel.cli(
                "add",
                "c",
                lab.hosts(),
                "--password-stdin",
                "--accept-host-keys",
                stdin="spark-demo",
            )[0]
            == 0
        )
        address = ("--address", lab.switches["switch1"].server.address, "--accept-certificate")
        assert (
            panel.cli(
                "switch", "add", "c", "switch1", *address, "--password-stdin", stdin=PASSWORD
            )[0]
            == 0
        )
        repair(panel)
        assert panel.cli("discover", "c")[1]["topology"] == "switch"
        assert causes(panel.cli("apply", "c", "--yes")[1]) == []
