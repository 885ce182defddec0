"""The rules of an update and a reboot, on simulated units.

tests/rig has them with real apt, dpkg and systemd.
"""

import pytest

from tasks.demo.lab import Lab
from tasks.demo.process import Exit
from tasks.demo.state import software
from tasks.demo.tools import TOOLS
from tests.support import crowd
from tests.support.harness import ROOT, Panel, wait_for
from tests.support.webhook import Webhook

pytestmark = pytest.mark.e2e


class Site:
    def __init__(self, panel, lab, name, layout):
        self.panel, self.lab, self.name = panel, lab, name
        self.a, self.b = lab.add("a"), lab.add("b", renderer="NetworkManager")
        if layout == "ring":
            lab.add("c")
        lab.wire(layout)
        assert self.run("enrol", hosts=lab.hosts(), accept_host_keys=True)["state"] == "passed"
        assert self.run("discover")["state"] == self.run("apply")["state"] == "passed"
        for unit in (self.a, self.b):
            unit.software.offer_updates()

    def start(self, kind, **params):
        secrets = {"password": "spark-demo"} if kind == "enrol" else {}
        body = {"cluster": self.name, "kind": kind, "params": params, "secrets": secrets}
        answer = self.panel.api("POST", "jobs", json=body).json()
        assert "id" in answer, answer
        return answer["id"]

    def ended(self, job):
        return wait_for(
            lambda: (found := self.panel.api("GET", f"jobs/{job}").json())["verdict"] and found,
            "the job",
        )

    def run(self, kind, **params):
        return self.ended(self.start(kind, **params))

    def lines(self, job):
        return [
            e["text"]
            for e in self.panel.api("GET", f"jobs/{job}/events").json()["events"]
            if e["kind"] == "line"
        ]

    def await_line(self, job, words):
        wait_for(lambda: any(words in line for line in self.lines(job)), words)

    def stall_update(self):
        self.a.faults.dpkg_stalls = True
        job = self.start("update", full=False)
        self.await_line(job, "Unpacking")
        return job

    def launch(self):
        assert (
            self.panel.cli("recipe", "add", ROOT / "tasks/demo/recipes/demo-pair-chat.yaml")[0] == 0
        )
        assert self.run("launch", recipe="demo-pair-chat", nodes=["b", "a"])["state"] == "passed"
        return self.serving()

    def serving(self):
        """The nodes, address, key and owner of each model that is ready."""
        rows = self.panel.api(
            "GET", "deployments", params={"cluster": self.name, "state": "ready"}
        ).json()
        models = [
            self.panel.api("GET", f"deployments/{row['id']}").json() for row in rows["deployments"]
        ]
        return [
            ([r["node"] for r in one["ranks"]], one["endpoint"], one["api_key"], one["owner"])
            for one in models
        ]

    def kernels(self):
        return [unit.software.kernel for unit in (self.a, self.b)]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Panel(tmp_path_factory.mktemp("update") / "home") as panel:
        yield panel
        print(panel.output)


@pytest.fixture
def site(shared, tmp_path, request):
    name = tmp_path.name.replace("_", "-")
    assert shared.api("POST", "clusters", json={"name": name}).status_code == 201
    with Lab(tmp_path / "lab", pace=0.05) as lab:
        yield Site(shared, lab, name, getattr(request, "param", "pair"))


OLD, NEW = software.KERNEL, software.NEWER_KERNEL


def first(report):
    return report["results"][0]


@pytest.fixture
def hook(shared):
    with Webhook() as webhook:
        made = shared.api("POST", "destinations", json={"name": "hook", "url": webhook.url}).json()
        yield webhook
        shared.api("DELETE", f"destinations/{made['id']}")


