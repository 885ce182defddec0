"""`runtime: container`, through a real panel on simulated nodes."""

import base64
import time

import pytest

from tasks.demo.host import SimulatedHost
from tasks.demo.lab import Lab
from tests.serving.test_launch import Room, failures, statuses
from tests.support.by_hand import address_by_hand
from tests.support.harness import Panel, wait_for

BASE = "runtime: container\ncontainer: acme/any:1\n"
RECIPES = {
    "brief": BASE + "command: python train.py --steps 1",
    "train": BASE + "min_nodes: 2\ndefaults: {steps: 200}\ncommand: torchrun t.py --steps {steps}",
    "stray": BASE + "command: python train.py --steps 1 --output-dir /workspace/out",
    "studio": BASE + "command: python main.py --port 8188",
    "wrong": BASE + "port: 8188\nhealth: /nowhere\ncommand: python main.py --port {port}",
    "lab": BASE + 'command: A_KEY=1; lab --port 8188 "--token=${LAB_TOKEN}" $A_KEY ${B_KEY:-}',
    "model": "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\n",
}
ENDLESS = ("--set", "steps=99999")
LOOK = 0.3


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("containers")
    env = {"PATCHBAY_WATCH_SECONDS": str(LOOK)}
    with Lab(folder / "lab", pace=0.05) as lab, Panel(folder / "home", env=env) as panel:
        for name in "ab":
            lab.add(name)
        lab.wire("pair")
        address_by_hand(lab)
        hosts = [unit.login for unit in lab.units.values()]
        options = ("--password-stdin", "--accept-host-keys")
        assert panel.cli("add", "c", *hosts, *options, stdin="spark-demo\n")[0] == 0
        assert panel.cli("discover", "c")[0] == 0
        for name, text in RECIPES.items():
            (folder / f"{name}.yaml").write_text(text)
        assert panel.cli("recipe", "add", *folder.glob("*.yaml"))[0] == 0
        yield Room(lab, panel)


@pytest.fixture
def room(pair):
    yield pair
    for recipe in {row["recipe"] for row in rows(pair) if row["state"] in ("ready", "unknown")}:
        pair.finish(pair.start("stop", recipe))


def rows(room):
    return room.panel.api("GET", "deployments").json()["deployments"]


def deployment(room, report):
    return room.panel.api("GET", f"deployments/{report['deployment']}").json()


def ended(room, report):
    wait_for(lambda: deployment(room, report)["cleared"], "its end")
    return deployment(room, report)


def run(room, kind, **params):
    body = {"cluster": "c", "kind": kind, "params": params}
    return room.finish(room.panel.api("POST", "jobs", json=body).raise_for_status().json()["id"])


def log_of(room, recipe):
    events = room.events(room.finish(room.start("logs", recipe))["id"])["events"]
    return [(event["node"], event["text"]) for event in events if event["kind"] == "line"]


def stays_down(room):
    launched = len(rows(room))
    time.sleep(6 * LOOK)  # a restart would be due after one look
    return len(rows(room)) == launched and not room.containers()


def test_a_job_that_ends_at_once_ends_its_launch_and_leaves_only_its_output_folder(room):
    code, report = room.launch("brief")
    assert (code, report["state"], report["endpoint"]) == (0, "finished", "")
    assert "api_key" not in report and not room.containers()
    assert room.lab["a"].disk.glob("/home/*/patchbay-output/brief")
    assert not room.lab["a"].disk.glob("/run/patchbay-fences/*")


def test_a_job_on_two_nodes_runs_to_its_end_and_its_log_outlives_it(room):
    code, report = room.launch("train", "--wait")
    assert (code, report["state"]) == (0, "finished")
    assert statuses(report, "deployment.ready") == ["pass"]  # so the watcher saw the end
    assert {("a", "Saved the checkpoint"), ("b", "Node 1 of 2")} <= set(log_of(room, "train"))
    assert room.panel.cli("status")[0] == 0
    finished = room.panel.api("GET", "deployments?state=finished").json()["deployments"]
    assert finished[0]["id"] == report["deployment"]
    assert stays_down(room)


