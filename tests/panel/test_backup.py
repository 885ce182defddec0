"""Backups of a real panel with simulated nodes, restored by the command line."""

import gzip
import json
import shutil
import stat
import subprocess
import threading
from base64 import b64encode

import pytest

from tasks.demo.lab import Lab
from tests.support import behind, postgres
from tests.support.harness import Panel, wait_for

RECIPE = (
    "model: org/tiny\nruntime: vllm\ncontainer: vllm/vllm-openai:1\ncommand: vllm serve {model}\n"
)
PHRASE = "correct horse, café\n"
CALM = {"PATCHBAY_WATCH_SECONDS": 3600}

pytestmark = pytest.mark.database


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    with Lab(folder / "lab", pace=0.2) as lab, Panel(folder / "home", env=CALM) as panel:
        hosts = [lab.add(name).login for name in "ab"]
        lab.wire("pair")
        assert (
            panel.cli(
                "add", "c", *hosts, "--password-stdin", "--accept-host-keys", stdin="spark-demo\n"
            )[0]
            == 0
        )
        assert panel.cli("discover", "c")[0] == panel.cli("apply", "c", "--yes")[0] == 0
        assert panel.cli("validate", "c")[0] == 0
        (folder / "tiny.yaml").write_text(RECIPE)
        assert panel.cli("recipe", "add", folder / "tiny.yaml")[0] == 0
        behind.write(
            panel,
            "INSERT INTO cluster_blob VALUES ('x', ?, CURRENT_TIMESTAMP)",
            [[bytes(range(256))]],
        )
        assert panel.cli("backup", folder / "plain.backup")[0] == 0
        yield lab, panel, folder / "plain.backup"


