"""The rules around a network change. tests/rig proves the change itself."""

import errno
import itertools
import threading
from dataclasses import dataclass

import pytest

from tasks.agent import guard, netstate, server
from tasks.agent.basics import Call
from tasks.demo.host import SimulatedHost
from tasks.demo.state.disk import Disk, failure
from tests.support import crowd
from tests.support.harness import wait_for

OWN_FILE = "/etc/netplan/90-patchbay-fabric.yaml"
RIVAL = "/etc/netplan/40-cx7.yaml"


@pytest.fixture
def ring(panel, lab):
    for name, renderer in (("a", "networkd"), ("b", "NetworkManager"), ("c", "networkd")):
        lab.add(name, renderer=renderer)
    lab.wire("ring")
    assert (
        panel.cli(
            "add", "c", lab.hosts(), "--password-stdin", "--accept-host-keys", stdin="spark-demo"
        )[0]
        == 0
    )
    assert "No cables are recorded" in refusal(panel, "apply", "c", "--yes")
    assert panel.cli("discover", "c")[0] == 0
    return lab


def refusal(panel, *words):
    code, report = panel.cli(*words)
    assert (code, report["verdict"]) == (2, "error")
    return report["results"][0]["summary"]


def start(panel, kind, **params):
    return panel.api("POST", "jobs", json={"cluster": "c", "kind": kind, "params": params}).json()[
        "id"
    ]


def ended(panel, job):
    return wait_for(
        lambda: (found := panel.api("GET", f"jobs/{job}").json())["verdict"] and found, "the job"
    )


@pytest.mark.smoke
def test_only_the_previewed_change_is_made(panel, ring):
    preview = ended(panel, start(panel, "preview", source="nvidia-ring"))
    ring["a"].write(RIVAL, "network: {version: 2, ethernets: {enp1s0f0np0: {mtu: 4000}}}")
    stale = ended(panel, start(panel, "apply", preview=preview["id"]))
    assert (stale["state"], stale["results"][0]["fix"]) == ("errored", "Preview again.")
    assert not ring["b"].read(OWN_FILE)

    preview = ended(panel, start(panel, "preview", source="nvidia-ring"))
    assert ended(panel, start(panel, "apply", preview=preview["id"]))["state"] == "passed"
    assert "192.168.0.1/24" in ring["a"].read(OWN_FILE)
    assert panel.cli("apply", "c", "--yes")[1]["changed"] == []

    ring["a"].write(RIVAL, "network: {version: 2}  # written since")
    assert "has been edited since the plan was applied" in refusal(panel, "rollback", "c", "--yes")
    ring["a"].run("rm", "-f", RIVAL)
    assert panel.cli("rollback", "c", "--yes")[1]["changed"] == ["a", "b", "c"]
    assert "mtu: 4000" in ring["a"].read(RIVAL)
    assert "nothing to roll back" in refusal(panel, "rollback", "c", "--yes")

    assert panel.cli("apply", "c", "--again", "--yes")[0] == 0
    assert "192.168.0.1/24" in ring["a"].read(OWN_FILE)
    assert (
        "Another plan has been applied"
        in ended(panel, start(panel, "rollback", undoes=1))["results"][0]["summary"]
    )


@pytest.mark.database  # for its locks
def test_a_second_change_a_missing_cable_and_a_dead_node_are_refused(panel, ring):
    ring["a"].cable(0).drops_jumbo = True
    job = start(panel, "apply", rollback_after=600)
    wait_for(lambda: ring["a"].read(OWN_FILE), "the change")
    for command in (("apply", "c", "--yes"), ("discover", "c"), ("validate", "c")):
        assert f"“Apply the network plan” (job {job}" in refusal(panel, *command)
    panel.api("POST", f"jobs/{job}/cancel")
    assert ended(panel, job)["state"] == "cancelled"

    ring.unplug("a:0")
    assert "no link from a Port 0 to b Port 1" in refusal(panel, "apply", "c", "--yes")
    ring["c"].power_off()
    assert refusal(panel, "apply", "c", "--yes").startswith("c (127.0.0.1 port")
    assert not any(unit.read(OWN_FILE) for unit in ring.units.values())
    assert (
        "without cleaning up"
        in panel.cli("remove", "c", "c", "--yes", "--clean")[1]["results"][0]["fix"]
    )
    assert panel.cli("remove", "c", "c", "--yes")[0] == 0
    assert len(panel.api("GET", "clusters/c/cables").json()["cables"]) == 1


