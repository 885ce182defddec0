"""Cloned units, moved addresses and new keys, with real OpenSSH, ARP and sudo-rs."""

import os
import subprocess

import pytest

from tests.rig.control import PASSWORD, Rig
from tests.support.harness import Panel

SOCKET_ACTIVATION = "systemctl -q disable --now ssh.service; systemctl -q enable --now ssh.socket"


@pytest.fixture(scope="module")
def clones(tmp_path_factory):
    """The tests run in order. As on Ubuntu, a socket starts sshd on node 1, and node 2 has sudo-rs."""
    folder = tmp_path_factory.mktemp("identity")
    rig = Rig(f"identity-{os.getpid()}")
    try:
        rig.up(2, "pair", "networkd")
        rig("fault", "cloned-keys")
        rig("fault", "sudo-rs", 2)
        rig.sh(1, SOCKET_ACTIVATION)
        with Panel(folder / "home", prefix=[*rig.prefix, "ctl"]) as panel:
            rig.enrol(panel)
            assert panel.cli("apply", "lab", "--yes")[0] == 0
            yield rig, panel
            assert "Traceback" not in panel.output
    finally:
        rig("down")


def problems(panel, *words, stdin=""):
    return [
        r
        for r in panel.cli(*words, stdin=stdin)[1]["results"]
        if r["status"] in ("fail", "warn", "unknown")
    ]


def checks(panel):
    return [result["check"] for result in problems(panel, "validate", "lab")]


def addresses(panel):
    return [node["address"] for node in panel.cli("status", "lab")[1]["clusters"][0]["nodes"]]


def test_clones_are_followed_through_a_swap(clones):
    rig, panel = clones
    rig("fault", "swapped-addresses", 2)
    assert problems(panel, "discover", "lab") == []
    assert checks(panel) == ["ssh.host_keys"]
    assert addresses(panel) == ["10.77.0.12", "10.77.0.11"]


def test_after_the_repair_openssh_accepts_the_new_keys(clones):
    rig, panel = clones
    owners = panel.home.with_name("home-user") / ".ssh/known_hosts"
    owners.parent.mkdir()
    owners.write_text(before := rig("ctl", "ssh-keyscan", "-H", *rig.hosts()))
    old = {line.split()[2] for line in before.splitlines() if not line.startswith("#")}
    assert panel.cli("repair", "lab", "host-keys", "--yes")[1]["repaired"] == ["spark1", "spark2"]
    offered = [
        line.split()[2]
        for line in rig("ctl", "ssh-keyscan", *rig.hosts()).splitlines()
        if line[0] != "#"
    ]
    assert len({*offered} - old) == len(offered) == 4
    strict = "-o BatchMode=yes -o StrictHostKeyChecking=yes"
    for near, far in ((1, "10.77.0.11"), (2, "10.77.0.12")):
        assert (
            rig.sh(near, f"runuser -u spark -- ssh {strict} {far} hostname") == f"spark{3 - near}\n"
        )
        own = (
            f"ssh -F none -i {rig.state}/key -o UserKnownHostsFile={owners} {strict} spark@{far}"
            " hostname"
        )
        assert rig("ctl", *own.split()) == f"spark{3 - near}\n"
        assert not any(
            key in owners.read_text() + rig.sh(near, "cat ~spark/.ssh/known_hosts") for key in old
        )
    assert checks(panel) == []


def test_a_node_is_found_at_an_address_that_nobody_has_given(clones):
    rig, panel = clones
    rig.sh(2, "sed -i s/10.77.0.11/10.77.0.77/ /etc/netplan/00-mgmt.yaml")
    rig("reboot", 2)
    assert problems(panel, "discover", "lab") == []
    assert checks(panel) == []
    assert addresses(panel) == ["10.77.0.12", "10.77.0.77"]


def test_after_a_rotation_only_the_new_key_logs_in(clones, tmp_path):
    rig, panel = clones
    old = tmp_path / "old"
    old.touch(0o600)
    old.write_text((panel.home / "id_ed25519").read_text())
    assert problems(panel, "key", "rotate-ssh") == []
    options = "-F none -o BatchMode=yes -o IdentitiesOnly=yes -o StrictHostKeyChecking=no"
    options += f" -o UserKnownHostsFile={tmp_path}/known_hosts"
    for key, code in ((panel.home / "id_ed25519", 0), (old, 255)):
        login = [*rig.prefix, "ctl", "ssh", *options.split(), "-i", key, "spark@10.77.0.77", "true"]
        assert (
            subprocess.run(login, stdin=subprocess.DEVNULL, capture_output=True).returncode == code
        )


def test_the_refusals_of_sudo_rs_are_told_apart(clones):
    rig, panel = clones
    rig.sh(
        2,
        "useradd -m -G sudo ada; useradd -m bob; for user in ada bob; do cp -r ~spark/.ssh"
        " /home/$user; done",
    )
    rig.sh(2, "chown -R ada /home/ada; chown -R bob /home/bob; echo ada:other | chpasswd -c SHA256")
    for user, password, cause in (
        ("ada", "", "needs a password"),
        ("ada", PASSWORD, "refused the password"),
        ("bob", PASSWORD, "sudo-rs finds no rule"),
    ):
        options = ["--password-stdin"] * bool(password)
        [problem] = problems(panel, "add", "lab", f"{user}@10.77.0.77", *options, stdin=password)
        assert cause in problem["summary"]


def test_a_unit_reinstalled_with_a_members_key_is_not_taken_for_that_member(clones):
    rig, panel = clones
    rig("fault", "cloned-keys")
    rig("reboot", 2)
    [problem] = problems(panel, "discover", "lab")
    assert (problem["check"], problem["nodes"]) == ("node.host_key", ["spark2"])
