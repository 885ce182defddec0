"""Downloads beside other jobs, through a real panel on simulated nodes."""

import threading
from dataclasses import dataclass

import pytest

from tasks.demo.lab import Lab
from tasks.demo.tools import store
from tests.support.by_hand import address_by_hand
from tests.support.harness import Panel, wait_for

pytestmark = pytest.mark.e2e

PIN = "ab" * 20
OLD = "model: acme/old\nruntime: vllm\ncontainer: acme/vllm:1\n"
PAIR = "defaults: {tensor_parallel: 2}"
RECIPES = {
    name: OLD.replace("/old", f"/{name}") + PAIR for name in ("old", "slow", "late", "moved")
} | {
    "next": f"model: acme/next-30b\nruntime: vllm\ncontainer: acme/vllm:2\n{PAIR}",
    "huge": OLD.replace("/old", "/huge-9000b"),
    "local": OLD.replace("acme/vllm:1", "vllm-node"),
    "pinned": f"{OLD}model_revision: {PIN}",
}


@dataclass
class Room:
    lab: Lab
    panel: Panel
    hub_open: threading.Event

    def start(self, kind, recipe, **params):
        body = {"cluster": "c", "kind": kind, "params": {"recipe": recipe, **params}}
        return self.panel.api("POST", "jobs", json=body).raise_for_status().json()["id"]

    def log(self, job):
        return [
            event["text"] for event in self.panel.api("GET", f"jobs/{job}/events").json()["events"]
        ]

    def finish(self, job):
        wait_for(
            lambda: self.panel.api("GET", f"jobs/{job}/events").json()["ended"], "the job to end"
        )
        return self.panel.api("GET", f"jobs/{job}").json()

    def start_held(self, kind, recipe):
        """Starts a job whose download lasts until the hub is opened."""
        self.hub_open.clear()
        job = self.start(kind, recipe)
        wait_for(lambda: "Download the model" in self.log(job), "the download")
        return job

    def cached(self, model):
        rows = self.panel.api("GET", "clusters/c/storage").json()["cached"]
        return {row["node"]: row["bytes"] for row in rows if row["model"] == model}

    def running(self):
        return sorted(name for unit in self.lab.units.values() for name in unit.containers)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, hub_open, download = (
        tmp_path_factory.mktemp("download"),
        threading.Event(),
        store.download,
    )

    def held(process, **arguments):
        process.wait_until(hub_open.is_set)
        download(process, **arguments)

    with (
        pytest.MonkeyPatch.context() as patch,
        Lab(folder / "lab", pace=0.1) as lab,
        Panel(folder / "home") as panel,
    ):
        patch.setitem(store.VERBS, "download", held)
        hosts = [lab.add(name).login for name in "ab"]
        for unit in lab.units.values():  # as root, as `docker run -v` leaves it
            unit.disk.make_folder(f"{unit.spec.home}/.cache")
        lab.wire("pair")
        address_by_hand(lab)
        assert (
            panel.cli(
                "add", "c", *hosts, "--password-stdin", "--accept-host-keys", stdin="spark-demo\n"
            )[0]
            == 0
        )
        assert panel.cli("discover", "c")[0] == 0
        for name, text in RECIPES.items():
            (folder / f"{name}.yaml").write_text(text)
        assert panel.cli("recipe", "add", *(folder / f"{name}.yaml" for name in RECIPES))[0] == 0
        yield Room(lab, panel, hub_open)


@pytest.fixture
def room(cluster):
    cluster.hub_open.set()
    yield cluster
    cluster.hub_open.set()
    for name in {name.split("-")[1] for name in cluster.running()}:
        assert cluster.finish(cluster.start("stop", name))["state"] == "passed"


def failure(report):
    return next(result for result in report["results"] if result["status"] == "fail")


def test_a_model_is_downloaded_ahead_while_another_has_the_memory_and_the_port(room):
    assert room.finish(room.start("launch", "old"))["state"] == "passed"
    job = room.start_held("download", "next")
    code, refused = room.panel.cli("storage", "c", "--delete", "acme/next-30b")
    assert (
        code
        and f"is being downloaded by “Download next” (job {job})" in failure(refused)["summary"]
    )
    assert failure(room.panel.cli("download", "c", "next")[1])["check"] == "job.busy"
    room.hub_open.set()
    assert room.finish(job)["state"] == "passed"
    assert room.running() == ["patchbay-old-rank0", "patchbay-old-rank1"]
    wait_for(lambda: room.cached("acme/next-30b") == {"a": 30e9, "b": 30e9}, "the list to show it")

    assert room.finish(room.start("stop", "old"))["state"] == "passed"
    assert room.finish(launch := room.start("launch", "next"))["state"] == "passed"
    assert not {"Download the model", "Pull the image", "Copy the model"} & set(room.log(launch))


