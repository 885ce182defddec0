"""A panel that has lost a key or its database refuses to hide that, and its owner has a way on."""

import os
import pty
import re
import shutil
import subprocess
import sys
from base64 import b64encode

import pytest

from cluster import vault
from tasks.demo.lab import Lab
from tasks.panel.backup import archive, cipher
from tests.support import behind
from tests.support.harness import HTTP, Panel, wait_for
from tests.support.webhook import Webhook
from web.database_settings import SQLITE_FILE

ENV = {"PATCHBAY_WATCH_SECONDS": 3600, "PATCHBAY_DATABASE_URL": ""}
KILLED_DRAFT = """
import os, pathlib, sys
from tasks.panel.backup import atomic_write
with atomic_write.replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.write(b"keys"), draft.flush(), os.kill(os.getpid(), 9)
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A stopped panel with a node and its password, and a backup that lacks the cluster `later`."""
    folder = tmp_path_factory.mktemp("losses")
    with Lab(folder / "lab") as lab:
        with Panel(folder / "home", env=ENV) as panel:
            add = ("add", "c", lab.add("a").login, "--password-stdin", "--accept-host-keys")
            assert (
                panel.cli(*add, stdin="spark-demo\n")[0]
                == panel.cli("backup", folder / "good")[0]
                == 0
            )
            panel.api("POST", "clusters", json={"name": "later"}).raise_for_status()
        yield folder, add


@pytest.fixture
def stopped(original, tmp_path):
    return Panel(shutil.copytree(original[0] / "home", tmp_path / "home"), env=ENV)


@pytest.fixture
def good(original, tmp_path):
    return shutil.copy(original[0] / "good", tmp_path / "good")


def refusal(panel, *args):
    status, report = panel.cli(*args)
    assert status == 2
    return report["results"][0]


def refuses_to_start_and_to_back_up(panel, good, check, remedy):
    before = good.read_bytes()
    for args in (("up", "--port", 0), ("backup", good)):
        said = refusal(panel, *args)
        assert said["check"] == check and remedy in said["fix"]
    assert good.read_bytes() == before


def clusters_of(panel):
    return behind.read(panel, "SELECT name FROM cluster_cluster ORDER BY 1")


def drop_database(panel):
    for path in panel.home.glob(f"{SQLITE_FILE}*"):
        path.unlink()


def damage(panel, table):
    behind.read(panel, "PRAGMA wal_checkpoint(TRUNCATE)")
    [(page,)] = behind.read(panel, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    with (panel.home / SQLITE_FILE).open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    ("name", "text", "check"),
    [
        ("vault.key", None, "vault.key"),
        ("vault.key", vault.Key.new().text, "vault.key"),
        ("id_ed25519", "", "ssh.key"),
    ],
    ids=["missing", "wrong", "damaged"],
)
def test_a_lost_key_comes_back_from_a_backup_and_todays_data_stays(
    stopped, good, name, text, check
):
    (stopped.home / name).unlink() if text is None else (stopped.home / name).write_text(text)
    refuses_to_start_and_to_back_up(stopped, good, check, "restore --keys")
    assert stopped.cli("restore", "--keys", good)[0] == stopped.cli("backup", good)[0] == 0
    assert clusters_of(stopped) == [("c",), ("later",)]


def test_keys_that_do_not_fit_either_are_not_taken(stopped, good, tmp_path):
    (stopped.home / "vault.key").unlink()
    (stopped.home / "id_ed25519").write_bytes(b"\xff garbled")
    with good.open("rb") as file, (tmp_path / "other").open("wb") as other:
        lines = list(archive.read(file, str))
        [key] = (line for line in lines if line.get("file") == "vault.key")
        key["content"] = b64encode(vault.Key.new().text.encode()).decode()
        archive.write(other, lines, "")
    assert refusal(stopped, "restore", "--keys", tmp_path / "other")["check"] == "restore.keys"
    assert (
        not (stopped.home / "vault.key").exists()
        and (stopped.home / "id_ed25519").read_bytes() == b"\xff garbled"
    )


@pytest.mark.parametrize(
    ("near", "offset"),
    [(b"SQLite format 3", 47), (b"CREATE TABLE", 8), (b"0001_initial", 0)],
    ids=["header", "schema", "text"],
)
def test_one_garbled_byte_is_damage_and_a_restore_spares_the_owners_own_copy(
    stopped, good, near, offset
):
    behind.read(stopped, "PRAGMA wal_checkpoint(TRUNCATE)")
    path = stopped.home / SQLITE_FILE
    copy = shutil.copy(path, stopped.home / f"{SQLITE_FILE}.bak")
    path.write_bytes(re.sub(b"(?s)(?=%s)(.{%d})." % (near, offset), b"\\1\xff", path.read_bytes()))
    assert refusal(stopped, "backup", good)["check"] == "panel.damaged"
    assert stopped.cli("restore", good, "--replace")[0] == 0
    assert clusters_of(stopped) == [("c",)] and copy.exists()