def test_watching_the_cables_outlasts_a_power_cut_and_gives_way_to_a_change(panel, ring):
    def has_said(words):
        return words in panel.api("GET", f"jobs/{job}/events").text

    job = start(panel, "watch")
    wait_for(lambda: has_said("a Port 0 to b Port 1"), "the first picture")
    ring["c"].power_off()
    wait_for(lambda: has_said("Waiting for it"), "the watch to notice")
    ring.unplug("b:0")
    ring.unplug("c:0")
    ring.plug("b:0", "c:0")
    ring["c"].power_on()
    wait_for(lambda: has_said("b Port 0 to c Port 0"), "the new cable")
    assert len(panel.api("GET", "clusters/c/cables").json()["cables"]) == 3
    ann = crowd.join(panel, "ann", "operator", "c")
    held = ann.send(
        "POST", "/api/v1/clusters/c/reservations", json={"nodes": ["b"], "until": "1h"}
    ).json()
    assert "ann has reserved b" in refusal(panel, "discover", "c")
    assert len(panel.api("GET", "clusters/c/cables").json()["cables"]) == 3
    ann.send("DELETE", f"/api/v1/clusters/c/reservations/{held['id']}")
    assert len(panel.cli("discover", "c")[1]["cables"]) == 2
    assert ended(panel, job)["state"] == "passed"


def test_a_second_apply_spares_the_first_copy_and_a_rollback_spares_a_new_uplink(panel, ring):
    first, second = (
        f"network: {{ethernets: {{enp1s0f0np0: {{mtu: {mtu}}}}}}}" for mtu in (4000, 5000)
    )
    for text in (first, second):
        ring["a"].write(RIVAL, text)
        assert "a" in panel.cli("apply", "c", "--yes")[1]["changed"]
    assert [ring["a"].read(f"{RIVAL}{number}.retired~") for number in ("", ".2")] == [first, second]

    route = ("default", "via", "192.168.100.254", "metric", "900", "dev", "enp1s0f0np0")
    assert ring["a"].run("ip", "route", "add", *route).code == 0
    assert "carries the node's default route" in refusal(panel, "rollback", "c", "--yes")
    ring["a"].power_cycle()
    assert panel.cli("rollback", "c", "--yes")[0] == 0
    assert [ring["a"].read(RIVAL + ending) for ending in ("", ".retired~", ".2.retired~")] == [
        second,
        first,
        None,
    ]


def test_a_cleaned_node_needs_the_plan_again_and_a_removed_one_loses_its_way_into_the_others(
    panel, ring
):
    assert panel.cli("apply", "c", "--yes")[0] == 0
    ring["b"].run("docker", "pull", "acme/vllm:1")
    assert (
        ring["b"]
        .run("docker", "run", "-d", "--name", "theirs", "acme/vllm:1", "vllm", "serve", "a/b")
        .code
        == 0
    )
    [serving] = panel.cli("remove", "c", "b", "--yes", "--clean")[1]["results"]
    assert serving["check"] == "deployment.running" and "without cleaning up" in serving["fix"]
    ring["b"].run("docker", "rm", "-f", "theirs")
    assert panel.cli("remove", "c", "b", "--yes", "--clean")[0] == 0
    assert (
        panel.cli(
            "add",
            "c",
            ring.hosts("b"),
            "--password-stdin",
            "--accept-host-keys",
            stdin="spark-demo",
        )[0]
        == 0
    )
    assert panel.cli("discover", "c")[0] == 0
    assert panel.api("GET", "clusters/c/setup").json()["next_step"] == "network"
    assert panel.cli("rollback", "c", "--yes")[1]["changed"] == ["a", "c"]
    assert "patchbay-c" in ring["a"].read("~/.ssh/authorized_keys")
    assert panel.cli("remove", "c", "c", "--yes")[0] == 0
    assert "patchbay-c" not in ring["a"].read("~/.ssh/authorized_keys")

    ring.unplug("a:0")
    for half in (
        "enp1s0f1np1",
        "enP2p1s0f1np1",
    ):  # an empty port that is down must not hide the missing cable
        assert ring["a"].run("ip", "link", "set", "dev", half, "down").code == 0
    assert "no link from a Port 0 to b Port 1" in refusal(panel, "apply", "c", "--yes")


