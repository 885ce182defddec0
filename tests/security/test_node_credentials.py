"""The sudo password that is not kept, and the host key that has changed: a real panel and real SSH."""

import os
import pty
from dataclasses import dataclass

import pytest

from cluster.network.addresses import netplan
from cluster.nodes.fingerprints import fingerprint
from tasks.demo import sshd
from tasks.demo.lab import Lab
from tasks.jobs import registry
from tests.support import behind
from tests.support.by_hand import change_host_key
from tests.support.harness import Panel, wait_for

PASSWORDS = {"a": "the first password", "b": "the second password"}
EACH = {f"sudo_password:{name}": password for name, password in PASSWORDS.items()}


@dataclass
class Room:
    lab: Lab
    panel: Panel
    as_root: list  # the channels on which sudo has let the script run
    sudo_runs: list
    login_attempts: list

    def start(self, kind, secrets=None, **params):
        return self.panel.api(
            "POST",
            "jobs",
            json={"cluster": "c", "kind": kind, "params": params, "secrets": secrets or {}},
        )

    def finish(self, started):
        route = f"jobs/{started.raise_for_status().json()['id']}"
        wait_for(lambda: self.panel.api("GET", f"{route}/events").json()["ended"], "the job to end")
        return self.panel.api("GET", route).json()

    def roots(self):
        return [channel for channel in self.as_root if not channel.closed]

    def set_password(self, node, password):
        self.panel.api(
            "PATCH", f"clusters/c/nodes/{node}", json={"password": password}
        ).raise_for_status()


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("credentials")
    real_sudo, real_verdict = sshd._sudo, sshd.Login._verdict

    def sudo(unit, channel, stdin, words):
        room.sudo_runs.append(unit.name)
        refusal = real_sudo(unit, channel, stdin, words)
        if not refusal:
            room.as_root.append(channel)
        return refusal

    def verdict(login, *arguments):
        room.login_attempts.append(login.unit.name)
        return real_verdict(login, *arguments)

    panel = Panel(folder / "home", env={"PATCHBAY_WATCH_SECONDS": 1})
    with pytest.MonkeyPatch.context() as spies, Lab(folder / "lab", pace=0.05) as lab, panel:
        room = Room(lab, panel, [], [], [])
        spies.setattr(sshd, "_sudo", sudo)
        spies.setattr(sshd.Login, "_verdict", verdict)
        units = [lab.add(name, password=password) for name, password in PASSWORDS.items()]
        lab.wire("pair")
        for unit in units:
            options = "--password-stdin", "--accept-host-keys", "--no-keep-password"
            assert panel.cli("add", "c", unit.login, *options, stdin=unit.spec.password)[0] == 0
        for kind in ("discover", "apply"):
            assert room.finish(room.start(kind, EACH))["state"] == "passed"
        yield room


def unread(report):
    return [result["summary"] for result in report["results"] if result["status"] == "unknown"]


def test_nothing_is_kept_and_no_root_outlives_its_job(room):
    assert behind.read(room.panel, "SELECT sealed_password FROM cluster_node") == [("",), ("",)]
    assert not any(
        sealed for (sealed,) in behind.read(room.panel, "SELECT sealed_secrets FROM cluster_job")
    )
    assert room.as_root
    wait_for(lambda: not room.roots(), "the root channels to close")


def test_the_api_asks_before_anything_starts(room):
    for secrets, nodes in (({}, ["a", "b"]), ({"sudo_password:a": "x"}, ["b"])):
        refused = room.start("reboot", secrets)
        [result] = refused.json()["results"]
        assert (refused.status_code, result["check"], result["nodes"]) == (
            400,
            "job.password",
            nodes,
        )
    assert "line break" in room.start("reboot", {"sudo_password": "x\nimport os"}).text
    assert not room.panel.api("GET", "jobs", params={"kind": "reboot"}).json()["jobs"]


