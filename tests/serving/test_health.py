"""A running model on simulated nodes: its gauges, its death, its restarts and its relaunch."""

import pytest

from tasks.demo import faults
from tasks.demo.engines import answers
from tasks.demo.hardware import MANAGEMENT
from tasks.demo.lab import Lab
from tasks.serving.health.monitor import LOOKS_BETWEEN_PROBES
from tests.support.by_hand import address_by_hand
from tests.support.harness import Panel, wait_for
from tests.support.webhook import Webhook

pytestmark = pytest.mark.e2e

SOLO = "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\n"
DUO = SOLO + "defaults: {tensor_parallel: 2}"
STUCK = 1e6  # a pace at which no engine ever loads


class Site:
    """A cabled pair in a cluster of its own."""

    def __init__(self, panel, hook, lab, folder):
        self.panel, self.hook, self.lab, self.folder = panel, hook, lab, folder
        self.name = folder.name.replace("_", "-")
        self.a, self.b = lab.add("a"), lab.add("b")
        lab.wire("pair")
        address_by_hand(lab)
        panel.api("POST", "clusters", json={"name": self.name}).raise_for_status()
        self.run("enrol", {"password": "spark-demo"}, hosts=lab.hosts(), accept_host_keys=True)
        self.run("discover")

    def add_recipe(self, name, text):
        (self.folder / f"{name}.yaml").write_text(text)
        assert self.panel.cli("recipe", "add", self.folder / f"{name}.yaml")[0] == 0

    def get(self, route, **query):
        return self.panel.api("GET", route, params=query).json()

    def start(self, kind, secrets=None, **params):
        body = {"cluster": self.name, "kind": kind, "params": params, "secrets": secrets or {}}
        return self.panel.api("POST", "jobs", json=body).raise_for_status().json()["id"]

    def finish(self, job):
        return wait_for(lambda: (found := self.get(f"jobs/{job}"))["verdict"] and found, "the job")

    def run(self, kind, secrets=None, **params):
        job = self.finish(self.start(kind, secrets, **params))
        assert job["state"] == "passed", job["results"]
        return job

    def launch(self, recipe, **params):
        return self.deployment(self.run("launch", recipe=recipe, **params)["output"]["deployment"])

    def deployment(self, number):
        return self.get(f"deployments/{number}")

    def await_state(self, model, state):
        return wait_for(
            lambda: (now := self.deployment(model["id"]))["state"] == state and now, state
        )

    def successor(self, model):
        def ready():
            rows = self.get("deployments", cluster=self.name, state="ready")["deployments"]
            return next(
                (self.deployment(row["id"]) for row in rows if row["id"] > model["id"]), None
            )

        return wait_for(ready, "the restart")

    def ended(self, kind):
        """The jobs of this kind that have ended, oldest first."""
        jobs = self.get("jobs", cluster=self.name, kind=kind)["jobs"]
        return [self.get(f"jobs/{job['id']}") for job in reversed(jobs) if job["verdict"]]

    def outages(self):
        return self.get(f"clusters/{self.name}")["outages"]

    def alerts(self, news):
        return [
            one["message"] for one in self.hook.messages if one["title"] == f"{self.name}: {news}"
        ]

    def await_alert(self, news):
        return wait_for(lambda: self.alerts(news), news)[-1]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("health")
    with Panel(folder / "home", env={"PATCHBAY_WATCH_SECONDS": 0.2}) as panel, Webhook() as hook:
        panel.api("POST", "destinations", json={"name": "hook", "url": hook.url}).raise_for_status()
        for name, text in (("solo", SOLO), ("duo", DUO)):
            (folder / f"{name}.yaml").write_text(text)
        assert panel.cli("recipe", "add", *folder.glob("*.yaml"))[0] == 0
        yield panel, hook
        print(panel.output)


@pytest.fixture
def site(shared, tmp_path):
    with Lab(tmp_path / "lab", pace=0.05) as lab:
        site = Site(*shared, lab, tmp_path)
        yield site
        # Its nodes are about to go.
        site.panel.api("PATCH", f"clusters/{site.name}/watcher", json={"enabled": False})


def what_ran(model):
    return (
        model["model"],
        model["endpoint"],
        model["api_key"],
        [(r["node"], r["argv"]) for r in model["ranks"]],
    )