def test_without_a_backup_the_keys_are_reset_and_the_node_is_added_again(stopped, original):
    assert refusal(stopped, "reset", "keys", "--yes")["check"] == "reset.needless"
    for name in ("vault.key", "id_ed25519"):
        (stopped.home / name).unlink()
    assert refusal(stopped, "reset", "keys")["check"] == "cli.confirm"
    assert (
        "lost their secret: node a."
        in stopped.cli("reset", "keys", "--yes")[1]["results"][0]["summary"]
    )
    with stopped:
        assert (
            stopped.cli(*original[1], stdin="spark-demo\n")[0]
            == stopped.cli("key", "check")[0]
            == 0
        )


def test_a_new_panel_in_the_place_of_a_lost_one_does_not_replace_its_backup(stopped, good):
    assert refusal(stopped, "reset", "database", "--yes")["check"] == "reset.needless"
    drop_database(stopped)
    (stopped.home / SQLITE_FILE).touch()
    refuses_to_start_and_to_back_up(stopped, good, "up.database", "restore --replace")
    assert stopped.cli("reset", "database", "--yes")[0] == stopped.cli("migrate")[0] == 0
    with stopped:
        stopped.api("POST", "clusters", json={"name": "c"}).raise_for_status()
        assert "another panel" in refusal(stopped, "backup", good)["summary"]


def test_a_killed_restore_is_not_taken_for_a_panel_and_can_be_run_again(good, tmp_path):
    new = Panel(tmp_path / "new", env=ENV)
    with new.spawn("restore", good) as command:
        while not (new.home / "restore.unfinished").exists():
            assert command.poll() is None
            os.sched_yield()
        command.kill()
    refuses_to_start_and_to_back_up(new, good, "restore.unfinished", "patchbay restore FILE")
    assert new.cli("restore", good)[0] == 0
    assert clusters_of(new) == [("c",)]


def test_damage_under_a_running_panel_is_told_and_a_restore_keeps_the_file(stopped, good):
    with Webhook() as hook, stopped as panel:
        panel.api("POST", "destinations", json={"name": "hook", "url": hook.url}).raise_for_status()
        damage(panel, "cluster_job")
        answer = wait_for(
            lambda: (answer := panel.api("GET", "jobs")).is_error and answer, "the damage to be met"
        )
        assert (answer.status_code, answer.json()["results"][0]["check"]) == (503, "panel.damaged")
        health = HTTP.get(f"{panel.url}/healthz")
        assert (health.status_code, health.text) == (503, "The panel's database is damaged\n")
        wait_for(lambda: hook.titles == ["The panel's database is damaged"], "the alert")
    refuses_to_start_and_to_back_up(panel, good, "panel.damaged", "restore --replace")
    assert panel.cli("restore", good, "--replace")[0] == 0
    [kept] = panel.home.glob("backups/damaged-*")
    assert b"\xff" * 4096 in (kept / SQLITE_FILE).read_bytes() and (kept / "vault.key").exists()
    assert clusters_of(panel) == [("c",)] and panel.cli("migrate")[0] == 0


def test_a_database_that_is_emptied_under_a_running_panel_is_told(stopped):
    with stopped as panel:
        (panel.home / SQLITE_FILE).write_bytes(b"")
        wait_for((panel.home / "database.damaged").exists, "the damage to be noticed")
        assert panel.api("GET", "jobs").json()["results"][0]["check"] == "panel.damaged"


def test_a_backup_follows_a_link_and_leaves_it_a_link(stopped, good, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(good)
    before = good.read_bytes()
    assert stopped.cli("backup", link)[0] == 0
    assert link.is_symlink() and good.read_bytes() != before


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has files without a name")
def test_a_killed_backup_leaves_only_the_earlier_file(tmp_path):
    (tmp_path / "backup").write_text("earlier")
    (tmp_path / ".patchbay-x").mkdir()
    (tmp_path / ".patchbay-x" / "draft").write_text("what an earlier version left")
    assert (
        subprocess.run([sys.executable, "-c", KILLED_DRAFT, tmp_path / "backup"]).returncode == -9
    )
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("backup", "earlier")]


def test_a_terminal_is_asked_for_a_passphrase_unless_it_declines(stopped, good):
    keyboard, terminal = pty.openpty()
    command = stopped.spawn("backup", good, stdin=terminal, start_new_session=True)
    shown = ""
    for prompt in ("passphrase: ", "Again: "):
        while not shown.endswith(prompt):
            shown += (letter := command.stderr.read(1))
            assert letter, shown
        os.write(keyboard, b"correct horse\n")
    command.communicate(timeout=60)
    assert good.read_bytes().startswith(cipher.MAGIC)
    command = stopped.spawn(
        "backup", good, "--no-passphrase", stdin=terminal, start_new_session=True
    )
    assert "is not encrypted" in command.communicate(timeout=60)[0]
    os.close(keyboard)
    os.close(terminal)
