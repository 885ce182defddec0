"""Cloned units, swapped addresses and new keys, through a real panel.

tests/rig repeats them with OpenSSH.
"""

from contextlib import contextmanager, suppress

import pytest

from cluster.nodes.facts.ssh import known_hosts
from cluster.nodes.fingerprints import fingerprint
from tasks.agent import host_keys, server
from tasks.demo import sshd
from tasks.demo.lab import Lab
from tasks.demo.state.install import HOST_KEY
from tasks.remote.openssh import public_text, read_private_key
from tests.support.harness import Panel, wait_for

KEYS, KNOWN = "~/.ssh/authorized_keys", "~/.ssh/known_hosts"


def clone(image, unit):
    for path in (HOST_KEY, f"{HOST_KEY}.pub", "/etc/machine-id"):
        unit.write(path, image.read(path), 0o600 if path == HOST_KEY else 0o644)


def swap(one, other):
    one.server, other.server = other.server, one.server
    for unit in (one, other):
        unit.server.unit = unit
        unit.server.drop_connections()


def key_of(unit):
    return " ".join(unit.host_key.split()[:2])


def add(panel, unit):
    return panel.cli(
        "add", "c", unit.login, "--password-stdin", "--accept-host-keys", stdin=unit.spec.password
    )[1]


def problems(report):
    return [
        (r["check"], r["nodes"])
        for r in report["results"]
        if r["status"] in ("fail", "warn", "unknown")
    ]


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """The tests run in order: a and b are clones until the repair.

    So is the stranger, which is no member.
    """
    folder = tmp_path_factory.mktemp("identity")
    panel = Panel(folder / "home", env={"PATCHBAY_WATCH_SECONDS": 0.5})
    with Lab(folder / "lab", pace=0.05) as lab, panel:
        a, b, stranger = (
            lab.add(name, password=f"the password of {name}") for name in ("a", "b", "stranger")
        )
        clone(a, b), clone(a, stranger)
        lab.wire("pair", "a", "b")
        assert problems(add(panel, a)) == []
        assert problems(add(panel, b)) == [("ssh.host_keys", ["a", "b"])]
        assert [panel.cli(*words)[0] for words in (("discover", "c"), ("apply", "c", "--yes"))] == [
            0,
            0,
        ]
        yield lab, panel
        assert "Traceback" not in panel.output


@contextmanager
def dying_after(panel, operation):
    """Kills the panel once a node has carried out the operation, and starts it again."""
    real = server.OPERATIONS[operation]

    def last(call, **arguments):
        real(call, **arguments)
        panel.kill()

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(server.OPERATIONS, operation, last)
        yield
        wait_for(lambda: panel.process.poll() is not None, operation)
    panel.start()


def test_swapped_clones_are_told_apart_and_followed(room, monkeypatch):
    lab, panel = room
    refusals, real = [], sshd._sudo

    def sudo(unit, channel, stdin, words):
        refusals.append(unit.name)
        refusal = real(unit, channel, stdin, words)
        if not refusal:
            refusals.remove(unit.name)
        return refusal

    monkeypatch.setattr(sshd, "_sudo", sudo)
    swap(lab["a"], lab["b"])
    assert problems(panel.cli("validate", "c")[1]) == [("ssh.host_keys", ["a", "b"])]
    assert [node["port"] for node in panel.api("GET", "clusters/c").json()["nodes"]] == [
        lab["a"].port,
        lab["b"].port,
    ]
    assert not refusals


def test_a_clone_that_takes_an_address_gets_no_password_and_no_change(room):
    lab, panel = room
    stranger = lab["stranger"]
    swap(lab["b"], stranger)
    wait_for(
        lambda: "accepts no key" in panel.api("GET", "clusters/c/watcher").text,
        "the watcher to be turned away",
    )
    for check in ("node.login", "node.identity"):
        assert problems(panel.cli("reboot", "c", "--nodes", "b", "--yes")[1]) == [(check, ["b"])]
        assert problems(panel.cli("add", "c", stranger.login)[1]) == [(check, ["b"])]
        stranger.write(KEYS, lab["b"].read(KEYS))  # as if it had once been a member
    assert not stranger.passwords_heard
    swap(lab["b"], stranger)
    wait_for(
        lambda: all(
            node["reachable"] for node in panel.api("GET", "clusters/c/watcher").json()["nodes"]
        )
    )


