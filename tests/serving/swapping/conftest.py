"""A panel with a pair of simulated nodes, for the tests that really swap models."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from tasks.demo import faults
from tasks.demo.engines import answers
from tasks.demo.engines.servers import Server
from tasks.demo.lab import Lab
from tests.gateway import clients
from tests.support.by_hand import address_by_hand
from tests.support.driving import enrol
from tests.support.harness import Panel, wait_for

SOLO = "model: acme/{}\nruntime: vllm\ncontainer: acme/vllm:1\n"
DUO = SOLO + "defaults: {{tensor_parallel: 2}}\n"
ON_REQUEST = DUO + "load_on_request: true\n"
RECIPES = {
    "day": DUO,
    "night": DUO,
    "small": SOLO,
    "tiny": SOLO,
    "unpulled": DUO.replace(":1", ":2"),
    "coder": ON_REQUEST,
    "writer": ON_REQUEST,
    # Longer than the watcher's pause between test requests, which must not count as use.
    "napper": ON_REQUEST + "idle_minutes: 0.05\n",
}


@dataclass
class Pair:
    lab: Lab
    panel: Panel

    @property
    def client(self):
        return clients.openai_client(self.panel.url, self.panel.token)

    def ask(self, model):
        """The name of the model that answers."""
        return self.client.chat.completions.create(model=model, messages=clients.QUESTION).model

    @contextmanager
    def slow_stream(self, model):
        """Keeps a request running at the gateway. Afterwards its answer must arrive whole."""
        release, events_in = threading.Event(), answers.events_in

        def held(text):
            first, *rest = events_in(text)
            yield first
            release.wait(60)
            yield from rest

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(answers, "events_in", held)
            chat = self.client.chat.completions
            stream = chat.create(model=model, messages=clients.QUESTION, stream=True)
            next(stream)
        try:
            yield
        finally:
            release.set()
        assert list(stream)[-1].choices[0].finish_reason == "stop"

    @contextmanager
    def direct_request(self):
        """Has the engines report a running request, of which the gateway knows nothing."""
        units = self.lab.units.values()
        for unit in units:
            unit.running_requests.update(list(unit.containers))
        try:
            yield
        finally:
            for unit in units:
                unit.running_requests.clear()

    @contextmanager
    def never_loading(self, recipe):
        advance = Server.advance
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Server, "advance", lambda s: s.model == f"acme/{recipe}" or advance(s))
            yield

    def await_containers(self, recipe):
        wait_for(lambda: sum(recipe in name for name in self.containers()) == 2, recipe)

    def await_draining(self, job):
        def is_draining():
            events = self.panel.api("GET", f"jobs/{job}/events").json()["events"]
            return any(event["text"] == "Finish requests" for event in events)

        wait_for(is_draining, "the job to wait for a request")

    def start(self, kind, recipe, **params):
        body = {"cluster": "lab", "kind": kind, "params": {"recipe": recipe, **params}}
        return self.panel.api("POST", "jobs", json=body).raise_for_status().json()["id"]

    def job(self, number):
        return self.panel.api("GET", f"jobs/{number}").json()

    def finish(self, number):
        wait_for(lambda: self.job(number)["state"] not in ("queued", "running"), "the job to end")
        return self.job(number)

    def launch(self, recipe, **params):
        job = self.finish(self.start("launch", recipe, **params))
        assert job["state"] == "passed", job["results"]
        return job

    def deployments(self):
        return self.panel.api("GET", "deployments").json()["deployments"]

    def running(self):
        """The state of each model that runs or is starting."""
        live = (row for row in self.deployments() if row["state"] not in ("stopped", "failed"))
        return {row["recipe"]: row["state"] for row in live}

    def containers(self):
        return sorted(name for unit in self.lab.units.values() for name in unit.containers)

    def aliases(self):
        return self.panel.cli("alias")[1]["aliases"]

    def serve(self, recipe, **params):
        """Launches it under the alias `default`, and returns its deployment."""
        number = self.launch(recipe, **params)["output"]["deployment"]
        assert self.panel.cli("alias", "default", recipe)[0] == 0
        return self.deployment(number)

    def adopt(self, fault):
        """Has another launcher start a model on a, and adopts it under the alias `default`."""

        def is_serving():
            found = self.panel.api("GET", "clusters/lab").json()["found"]
            return [row["state"] for row in found] == ["serving"]

        faults.inject(self.lab["a"], fault)
        wait_for(is_serving, "the watcher to find it")
        [model] = self.panel.cli("adopt", "lab", "--yes")[1]["adopted"]
        assert self.panel.cli("alias", "default", model["name"])[0] == 0
        return self.deployment(model["deployment"])

    def deployment(self, number=None):
        """With its key. Without a number, the newest."""
        return self.panel.api("GET", f"deployments/{number or self.deployments()[0]['id']}").json()

    def settle(self):
        def is_quiet():
            return not self.panel.api("GET", "clusters/lab").json()["active_jobs"]

        wait_for(is_quiet, "every job to end")

    def stop_all(self):
        """Says whether none was left. A load that was asked for earlier may get in the way."""
        self.settle()
        standby = [row["recipe"] for row in self.deployments() if row["standby"]]
        left = [*standby, *self.running()]
        for recipe in left:
            body = {"cluster": "lab", "kind": "stop", "params": {"recipe": recipe}}
            self.panel.api("POST", "jobs", json=body)
            self.settle()
        return not left


@pytest.fixture(scope="module")
def shared_pair(tmp_path_factory, request):
    """With the parameter `redis`, the worker is a process of its own."""
    folder = tmp_path_factory.mktemp("swapping")
    options = {"env": {"PATCHBAY_WATCH_SECONDS": 0.2}, "redis": hasattr(request, "param")}
    with Lab(folder / "lab", pace=0.05) as lab, Panel(folder / "home", **options) as panel:
        enrol(panel, lab, "a", "b", layout="pair")
        address_by_hand(lab)
        for unit in lab.units.values():
            unit.run("docker", "pull", "acme/vllm:1")
        for name, text in RECIPES.items():
            (folder / f"{name}.yaml").write_text(text.format(name))
        assert panel.cli("recipe", "add", *folder.glob("*.yaml"))[0] == 0
        assert panel.cli("validate", "lab")[0] == 0
        yield Pair(lab, panel)


@pytest.fixture
def pair(shared_pair):
    yield shared_pair
    for unit in shared_pair.lab.units.values():
        unit.faults.out_of_memory = unit.faults.no_registry = False
    wait_for(shared_pair.stop_all, "every model to be stopped")
    for fault in faults.MODELS:
        faults.clear(shared_pair.lab["a"], fault)