def test_a_look_installs_nothing_and_an_update_does_each_node(site, hook):
    panel = site.panel
    before = site.launch()
    site.b.spec.missing.append("fwupdmgr")

    code, look = panel.cli("update", site.name, "--dry-run")
    assert (code, look["verdict"]) == (0, "pass")
    assert [(o["kernels"], len(o["packages"]), len(o["firmware"])) for o in look["offers"]] == [
        ([NEW], 5, 1),
        ([NEW], 5, 0),
    ]
    assert [r["nodes"] for r in look["results"] if r["status"] == "skip"] == [["b"]]
    promise = (
        "demo-pair-chat will be stopped for the update, then brought back on b and a with the same"
        " address and key."
    )
    assert promise in [result["summary"] for result in look["results"]]
    assert first(panel.cli("update", site.name)[1])["check"] == "cli.confirm"
    assert panel.api("GET", f"clusters/{site.name}/updates").json()["offers"] == look["offers"]
    assert len(site.a.software.pending) == 5 and site.a.containers

    code, done = panel.cli("update", site.name, "--yes")
    assert (code, done["verdict"], done["updated"], done["left"]) == (0, "warn", ["a", "b"], []), (
        done
    )
    assert first(done)["check"] == "skew.bios"  # the only skew that is left
    assert (
        site.kernels() == [NEW, NEW]
        and site.serving() == before
        and promise in site.lines(done["job"])
    )
    assert not panel.api("GET", "jobs", params={"cluster": site.name, "kind": "clear"}).json()[
        "jobs"
    ]
    assert (site.a.software.bios, site.b.software.bios) == (software.NEWER_BIOS, software.BIOS)
    assert (
        f"kernel {OLD} to {NEW}" in done["changes"][0]
        and "UEFI 1.110.12 to 1.110.13" in done["changes"][0]
    )
    assert all(
        f"NIC firmware {software.NIC_FIRMWARE} to {software.NEWER_NIC_FIRMWARE}" in c
        for c in done["changes"]
    )
    validations = [site.ended(job) for job in done["validations"]]
    assert [job["verdict"] for job in validations] == ["pass", "warn", "warn"]
    assert [len(job["output"]["bandwidth"]) for job in validations] == [2, 2, 2]
    told = wait_for(
        lambda: [m["message"] for m in hook.messages if "The BIOS on" in m["message"]], "the alert"
    )
    assert (
        len(hook.messages) == 1 and "differs from 6.17" not in told[0]
    )  # nothing of the half-way state
    assert panel.api("GET", f"clusters/{site.name}/updates").json()["offers"] is None

    boot = site.a.boot_id
    assert site.run("update")["output"]["updated"] == [] and site.a.boot_id == boot


def test_a_bad_kernel_needs_leave_and_then_halts_the_update(site):
    for unit in (site.a, site.b):
        unit.software.offer_kernel(software.BAD_KERNEL)
    assert (first(look := site.run("offers"))["check"], look["verdict"]) == (
        "update.kernel",
        "warn",
    )
    refused = site.run("update")
    assert refused["state"] == "errored" and "allow the known-bad kernel" in first(refused)["fix"]
    assert len(site.a.software.pending) == 7

    halted = site.run("update", allow_bad_kernel=True, full=False)
    assert (halted["state"], first(halted)["check"], halted["output"]["left"]) == (
        "failed",
        "update.regression",
        ["b"],
    )
    assert f"kernel {OLD} to {software.BAD_KERNEL}" in first(halted)["summary"]
    assert site.kernels() == [software.BAD_KERNEL, OLD]

    site.b.software.offered[software.KHO_PACKAGE] = "1.0-1"
    cured = site.run("update", nodes=["b"], full=False)
    assert (cured["state"], site.kernels()[1]) == (
        "passed",
        software.BAD_KERNEL,
    ) and not site.b.software.leaks_cma
    assert not any("no regression" in result["summary"] for result in cured["results"])


def test_a_reboot_does_not_boot_a_bad_kernel_that_is_installed(site):
    site.a.software.installed |= software.kernel_packages(software.BAD_KERNEL)
    refused = site.run("reboot", nodes=["a"])
    assert (refused["state"], first(refused)["check"], site.kernels()[0]) == (
        "errored",
        "update.kernel",
        OLD,
    )
    site.run("reboot", nodes=["a"], allow_bad_kernel=True)
    assert site.kernels()[0] == software.BAD_KERNEL


def test_a_reboot_waits_for_the_nics_firmware_and_a_link_that_it_slows_halts_the_update(
    site, monkeypatch
):
    site.a.faults.flash_stalls, boot = True, site.a.boot_id
    job = site.start("update")
    site.await_line(job, "writing the NIC's firmware")
    assert site.a.boot_id == boot
    site.a.faults.flash_stalls = False
    monkeypatch.setattr("tasks.demo.tools.perftest.HALF_DIRECT", 13.2)
    halted = site.ended(job)
    assert [result["check"] for result in halted["results"][:2]] == [
        "update.regression",
        "bandwidth",
    ]
    assert (halted["output"]["left"], site.a.software.nic_firmware) == (
        ["b"],
        software.NEWER_NIC_FIRMWARE,
    )

    # Firmware that is written only after the boot takes a second reboot.
    site.b.software.installed[software.FIRMWARE_MANAGER] = "6.0.1-1"
    assert site.run("update", full=False)["output"]["updated"] == ["b"]
    assert site.b.software.nic_firmware == software.NEWER_NIC_FIRMWARE