def test_a_power_cut_shows_alerts_and_ends_in_a_restart_of_exactly_what_ran(site):
    site.add_recipe("edited", SOLO)
    first = site.launch("edited", restart=True, overrides={"max_model_len": "4096"})
    wait_for(
        lambda: site.deployment(first["id"])["gauges"].get("tokens_per_second") is not None,
        "the gauges",
    )
    assert site.run("chat", deployment=first["id"], message="Hi")["output"]["answer"]
    site.add_recipe("edited", SOLO.replace("tiny", "other"))

    site.a.power_off()
    assert (
        site.await_state(first, "unreachable")["trouble"] == "a is off, or cut off from the panel."
    )
    assert "a is off" in site.await_alert("edited is unreachable")
    code, status = site.panel.cli("status", site.name)
    assert code == 1 and "edited is unreachable. a is off" in status["results"][0]["summary"]

    site.a.power_on()
    assert "a rebooted." in site.await_alert("edited has stopped")
    second = site.successor(first)
    assert what_ran(second) == what_ran(first) and (second["restart"], second["restarts"]) == (
        True,
        1,
    )
    assert site.await_alert("edited is serving again") and site.outages() == []
    assert len(site.alerts("edited is unreachable")) == 1


def test_a_node_that_was_only_cut_off_is_no_death(site):
    model = site.launch("duo", restart=True)
    management = site.b.kernel.interfaces[MANAGEMENT]
    management.up = False
    site.b.server.drop_connections()
    assert site.await_state(model, "unreachable")["trouble"].startswith("b is off")
    management.up = True
    site.await_state(model, "ready")
    assert site.await_alert("duo is serving again") and site.ended("clear") == []


def test_failed_tries_and_giving_up_are_shown_until_the_model_is_stopped(site):
    model = site.launch("solo", restart=True)
    site.a.faults.out_of_memory = True
    site.a.run("docker", "kill", model["ranks"][0]["container"])
    assert "Gave up after 3 tries" in site.await_alert("solo could not be restarted")
    [outage] = site.outages()
    assert (len(outage["failed_tries"]), outage["status"]) == (3, "fail") and "gave up" in outage[
        "outlook"
    ]
    assert (
        all("memory" in one["summary"] for one in outage["failed_tries"]) and not site.a.containers
    )
    site.run("stop", recipe="solo", deployment=model["id"])
    assert site.outages() == []


def test_another_program_that_takes_the_memory_is_named_by_the_guard(site):
    site.launch("solo")
    faults.inject(site.a, "memory-hog")
    assert "The memory guard on a killed solo" in site.await_alert("solo has stopped")


def test_an_engine_that_runs_but_does_not_answer_is_not_ready(site, monkeypatch):
    model = site.launch("solo")
    monkeypatch.setattr(answers, "answer", lambda *request: (503, ""))
    assert site.await_state(model, "unknown")["trouble"].startswith("Its last request failed")
    monkeypatch.undo()
    site.await_state(model, "ready")


def test_an_engine_that_hangs_while_busy_is_asked_within_a_few_looks(site, monkeypatch):
    model, readings, busy_for = site.launch("solo"), [], 2

    def hanging(unit, url, body, headers):
        if not url.endswith("/metrics"):
            return 503, ""
        readings.append(site.deployment(model["id"])["state"])
        tokens = 1000 * min(len(readings), busy_for)
        return 200, f"vllm:generation_tokens_total {tokens}\nvllm:num_requests_running 3\n"

    monkeypatch.setattr(answers, "answer", hanging)
    site.await_state(model, "unknown")
    assert readings.count("ready") < LOOKS_BETWEEN_PROBES


def test_a_model_whose_docker_needs_a_password_that_is_not_kept_is_still_watched(site):
    model = site.launch("solo", nodes=["a"])
    site.a.spec.in_docker_group = False
    site.panel.api(
        "PATCH", f"clusters/{site.name}/nodes/a", json={"password": ""}
    ).raise_for_status()
    site.panel.stop()  # which ends its session as root
    site.panel.start()
    container = site.a.containers["patchbay-solo-rank0"]
    served = len(container.log)
    wait_for(lambda: len(container.log) > served + 1, "two probes")
    assert site.deployment(model["id"])["state"] == "ready"
    site.a.power_cycle()
    site.await_state(model, "failed")


def test_a_dead_rank_stops_the_group_with_its_cause_and_a_stop_is_no_death(site):
    site.launch("duo", restart=True)
    site.run("stop", recipe="duo")
    model = site.launch("duo")
    site.b.containers["patchbay-duo-rank1"].end(
        1, "NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"
    )
    [cleared] = wait_for(lambda: site.ended("clear"), "the clearing")
    cause, ending, *_ = cleared["results"]
    assert (cause["check"], cause["nodes"], ending["caused_by"]) == (
        "nccl.memory",
        ["b"],
        cause["key"],
    )
    assert not site.a.containers and site.deployment(model["id"])["restart_at"] is None
    assert len(site.ended("launch")) == 2