def test_the_repair_locks_nobody_out_wherever_it_stops(room):
    lab, panel = room
    a, b, old = lab["a"], lab["b"], key_of(lab["a"])
    owners = panel.home.with_name("home-user") / ".ssh/known_hosts"
    owners.parent.mkdir()
    owners.write_text(f"[127.0.0.1]:{a.port},[127.0.0.1]:{b.port},stranger {old}\n")

    def assert_all_are_known():
        for near, far in ((a, b), (b, a)):
            assert key_of(far) in known_hosts.keys_of(near.read(KNOWN), far.name)
            assert key_of(far) in known_hosts.keys_of(owners.read_text(), f"[127.0.0.1]:{far.port}")

    b.power_off()
    assert panel.cli("repair", "c", "host-keys", "--nodes", "a", "--yes")[0] == 2
    assert not a.read(host_keys.STAGED)
    b.power_on()
    for operation in ("host_keys.stage", "write", "host_keys.install", "host_keys.finish"):
        with dying_after(panel, operation):
            preview = panel.cli("repair", "c", "host-keys", "--dry-run")[1]
            assert preview["needed_on"] == ["a", "b"]
            panel.api(
                "POST",
                "jobs",
                json={"cluster": "c", "kind": "repair", "params": {"preview": preview["job"]}},
            )
        assert_all_are_known()
    assert problems(panel.cli("validate", "c")[1]) == [("ssh.host_keys", ["a", "b"])]
    assert panel.cli("repair", "c", "host-keys", "--yes")[1]["repaired"] == ["a", "b"]
    assert_all_are_known()
    pinned = [node["fingerprint"] for node in panel.api("GET", "clusters/c").json()["nodes"]]
    assert (
        pinned == [fingerprint(a.host_key), fingerprint(b.host_key)]
        and len({*pinned, fingerprint(old)}) == 3
    )
    assert old not in a.read(KNOWN) + b.read(KNOWN) and not a.read(host_keys.STAGED)
    assert [line for line in owners.read_text().splitlines() if old in line] == [f"stranger {old}"]
    assert problems(panel.cli("validate", "c")[1]) == []


def test_a_rotation_outlasts_a_dead_panel_and_a_node_that_is_off(room):
    lab, panel = room

    def held(unit):
        return [
            fingerprint(line)
            for line in unit.read(KEYS).splitlines()
            if line.endswith("patchbay-panel")
        ]

    stranger = (
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
    )  # as if it were newer than a restored backup
    first, heard = held(lab["b"]), [lab[name].passwords_heard for name in "ab"]
    lab["b"].power_off()
    with dying_after(panel, "trust.set_block"):
        panel.spawn("key", "rotate-ssh").communicate()
    wait_for(
        lambda: len(panel.api("GET", "ssh-key").json()["behind"]) == 1,
        "the watcher to finish with a",
    )
    wait_for(lambda: not panel.api("GET", "ssh-key").json()["jobs"], "its job to end")
    code, report = panel.cli("key", "rotate-ssh")
    assert (code, problems(report)) == (0, [("ssh.panel_key", ["b"])])
    assert (held(lab["a"]), held(lab["b"])) == ([report["fingerprint"]], first)
    assert len(list(panel.home.glob("id_ed25519*"))) == 2
    lab["b"].power_on()
    wait_for(lambda: len(list(panel.home.glob("id_ed25519*"))) == 1, "the watcher to finish with b")
    assert held(lab["b"]) == [report["fingerprint"]]
    assert [lab[name].passwords_heard for name in "ab"] == heard

    wait_for(lambda: not panel.api("GET", "ssh-key").json()["jobs"], "its job to end")
    lab["a"].write(KEYS, f"{lab['a'].read(KEYS)}{stranger} patchbay-panel\n")
    assert problems(panel.cli("key", "rotate-ssh")[1]) == [("ssh.panel_key", ["a"])]


def test_a_second_rotation_keeps_the_key_that_the_first_is_installing(room, monkeypatch):
    lab, panel = room
    real, again = server.OPERATIONS["ping"], [True]

    def rotate_meanwhile(call):
        with suppress(IndexError):
            if panel.api("GET", "ssh-key").json()["jobs"] and again.pop():
                panel.api("POST", "ssh-key/rotate")
        return real(call)

    monkeypatch.setitem(server.OPERATIONS, "ping", rotate_meanwhile)
    panel.cli("key", "rotate-ssh")
    held = {line.removesuffix(" patchbay-panel") for line in lab["b"].read(KEYS).splitlines()}
    own = {
        public_text(read_private_key(path.read_text())) for path in panel.home.glob("id_ed25519*")
    }
    assert not again and held & own