def test_a_job_cannot_borrow_the_root_of_another_and_says_what_it_could_not_read(room):
    watcher_state = room.start("watch", EACH)
    wait_for(room.roots, "the other job's root")
    code, report = room.panel.cli("validate", "c")  # as cron would: no terminal, and no password
    assert (code, report["verdict"]) == (0, "warn")
    assert any(
        "could not be read: sudo on a needs a password" in summary for summary in unread(report)
    )
    room.panel.api("POST", f"jobs/{watcher_state.json()['id']}/cancel")
    room.finish(watcher_state)
    wait_for(lambda: not room.roots(), "the root channels to close")


def test_a_wrong_password_is_tried_once(room):
    room.sudo_runs.clear()
    report = room.panel.cli("validate", "c", "--sudo-password-stdin", stdin=PASSWORDS["a"])[1]
    assert any("sudo on b refused the password" in summary for summary in unread(report))
    assert not any("sudo on a" in summary for summary in unread(report))
    assert room.sudo_runs.count("b") == 1


def test_a_terminal_is_asked_for_each_node(room):
    ours, theirs = pty.openpty()
    with room.panel.spawn(
        "validate", "c", "--json", stdin=theirs, start_new_session=True
    ) as command:
        said = b""
        for node, password in PASSWORDS.items():
            while f"Password for sudo on {node}".encode() not in said:
                said += (more := os.read(command.stderr.fileno(), 1000))
                assert more, said
            os.write(ours, f"{password}\n".encode())
        output, _ = command.communicate(timeout=120)
    for descriptor in ours, theirs:
        os.close(descriptor)
    assert command.returncode == 0 and "sudo on" not in output


def test_the_password_lasts_through_an_update_with_its_reboot_and_its_validations(room):
    room.lab["a"].software.offer_updates()
    update = room.finish(room.start("update", EACH, nodes=["a"], skip_firmware=True))
    assert update["state"] == "passed" and update["output"]["validations"], update
    for job in update["output"]["validations"]:
        assert not any(
            "sudo" in summary for summary in unread(room.panel.api("GET", f"jobs/{job}").json())
        )
    wait_for(lambda: not room.roots(), "the root channels to close")


def test_forgetting_a_kept_password_takes_its_root_away(room):
    for node, password in PASSWORDS.items():
        room.set_password(node, password)
    assert not any("sudo" in summary for summary in unread(room.finish(room.start("validate"))))
    assert len(room.roots()) == 2
    for node in PASSWORDS:
        room.set_password(node, "")
    assert room.start("validate").status_code == 400
    wait_for(lambda: not room.roots(), "the root channels to close")


def test_a_changed_host_key_is_sent_no_credential_by_any_job_until_it_is_accepted(room):
    impostor = room.lab["b"]
    room.set_password("b", PASSWORDS["b"])
    change_host_key(impostor)
    room.login_attempts.clear()
    impostor.power_cycle()
    before = [unit.read(netplan.PATH) for unit in room.lab.units.values()]
    assert all(before)
    offered = wait_for(
        lambda: room.panel.api("GET", "clusters/c/nodes/b").json()["offered_fingerprint"],
        "the watcher",
    )
    assert offered == fingerprint(impostor.host_key)

    kinds = {
        kind: {}
        for kind in (
            "validate",
            "discover",
            "preview",
            "apply",
            "rollback",
            "offers",
            "update",
            "reboot",
        )
    }
    kinds |= {"enrol": {"hosts": impostor.login, "accept_host_keys": True}, "list_models": {}}
    for kind, params in kinds.items():
        job = room.finish(room.start(kind, EACH | {"password": PASSWORDS["b"]}, **params))
        assert "host key of b has changed" in str(job["results"]), job
        assert job["state"] == "errored" or not registry.kinds()[kind].changes_cluster, job
    assert "b" not in room.login_attempts
    assert [unit.read(netplan.PATH) for unit in room.lab.units.values()] == before

    accept = "POST", "clusters/c/nodes/b/host-key"
    assert room.panel.api(*accept, json={"fingerprint": "SHA256:another"}).status_code == 400
    room.panel.api(*accept, json={"fingerprint": offered}).raise_for_status()
    assert room.finish(room.start("discover", EACH))["state"] == "passed"
    assert "b" in room.login_attempts