def test_a_death_is_cleared_and_announced_while_another_copy_loads(site):
    model = site.launch("solo", nodes=["a"])
    site.lab.pace = STUCK
    loading = site.start("launch", recipe="solo", nodes=["b"])
    wait_for(lambda: site.b.containers, "the second copy")
    site.a.run("docker", "kill", model["ranks"][0]["container"])
    site.await_alert("solo has stopped")
    wait_for(lambda: site.ended("clear"), "the clearing")
    assert (site.get(f"jobs/{loading}")["state"], bool(site.a.containers)) == ("running", False)
    site.lab.pace = 0
    assert (
        site.finish(loading)["state"] == "passed" and site.b.containers["patchbay-solo-rank0"].runs
    )


def test_clearing_spares_the_ranks_of_a_newer_launch_on_the_same_node(site):
    site.launch("solo", nodes=["a"])
    site.lab.pace = STUCK
    site.a.run("docker", "kill", "patchbay-solo-rank0")
    dead = site.a.containers.get("patchbay-solo-rank0")
    loading = site.start("launch", recipe="solo", nodes=["a"])
    wait_for(lambda: site.ended("clear"), "the clearing")
    wait_for(lambda: site.a.containers.get("patchbay-solo-rank0", dead) is not dead, "the new rank")
    site.lab.pace = 0
    assert site.finish(loading)["state"] == "passed" and site.outages() == []


def test_a_model_is_stopped_while_its_node_is_off_and_the_rest_goes_when_that_is_back(site):
    model = site.launch("solo", restart=True)
    site.a.power_off()
    site.await_state(model, "unreachable")
    code, stopped = site.panel.cli("stop", site.name, "solo")
    assert (code, stopped["verdict"], site.deployment(model["id"])["state"]) == (
        0,
        "warn",
        "stopped",
    )
    assert "a is off" in stopped["results"][0]["summary"] and [
        one["status"] for one in site.outages()
    ] == ["warn"]
    site.a.power_on()
    [cleared] = wait_for(lambda: site.ended("clear"), "the clearing")
    assert cleared["results"][0]["summary"] == "Removed what was left of solo on a."
    assert (site.a.containers, site.outages(), len(site.ended("launch"))) == ({}, [], 1)


def test_a_stop_that_was_interrupted_is_finished_and_is_no_death(site):
    model = site.launch("duo", restart=True)

    class Fatal(dict):
        def pop(self, name):
            site.panel.kill()
            return super().pop(name)

    site.a.containers = Fatal(site.a.containers)
    site.start("stop", recipe="duo")
    wait_for(lambda: site.panel.process.returncode is not None, "the first rank's removal")
    site.a.containers = dict(site.a.containers)
    site.panel.start()
    assert site.await_state(model, "stopped")["restart_at"] is None
    assert not (site.a.containers or site.b.containers or site.alerts("duo has stopped"))


def test_a_relaunch_keeps_its_nodes_settings_and_key_when_the_recipe_is_gone_and_its_secret_has_changed(
    site,
):
    def set_key(value):
        site.panel.api("PUT", "secrets/ENGINE_KEY", json={"value": value}).raise_for_status()

    set_key("the-first-key")
    site.add_recipe("gone", DUO + "\nenv: {VLLM_API_KEY: '${ENGINE_KEY}'}")
    assert (
        site.panel.cli("relaunch", site.name, "gone")[1]["results"][0]["check"]
        == "deployment.relaunch"
    )
    first = site.launch("gone", nodes=["b", "a"], overrides={"port": "8123"})
    assert (
        site.panel.cli("relaunch", site.name, "gone")[1]["results"][0]["check"]
        == "deployment.running"
    )
    site.run("stop", recipe="gone")
    site.panel.api("DELETE", "recipes/gone").raise_for_status()
    set_key("the-second-key")
    assert site.panel.cli("key", "rotate")[0] == 0

    code, again = site.panel.cli("relaunch", site.name, "GONE")
    assert (code, again["endpoint"], again["api_key"]) == (0, first["endpoint"], "the-first-key")
    assert what_ran(site.deployment(again["deployment"])) == what_ran(first)
    assert (
        again["chat"] == f"{site.panel.url}/clusters/{site.name}/deployments/{again['deployment']}"
    )


def test_a_reboot_while_the_model_loads_is_named(site):
    site.launch("solo", nodes=["a"])  # brings the weights
    site.run("stop", recipe="solo")
    site.lab.pace = STUCK
    loading = site.start("launch", recipe="solo", nodes=["a"])
    wait_for(lambda: site.a.containers.get("patchbay-solo-rank0"), "the rank").log.append("Loading")
    wait_for(
        lambda: any(e["text"] == "Loading" for e in site.get(f"jobs/{loading}/events")["events"]),
        "its log",
    )
    site.a.power_cycle()
    assert site.finish(loading)["results"][0]["summary"] == "a rebooted."