@dataclass
class SmallDisk(Disk):
    size: int = 0

    @property
    def used(self):
        return sum(
            len(entry.text) for path, entry in self.entries.items() if not path.startswith("/run/")
        )

    def write(self, path, text, *more, **options):
        if not path.startswith("/run/") and self.used + len(text) > self.size:
            raise failure(errno.ENOSPC, path)
        super().write(path, text, *more, **options)


def start_unconfirmable(panel, ring):
    ring["a"].cable(0).drops_jumbo = True
    job = start(panel, "apply", rollback_after=600)
    wait_for(lambda: "Ping" in panel.api("GET", f"jobs/{job}/events").text, "the change")
    return job


def test_a_node_whose_disk_has_filled_still_goes_back(panel, ring):
    job = start_unconfirmable(panel, ring)
    with ring.lock:
        disk = ring["b"].disk = SmallDisk(ring["b"].disk.entries)
        disk.size = disk.used
    panel.api("POST", f"jobs/{job}/cancel")
    [back] = [
        result for result in ended(panel, job)["results"] if result["check"] == "network.restore"
    ]
    assert (back["status"], back["nodes"]) == ("info", ["a", "b", "c"])
    assert not ring["b"].read(OWN_FILE) and not ring["b"].read(guard.PENDING)


def test_a_node_that_was_lost_as_it_confirmed_is_named_and_one_job_mends_it(
    panel, ring, monkeypatch
):
    assert ended(panel, start(panel, "apply"))["state"] == "passed"
    old, remove = (
        {name: unit.read(OWN_FILE) for name, unit in ring.units.items()},
        SimulatedHost.remove,
    )

    def remove_and_lose_both(host, path):
        remove(host, path)
        if (host.unit.name, path) == ("b", guard.PENDING):
            monkeypatch.undo()
            panel.kill()
            host.unit.power_off()

    monkeypatch.setattr(SimulatedHost, "remove", remove_and_lose_both)
    job = start(panel, "apply", source="nvidia-ring")
    wait_for(lambda: not ring["b"].running, "the confirmation")
    panel.start()
    remedy = ended(panel, job + 1)["remedy"]
    ring["b"].power_on()
    assert [name for name, unit in ring.units.items() if unit.read(OWN_FILE) != old[name]] == ["b"]
    assert remedy["label"] == "Bring b to the address plan"
    assert ended(panel, start(panel, remedy["kind"], **remedy["params"]))["output"]["changed"] == [
        "b"
    ]
    assert ring["b"].read(OWN_FILE) == old["b"] and not ended(panel, job + 1)["remedy"]


def lose_the_panel_at(panel, monkeypatch, method, ending):
    """Kills it when a node next touches a path with this ending. Returns an event that says so."""
    real, lost = getattr(SimulatedHost, method), threading.Event()

    def act_and_lose(host, path, *more, **options):
        if path.endswith(ending) and not lost.is_set():
            monkeypatch.undo()
            panel.kill()
            lost.set()
        return real(host, path, *more, **options)

    monkeypatch.setattr(SimulatedHost, method, act_and_lose)
    return lost