def test_a_rank_that_finishes_first_ends_no_other_and_one_that_fails_ends_all(room):
    report = room.launch("train", *ENDLESS)[1]
    room.lab["b"].run("docker", "stop", "patchbay-train-rank1")
    time.sleep(6 * LOOK)
    assert deployment(room, report)["state"] == "ready"
    room.lab["a"].run("docker", "kill", "patchbay-train-rank0")
    row = ended(room, report)
    assert row["state"] == "failed" and "on a ended (exit code 137)" in row["trouble"]
    assert stays_down(room)
    assert (
        "train has failed" in failures(room.panel.cli("status")[1])["deployment.state"]["summary"]
    )
    assert room.panel.cli("stop", "c", "train")[0] == 0


def test_a_job_takes_no_restart_and_does_not_come_back_after_a_reboot(room):
    code, refused = room.launch("train", "--restart")
    assert code and "never started again" in failures(refused)["deployment.restart"]["summary"]
    report = room.launch("train", *ENDLESS)[1]
    room.lab["a"].software.offered["curl"] = "2"
    for kind in ("update", "reboot"):
        assert "train" in failures(run(room, kind))["deployment.running"]["summary"]
    assert "launch.no_return" in failures(room.launch("model", "--replace")[1])
    assert deployment(room, report)["state"] == "ready"

    rebooted = run(room, "reboot", force=True)
    assert statuses(rebooted, "update.stopped") == ["warn"]
    assert deployment(room, report)["state"] == "stopped" and stays_down(room)
    assert room.panel.cli("relaunch", "c", "train")[0] == 0


def test_exit_code_0_before_a_reboot_is_not_taken_for_the_end_of_the_job(room):
    report = room.launch("train", *ENDLESS)[1]
    with room.lab.lock:  # so that the watcher sees nothing in between
        for unit in room.lab.units.values():
            for container in unit.containers.values():
                container.end(0)
            unit.boot_id = "0" * 32
    row = ended(room, report)
    assert row["state"] == "failed" and "reboot" in row["trouble"]
    assert room.panel.cli("stop", "c", "train")[0] == 0


def test_files_outside_the_mounts_are_kept_until_somebody_discards_them(room):
    first, second = room.launch("stray")[1], room.launch("stray")[1]
    assert statuses(first, "deployment.kept") == ["info"]
    [kept], [later] = deployment(room, first)["kept"], deployment(room, second)["kept"]
    assert kept["files"] == ["/workspace/out/model.safetensors"]
    assert room.panel.cli("stop", "c", "stray")[0] == 0
    assert room.containers() == {"a": [kept["name"], later["name"]]}
    assert "discard" in room.panel.api("DELETE", f"deployments/{first['deployment']}").text

    assert room.panel.cli("discard", "c", "stray", "--yes")[0] == 0
    assert not room.containers() and deployment(room, first)["kept"] == []


def test_a_service_is_closed_is_no_model_and_is_restarted(room):
    code, report = room.launch("studio", "--restart")
    assert code == 0 and report["endpoint"].endswith(":8188") and "gateway" not in report

    def status(path, **headers):
        return SimulatedHost(room.lab["b"], "root").http(
            report["endpoint"] + path, None, headers, 5
        )[0]

    password = base64.b64encode(f"me:{report['api_key']}".encode()).decode()
    assert [status("/"), status("/health"), status("/", Authorization=f"Basic {password}")] == [
        401,
        401,
        200,
    ]

    assert room.panel.api("GET", "gateway").json()["models"] == []
    assert "not a model" in failures(room.panel.cli("bench", "c", "studio")[1])["bench"]["summary"]
    chat = run(room, "chat", deployment=report["deployment"], message="Hi")
    assert "not a model" in chat["results"][0]["summary"]

    room.lab["a"].run("docker", "kill", "patchbay-studio-rank0")
    wait_for(
        lambda: rows(room)[0]["id"] > report["deployment"] and rows(room)[0]["state"] == "ready",
        "a restart",
    )
    assert status("/", Authorization=f"Bearer {report['api_key']}") == 200


def test_a_health_path_that_is_not_there_fails_the_launch(room):
    code, report = room.launch("wrong")
    assert code == 1 and "/nowhere gave 404" in failures(report)["deployment.ready"]["summary"]
    assert not room.containers()


def test_a_secret_that_is_not_stored_refuses_the_launch(room):
    code, report = room.launch("lab")
    summaries = [result["summary"] for result in report["results"] if result["status"] == "fail"]
    assert code and summaries == ["The command uses the secret LAB_TOKEN, which is not stored."]