def test_a_launch_that_downloads_lets_others_run_and_is_ended_by_a_stop(room):
    job = room.start_held("launch", "slow")
    assert failure(room.panel.cli("launch", "c", "slow")[1])["check"] == "job.busy"
    assert (
        failure(room.panel.cli("storage", "c", "--delete", "acme/slow")[1])["check"]
        == "storage.in_use"
    )
    assert room.finish(room.start("stop", "old"))["state"] == "passed"
    assert room.panel.api("GET", f"jobs/{job}").json()["state"] == "running"

    stopped = room.finish(room.start("stop", "SLOW"))
    assert stopped["state"] == "passed" and f"Cancelled “Launch slow” (job {job})" in str(
        stopped["results"]
    )
    assert room.finish(job)["state"] == "cancelled" and not room.running()


def test_a_launch_checks_the_nodes_again_after_its_download(room):
    assert room.finish(room.start("download", "old"))["state"] == "passed"
    job = room.start_held("launch", "late")
    assert room.finish(room.start("launch", "old"))["state"] == "passed"
    room.hub_open.set()
    ended = room.finish(job)
    assert ended["state"] == "failed" and "launch.port" in [
        one["check"] for one in ended["results"] if one["status"] == "fail"
    ]
    assert room.running() == ["patchbay-old-rank0", "patchbay-old-rank1"]


def test_a_launch_waits_for_a_download_of_the_same_model_and_the_list_follows(room):
    assert room.panel.cli("storage", "c")[0] == 0 and not room.cached("acme/moved")
    first, second = room.start_held("download", "moved"), room.start("launch", "moved")
    wait_for(
        lambda: f"Waiting for job {first}: Download moved" in room.log(second), "the launch to wait"
    )
    room.hub_open.set()
    assert [room.finish(job)["state"] for job in (first, second)] == ["passed"] * 2
    assert "Download the model" not in room.log(second)
    wait_for(lambda: set(room.cached("acme/moved")) == {"a", "b"}, "the list to show it")


def test_a_pinned_launch_leaves_the_owners_main_alone(room):
    assert room.finish(room.start("download", "old"))["state"] == "passed"
    main = room.lab["a"].read(ref := "~/.cache/huggingface/hub/models--acme--old/refs/main")
    code, report = room.panel.cli("launch", "c", "pinned", "--nodes", "a")
    assert (code, report["ranks"][0]["commits"]) == (0, {"acme/old": PIN})
    assert room.lab["a"].read(ref) == main != PIN


def test_a_relaunch_loads_the_commit_that_ran_though_main_has_moved(room):
    ran, _ = room.panel.cli("launch", "c", "old")[1]["ranks"]
    assert room.finish(room.start("stop", "old"))["state"] == "passed"
    assert room.finish(room.start("download", "pinned", nodes=["a", "b"]))["state"] == "passed"
    unit, ref = (
        room.lab["a"],
        f"{room.lab['a'].spec.home}/.cache/huggingface/hub/models--acme--old/refs/main",
    )
    unit.disk.write(ref, PIN, user=unit.spec.user)
    try:
        assert room.panel.cli("launch", "c", "old", "--dry-run")[1]["ranks"][0]["commits"] == {
            "acme/old": PIN
        }
        code, again = room.panel.cli("relaunch", "c", "old")
        assert (code, [(one["commits"], one["image_id"]) for one in again["ranks"]]) == (
            0,
            [(ran["commits"], ran["image_id"])] * 2,
        )
    finally:
        unit.disk.write(ref, ran["commits"]["acme/old"], user=unit.spec.user)


def test_a_download_is_refused_before_it_fills_the_disk(room):
    code, report = room.panel.cli("download", "c", "huge", "--nodes", "b")
    assert code and (failure(report)["check"], failure(report)["nodes"]) == ("launch.disk", ["b"])


def test_a_local_tag_of_eugrs_is_pulled_by_its_published_name(room):
    assert room.finish(job := room.start("download", "local"))["state"] == "passed"
    assert "vllm-node" in room.lab["a"].images
    assert any(
        line.startswith("Pulling ") and "Pulling vllm-node " not in line for line in room.log(job)
    )