def test_an_apply_that_was_stored_stands_although_a_node_has_gone_since(panel, ring, monkeypatch):
    lost = lose_the_panel_at(panel, monkeypatch, "write", "authorized_keys")
    job = start(panel, "apply")
    assert lost.wait(60)
    ring["b"].power_off()
    panel.start()
    assert ended(panel, job)["results"][0]["fix"].startswith(f"Job {job + 1} inspects the nodes")
    assert ended(panel, job + 1)["results"][0]["summary"].endswith("so the change is kept.")
    assert all(unit.read(OWN_FILE) for unit in ring.units.values())


def test_a_removal_that_was_cut_short_after_the_network_asks_to_be_repeated(
    panel, ring, monkeypatch
):
    assert ended(panel, start(panel, "apply"))["state"] == "passed"
    lost = lose_the_panel_at(panel, monkeypatch, "remove", guard.PENDING)
    job = start(panel, "remove", node="b", clean=True)
    assert lost.wait(60)
    panel.start()
    [result] = ended(panel, job + 1)["results"]
    assert (result["status"], result["nodes"], result["fix"]) == ("warn", ["b"], "Remove it again.")
    assert ended(panel, start(panel, "remove", node="b", clean=True))["state"] == "passed"


def test_a_confirmation_that_arrives_after_the_order_to_go_back_does_not_win(
    panel, ring, monkeypatch
):
    job, detach = start_unconfirmable(panel, ring), guard._detach

    def confirm_first(host, role, change):
        guard.confirm(Call(host, threading.Event(), print), change)
        detach(host, role, change)

    monkeypatch.setattr(guard, "_detach", confirm_first)
    panel.api("POST", f"jobs/{job}/cancel")
    assert not ended(panel, job)["remedy"]
    assert not any(unit.read(OWN_FILE) for unit in ring.units.values())


def go_back_unasked(monkeypatch, name, operation, skipped):
    """Lets a node's deadline fall on one request after its change.

    A status is read in the middle of the way back.
    """
    answer, reach, requests, midway = (
        server.OPERATIONS[operation],
        netstate.reach,
        itertools.count(),
        [],
    )

    def answer_late(call, change, **waiting):
        def look_and_reach(host, state):
            if host is call.host:
                midway.append(guard.status(call, change))
            reach(host, state)

        if call.host.unit.name != name:
            return answer(call, change, **waiting)
        status = answer(call, change, **waiting) if waiting else guard.status(call, change)
        if status["state"] == "applied" and next(requests) == skipped:
            monkeypatch.setattr(netstate, "reach", look_and_reach)
            guard.main(call.host, ["boot"])
            monkeypatch.undo()
            status = midway[0]
        return answer(call, change) if operation == "guard.confirm" else status

    monkeypatch.setitem(server.OPERATIONS, operation, answer_late)


def test_a_node_that_goes_back_before_the_confirmation_is_the_one_named(panel, ring, monkeypatch):
    for step, operation, skipped in (
        ("Apply", "guard.await_status", 0),
        ("Reconnect", "guard.status", 0),
        ("Confirm", "guard.confirm", 0),
        ("Ping", "guard.status", 1),
    ):
        ring["b"].cable(0).drops_jumbo = step == "Ping"
        go_back_unasked(monkeypatch, "b", operation, skipped)
        code, report = panel.cli("apply", "c", "--yes")
        cause, back = report["results"]
        assert (code, cause["check"], cause["nodes"]) == (1, "network.apply", ["b"]), step
        assert "rolled back by itself" in cause["summary"] and "allow more time" in cause["fix"]
        assert f"b [failed] {step}" in panel.api("GET", f"jobs/{report['job']}/log").text
        assert (back["check"], back["nodes"]) == ("network.restore", ["a", "b", "c"])
        assert not any(unit.read(OWN_FILE) for unit in ring.units.values())


def test_a_disk_without_room_for_the_way_back_refuses_the_change_and_is_named(panel, ring):
    disk = ring["b"].disk = SmallDisk(ring["b"].disk.entries)
    disk.size = disk.used + guard.RESERVE_BYTES
    job = ended(panel, start(panel, "apply"))
    assert job["state"] == "errored" and job["results"][0]["fix"].startswith(
        "Make room on the disk of b,"
    )
    assert not any(unit.read(OWN_FILE) for unit in ring.units.values())