def lines_of(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def packed(path, lines):
    path.write_bytes(gzip.compress("".join(json.dumps(line) + "\n" for line in lines).encode()))
    return path


def rows_of(path):
    tables = {}
    for line in lines_of(path):
        if "table" in line:
            tables.setdefault(line["table"], []).extend(
                dict(zip(line["columns"], r, strict=True)) for r in line["rows"]
            )
    return tables


def refusal(panel, *args, stdin=""):
    status, report = panel.cli(*args, stdin=stdin)
    assert status == 2
    return report["results"][0]["check"]


@pytest.mark.skipif(not postgres.INSTALLED, reason="PostgreSQL is not installed")
def test_every_row_and_key_survives_a_move_to_the_other_database(working, tmp_path):
    home = tmp_path / "home"
    other = Panel(
        home, env={"PATCHBAY_DATABASE_URL": ""} if postgres.EVERYWHERE else postgres.env_for(home)
    )
    assert other.cli("restore", working[2])[0] == other.cli("backup", tmp_path / "again")[0] == 0
    before, after = rows_of(working[2]), rows_of(tmp_path / "again")
    assert before.keys() >= {
        "cluster_node",
        "cluster_event",
        "cluster_blob",
        "cluster_baseline",
        "cluster_recipe",
    }
    restored = after["cluster_entry"].pop()
    assert (restored["who"], restored["action"]) == ("command line", "backup.restore")
    assert behind.read(
        working[1], "SELECT target FROM cluster_entry WHERE action = 'backup.create'"
    )[0] == (str(working[2]),)
    del before["cluster_worker"]
    for row in (*before["cluster_job"], *before.get("cluster_watcherstate", ())):
        row["worker_id"] = None
    assert after == before
    for name in ("vault.key", "session.key", "id_ed25519", "token"):
        assert (home / name).read_bytes() == (working[1].home / name).read_bytes()
        assert stat.S_IMODE((home / name).stat().st_mode) == 0o600
    with other:  # new rows are numbered after the old
        assert other.cli("validate", "c")[1]["job"] == len(before["cluster_job"]) + 1


def test_a_backup_made_during_a_job_restores_a_panel_that_can_use_sudo(working, tmp_path):
    lab, panel, _ = working
    path = tmp_path / "sealed.backup"
    with panel.spawn("validate", "c", "--full", "--seconds", "60") as command:
        wait_for(lambda: lab.streams, "a bandwidth test")
        [running] = behind.read(panel, "SELECT id FROM cluster_job WHERE state = 'running'")[0]
        assert panel.cli("backup", path, "--passphrase-stdin", stdin=PHRASE)[1]["encrypted"]
        panel.api("POST", f"jobs/{running}/cancel").raise_for_status()
        command.communicate(timeout=120)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(gzip.BadGzipFile):
        gzip.decompress(path.read_bytes())

    new = Panel(tmp_path / "home", env=CALM)
    assert refusal(new, "restore", path) == "backup.passphrase"
    assert (
        refusal(new, "restore", path, "--passphrase-stdin", stdin="wrong\n") == "backup.passphrase"
    )
    assert (
        new.cli("restore", path, "--passphrase-stdin", stdin=PHRASE.replace("é", "e\u0301"))[0] == 0
    )
    with new:
        assert new.api("GET", f"jobs/{running}").json()["state"] == "interrupted"
        assert (
            new.cli("discover", "c")[1]["topology"] == "pair"
        )  # raw frames need the stored sudo password
        assert not behind.read(new, "SELECT id FROM cluster_job WHERE kind = 'recover'")


def test_a_backup_is_one_moment_while_rows_are_written(working, tmp_path):
    panel, done = working[1], threading.Event()

    def write():
        while not done.is_set():  # each cluster comes with its audit entry, in one transaction
            panel.api("POST", "clusters", json={"name": f"busy{len(made)}"}).raise_for_status()
            made.append(1)

    made = []
    writer = threading.Thread(target=write)
    writer.start()
    try:
        wait_for(lambda: made)
        assert panel.cli("backup", tmp_path / "b")[0] == 0
    finally:
        done.set()
        writer.join()
    rows = rows_of(tmp_path / "b")
    clusters = {row["name"] for row in rows["cluster_cluster"]}
    assert "busy0" in clusters and clusters == {
        row["cluster_name"] for row in rows["cluster_entry"]
    } - {""}


def test_a_bad_file_is_named_and_leaves_the_home_empty(working, tmp_path):
    good, new = working[2], Panel(tmp_path / "home")
    header, *rest = lines_of(good)
    escaping = {"file": "demo/../../escaped.key", "content": b64encode(b"x").decode()}
    (tmp_path / "short").write_bytes(good.read_bytes()[:-20])
    (tmp_path / "text").write_text("hello")
    cases = {
        tmp_path / "absent": "backup.file",
        tmp_path / "text": "backup.file",
        tmp_path / "short": "backup.damaged",
        packed(tmp_path / "escaping", [header, escaping, *rest]): "backup.damaged",
        packed(
            tmp_path / "newer", [header | {"migrations": [["cluster", "9999_later"]]}]
        ): "backup.version",
    }
    assert {path: refusal(new, "restore", path) for path in cases} == cases
    assert not (tmp_path / "escaped.key").exists() and not (new.home / "vault.key").exists()
    piped = subprocess.run(
        [*new.command, "restore", "-"], input=good.read_bytes(), env=new.env, capture_output=True
    )
    assert piped.returncode == 0, piped.stderr


def test_nothing_is_overwritten_unasked(working, tmp_path):
    _, panel, good = working
    (tmp_path / "notes").write_text("mine")
    assert refusal(panel, "backup", tmp_path / "notes") == "backup.file"
    assert (tmp_path / "notes").read_text() == "mine"
    assert refusal(panel, "restore", good, "--replace") == "up.running"
    assert refusal(Panel(tmp_path / "never"), "backup", tmp_path / "b") == "cli.home"

    with Panel(tmp_path / "home") as other:
        other.api("POST", "clusters", json={"name": "earlier"}).raise_for_status()
    assert refusal(other, "restore", good) == "restore.home"
    assert other.cli("restore", good, "--replace")[0] == 0
    [kept] = (other.home / "backups").iterdir()
    assert [row["name"] for row in rows_of(kept)["cluster_cluster"]] == ["earlier"]
    assert behind.read(other, "SELECT name FROM cluster_cluster") == [("c",)]


def test_the_keys_of_a_panel_whose_database_is_elsewhere_are_never_lost(working, tmp_path):
    same, other = Panel(tmp_path / "same"), Panel(tmp_path / "other")
    for panel in (same, other):
        panel.home.mkdir(exist_ok=True)
        shutil.copy(working[1].home / "id_ed25519", panel.home)
    assert same.cli("restore", working[2])[0] == 0  # as when a panel moves to the other database

    (other.home / "vault.key").write_text("theirs")
    assert refusal(other, "restore", working[2]) == "restore.home"
    assert (other.home / "vault.key").read_text() == "theirs"
    assert other.cli("restore", working[2], "--replace")[0] == 0
    assert [(path.name, path.read_text()) for path in other.home.glob("backups/*/*")] == [
        ("vault.key", "theirs")
    ]


def test_a_start_on_the_other_database_says_where_the_data_is(tmp_path):
    with Panel(tmp_path / "home") as panel:
        assert "It last ran on" not in panel.output
    state = panel.home / "panel.json"
    other = "sqlite" if postgres.EVERYWHERE else "postgresql"
    state.write_text(json.dumps(json.loads(state.read_text()) | {"database": other}))
    with Panel(panel.home) as again:
        assert f"It last ran on {other}" in again.output


def test_an_upgrade_backs_up_first_and_the_older_backup_restores(working, tmp_path):
    old = Panel(tmp_path / "old")
    assert old.cli("restore", working[2])[0] == 0
    assert (
        old.run("django", "migrate", "sessions", "zero").returncode == 0
    )  # as an earlier version left it
    assert refusal(old, "prune") == "up.database"
    assert old.cli("migrate")[0] == 0
    [made] = (old.home / "backups").iterdir()
    assert ["sessions", "0001_initial"] not in lines_of(made)[0]["migrations"]

    new = Panel(tmp_path / "new")
    assert new.cli("restore", shutil.copy(made, tmp_path))[0] == 0
    assert behind.read(new, "SELECT count(*) FROM django_session") == [(0,)]
    assert behind.read(new, "SELECT name FROM cluster_cluster") == [("c",)]

    behind.write(
        new,
        "INSERT INTO django_migrations (app, name, applied) VALUES ('cluster', 'x',"
        " CURRENT_TIMESTAMP)",
    )
    assert "newer Patchbay" in new.cli("up", "--port", 0)[1]["results"][0]["summary"]
