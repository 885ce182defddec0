"""The `site`: a panel with a validated pair, a model's recipe and a webhook. And the `room`."""

from dataclasses import dataclass

import pytest

from tasks.demo.lab import Lab
from tasks.power import shutdown, silent_nodes
from tasks.remote import session
from tasks.remote.stored_nodes import target_of
from tests.gateway import clients
from tests.power.room import Room
from tests.support.by_hand import address_by_hand
from tests.support.driving import enrol
from tests.support.harness import HTTP, Panel, wait_for
from tests.support.webhook import Webhook

RECIPE = "model: acme/duo\nruntime: vllm\ncontainer: acme/vllm:1\ndefaults: {tensor_parallel: 2}\n"


@dataclass
class Site:
    lab: Lab
    panel: Panel
    webhook: Webhook

    def get(self, route, **query):
        return (
            self.panel.api("GET", f"clusters/lab/{route}", params=query).raise_for_status().json()
        )

    def run(self, *args, stdin=""):
        """The report of a command that must succeed. The watcher's validations give way to it."""
        status, report = self.panel.cli(*args, stdin=stdin)
        assert status == 0, report["results"]
        return report

    def refusal(self, *args):
        """The first finding of a command that must not succeed."""
        status, report = self.panel.cli(*args)
        assert status != 0, report["results"]
        return report["results"][0]

    def add_plug(self, node, plug, off_seconds=1):
        place = [plug.kind, plug.url, "--outlet", plug.outlet, "--password-stdin"]
        self.run("plug", "add", "lab", node, *place, stdin=plug.password)
        self.run("plug", "set", "lab", node, "--off-seconds", off_seconds)
        return plug

    def proven_plug(self, node, kind, **state):
        plug = self.add_plug(node, self.lab.add_plug(kind, node, **state))
        self.run("plug", "prove", "lab", node, "--yes")
        plug.cuts = 0
        return plug

    def await_reading(self, node, name, test):
        def is_read():
            series = self.get("metrics", node=node, name=name)["series"]
            return series and test(series[0]["points"][-1][1])

        wait_for(is_read, f"a reading of {name}")

    def await_trouble(self, check):
        def found():
            return [row for row in self.get("power")["troubles"] if row["check"] == check]

        return wait_for(found, check)[0]

    def await_alert(self, words):
        def found():
            return [m for m in self.webhook.messages if words in f"{m['title']} {m['message']}"]

        return wait_for(found, f"an alert with “{words}”")[0]

    def answers(self):
        """Says whether the model answers through the gateway."""
        headers = {"Authorization": f"Bearer {self.panel.token}"}
        body = {"model": "duo", "messages": clients.QUESTION}
        url = f"{self.panel.url}/v1/chat/completions"
        return HTTP.post(url, json=body, headers=headers, timeout=30).status_code == 200

    def jobs(self, kind):
        jobs = self.panel.api("GET", "jobs").json()["jobs"]
        return [job for job in jobs if job["kind"] == kind]

    def settle(self):
        wait_for(lambda: not self.panel.api("GET", "clusters/lab").json()["active_jobs"], "no job")


@pytest.fixture
def panel(tmp_path):
    with Panel(tmp_path / "home", env={"PATCHBAY_WATCH_SECONDS": 0.2}) as running:
        yield running


@pytest.fixture
def site(tmp_path, panel):
    with Lab(tmp_path / "lab", pace=0.05) as lab, Webhook() as webhook:
        enrol(panel, lab, "a", "b", layout="pair")
        address_by_hand(lab)
        for unit in lab.units.values():
            unit.run("docker", "pull", "acme/vllm:1")
        (tmp_path / "duo.yaml").write_text(RECIPE)
        site = Site(lab, panel, webhook)
        site.run("recipe", "add", tmp_path / "duo.yaml")
        site.run("validate", "lab")
        panel.api("POST", "destinations", json={"name": "hook", "url": webhook.url})
        yield site


@pytest.fixture
def room(lab, admin_user, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.setattr(shutdown, "HALT_SECONDS", 0.5)
    monkeypatch.setattr(silent_nodes, "METER_LAG_SECONDS", 0.5)
    room = Room(lab, admin_user)
    yield room
    for node in room.cluster.nodes.all():
        session.drop(target_of(node))