def test_the_last_rank_of_a_model_that_has_just_died_is_not_taken_for_a_strangers(site):
    site.launch()
    site.a.run("docker", "kill", *site.a.containers)
    job = site.run("update", nodes=["b"], full=False)
    assert (job["state"], site.kernels(), site.serving()) == ("passed", [OLD, NEW], []), job[
        "results"
    ]


def test_a_cancel_lets_the_node_in_hand_finish_and_brings_the_models_back(site):
    before = site.launch()
    job = site.stall_update()
    site.panel.api("POST", f"jobs/{job}/cancel")
    site.a.server.drop_connections()
    site.await_line(job, "trying again")
    site.a.faults.dpkg_stalls = False
    ended = site.ended(job)
    assert (ended["state"], ended["output"]["updated"], ended["output"]["left"]) == (
        "cancelled",
        ["a"],
        ["b"],
    )
    assert site.kernels() == [NEW, OLD] and site.serving() == before
    assert sum(line.startswith("Unpacking") for line in site.lines(job)) == 5


def test_a_failed_installation_is_not_rebooted_into(site, monkeypatch):
    before = site.launch()
    site.a.faults.dpkg_fails, boot = True, site.a.boot_id
    failed = site.run("update", full=False)
    assert "exit status 100: dpkg: error processing package" in first(failed)["summary"]
    assert (failed["state"], site.a.boot_id, site.kernels()) == ("errored", boot, [OLD, OLD])
    assert site.serving() == before
    site.a.faults.dpkg_fails = False
    with monkeypatch.context() as patch:  # the package is installed, but its module is not on disk
        patch.setattr("tasks.demo.sysfs._modules", lambda unit: {})
        unfit = site.run("update", skip_firmware=True, full=False)
    assert (first(unfit)["check"], site.a.boot_id) == ("update.modules", boot)
    assert site.run("update", nodes=["A"], skip_firmware=True, full=False)["output"]["updated"] == [
        "a"
    ]
    assert site.a.software.bios == software.BIOS


def test_dpkg_is_mended_first_if_it_left_its_journal_though_no_package_is_half_installed(
    site, monkeypatch
):
    journal = "/var/lib/dpkg/updates/0000"
    site.a.write(journal, "Package: slow")
    monkeypatch.setitem(TOOLS, "dpkg", lambda process, args: process.host.remove(journal))
    job = site.run("update", full=False)
    events = site.panel.api("GET", f"jobs/{job['id']}/events").json()["events"]
    assert job["state"] == "passed" and {
        e["node"] for e in events if e["text"] == "Repair dpkg"
    } == {"a"}


def test_lists_that_could_not_be_refreshed_are_no_pass(site):
    site.a.software, site.a.faults.no_registry = software.Software(), True
    look = site.run("offers", nodes=["a"])
    assert [(result["check"], result["status"]) for result in look["results"]] == [
        ("update.packages", "unknown")
    ]


def test_a_panel_that_comes_back_finishes_the_node_in_hand(site):
    before = site.launch()
    job = site.stall_update()
    site.panel.kill()
    site.panel.start()
    recovery = wait_for(lambda: site.ended(job)["output"].get("finished_by"), "the recovery")
    site.await_line(recovery, "still running")
    site.a.faults.dpkg_stalls = False
    ended = site.ended(recovery)
    assert (ended["state"], ended["output"]["updated"], ended["output"]["left"]) == (
        "passed",
        ["a"],
        ["b"],
    )
    assert site.kernels() == [NEW, OLD] and site.a.software.bios == software.NEWER_BIOS
    assert site.serving() == before


def test_a_forced_reboot_brings_the_model_back_and_fails_while_it_stays_down(site):
    before = site.launch()
    assert first(site.run("reboot", nodes=["a"]))["check"] == "deployment.running"
    assert (
        site.run("reboot", nodes=["a"], force=True)["state"] == "passed"
        and site.serving() == before
    )
    site.a.faults.out_of_memory = True
    failed = site.run("reboot", nodes=["a"], force=True)
    site.a.faults.out_of_memory = False
    assert (
        failed["state"] == "failed"
        and "demo-pair-chat did not come back" in first(failed)["summary"]
    )
    assert wait_for(site.serving, "the watcher's own try") == before


def test_a_reboot_revalidates_and_names_what_it_broke(site):
    assert site.run("validate")["verdict"] == "pass"
    boots = site.a.boot_id, site.b.boot_id
    assert site.run("reboot", nodes=["b"])["verdict"] == "pass"
    assert site.a.boot_id == boots[0] and site.b.boot_id not in ("", boots[1])
    site.b.faults.speed[0] = 100_000
    assert "100" in first(site.run("reboot"))["summary"]


def test_a_slow_link_is_a_fault_until_its_reboot_has_measured_it_again(site, monkeypatch):
    before, real, spoilt = site.launch(), TOOLS["ib_write_bw"], []

    def uncalibrated_once(process, args):
        real(process, args)
        if (
            "." in args[-1] and not spoilt
        ):  # a client, printing as perftest 25.01 did on a busy processor
            spoilt.append(args)
            process.lines[-2] = (
                " 65536      2712           0.000000            0.000000            0.000000"
            )
            raise Exit("Correlation coefficient r^2: 0.779138 < 0.9", 0)

    site.b.faults.throttled = True
    assert first(site.run("validate", full=True, force=True))["check"] == "bandwidth"
    quick = site.run("validate")
    assert (quick["verdict"], first(quick)["check"], first(quick)["repair"]) == (
        "fail",
        "bandwidth.recorded",
        "reboot",
    )
    still = site.run("reboot", nodes=["a"], force=True)
    assert (still["state"], first(still)["check"], site.serving()) == (
        "failed",
        "bandwidth",
        before,
    )
    monkeypatch.setitem(TOOLS, "ib_write_bw", uncalibrated_once)
    cured = site.run("reboot", nodes=["b"], force=True)
    assert ("bandwidth", "pass") in [
        (result["check"], result["status"]) for result in cured["results"]
    ]
    assert spoilt and site.run("validate")["verdict"] == "pass"


@pytest.mark.parametrize("site", ["ring"], indirect=True)
def test_links_to_a_node_with_a_model_are_left_unmeasured_and_a_launch_measures_a_slow_one_again(
    site,
):
    assert (
        site.panel.cli("recipe", "add", *(ROOT / "tasks/demo/recipes").glob("demo-[ps]*.yaml"))[0]
        == 0
    )
    assert site.run("launch", recipe="demo-single-chat", nodes=["c"])["state"] == "passed"
    site.b.faults.throttled = True
    done = site.run("update", nodes=["a"])
    assert [
        (r["status"], r["nodes"]) for r in done["results"] if r["check"] == "update.bandwidth"
    ] == [("unknown", ["a"])]
    assert not any("no regression" in result["summary"] for result in done["results"])
    measured = site.ended(done["output"]["validations"][-1])
    assert (measured["verdict"], {row["from"] for row in measured["output"]["bandwidth"]}) == (
        "fail",
        {"a", "b"},
    )

    site.b.faults.throttled = False
    assert site.run("validate")["verdict"] == "fail"
    assert site.run("launch", recipe="demo-pair-chat", nodes=["a", "b"])["state"] == "passed"


@pytest.mark.parametrize("site", ["ring"], indirect=True)
def test_an_update_does_not_load_the_links_of_a_node_that_another_has_reserved(site):
    ann = crowd.join(site.panel, "ann", "operator", site.name)
    reserving = {"until": "1h", "nodes": ["c"]}
    assert (
        ann.send("POST", f"/api/v1/clusters/{site.name}/reservations", json=reserving).status_code
        == 201
    )
    done = site.run("update", nodes=["a"])
    measured = [site.ended(job)["output"]["bandwidth"] for job in done["output"]["validations"]]
    assert [{row["from"] for row in rows} for rows in measured] == [{"a", "b"}] * 2
    assert done["output"]["unmeasured"] == ["a"]


@pytest.mark.parametrize("kind", ["update", "reboot"])
def test_a_panel_that_comes_back_orders_the_reboot_that_never_came(site, kind, monkeypatch):
    boot, lost = site.a.boot_id, []
    monkeypatch.setattr(site.a, "reboot", lambda: lost.append("the order"))
    job = site.start(kind, nodes=["a"])
    wait_for(lambda: lost, "the order")
    site.panel.kill()
    monkeypatch.undo()
    site.panel.start()
    recovery = wait_for(lambda: site.ended(job)["output"].get("finished_by"), "the recovery")
    assert site.ended(recovery)["state"] == "passed" and site.a.boot_id != boot
