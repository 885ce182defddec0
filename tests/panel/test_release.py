"""A data folder and an encrypted backup that the release c5cbc71 made open whole.

tests/panel/release/make.py says how they were made.
"""

import json
import tarfile

import pytest

from tests.panel.release import make
from tests.support import behind, postgres, webhook
from tests.support.harness import Panel
from web.panel.up import settings_file

pytestmark = pytest.mark.database

KIND = "postgresql" if postgres.EVERYWHERE else "sqlite"
RENAMED = {
    "cluster_keeping": "cluster_deploymenthealth",
    "cluster_watching": "cluster_watcherstate",
    "cluster_grounds": "cluster_storedevidence",
    "cluster_outset": "cluster_jobstartsnapshot",
    "cluster_record": "cluster_validationsnapshot",
}
KEYS = ("id_ed25519", "session.key", "token", "vault.key")
# Django's own lists of models and migrations, which every upgrade changes.
BOOKKEEPING = {"auth_permission", "django_content_type", "django_migrations", "sqlite_sequence"}

# Runs in `patchbay django shell`. No panel is started, since it would contact the stored nodes.
READ_BACK = """
import json, sys
from django.test import Client
from django.contrib.auth.models import User
from cluster import home, vault
from cluster.models.jobs import Job
from tasks.gateway.table import read_table
from tasks.health.encrypted_columns import stored_secrets

owner = User.objects.get(username="owner")
browser = Client()
browser.force_login(owner, "django.contrib.auth.backends.ModelBackend")
script = Client(headers={"Authorization": "Bearer " + (home.folder() / "token").read_text()})
paths = ["clusters/demo-pair", "recipes/tiny", "usage"]
paths += [f"jobs/{number}" for number in Job.objects.values_list("pk", flat=True)]
statuses = {f"/{path}": browser.get(f"/{path}", follow=True).status_code for path in paths}
statuses |= {f"/api/v1/{path}": script.get(f"/api/v1/{path}").status_code for path in paths}
statuses |= {path: browser.get(path).status_code for path in ("/connect", "/account")}
table = read_table()
gateway = {
    "keys": {key.name: key.may_use_models for key in table.keys.values()},
    "models": {copy.name: table.servers[copy.deployment].api_key for copy in table.models.copies},
}
secrets = {}
for secret in stored_secrets():
    secrets.setdefault(secret.model.__name__, []).append(vault.unseal(secret.sealed))
logs_in = owner.check_password(sys.stdin.read())
print(json.dumps({"statuses": statuses, "secrets": secrets, "logs_in": logs_in} | gateway))
"""


def rows_of(panel):
    """Return the rows of every table, read by plain SQL, in the order of their first column."""
    if behind.on_postgres(panel):
        query = """SELECT table_name, column_name FROM information_schema.columns
            WHERE table_schema = 'public' ORDER BY ordinal_position"""
    else:
        query = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
            WHERE t.type = 'table' ORDER BY c.pk DESC"""
    columns = {}
    for table, column in behind.read(panel, query):
        if table not in BOOKKEEPING:
            columns.setdefault(table, []).append(column)
    tables = {}
    for table, names in columns.items():
        selected = ", ".join(f'"{name}"' for name in names)
        rows = behind.read(panel, f"SELECT {selected} FROM {table} ORDER BY 1")
        tables[table] = [dict(zip(names, map(parsed, row), strict=True)) for row in rows]
    return tables


def parsed(value):
    """Return JSON as data, which SQLite gives as text."""
    is_json = isinstance(value, str) and value.startswith(("{", "["))
    try:
        return json.loads(value) if is_json else value
    except ValueError:
        return value


@pytest.fixture
def released(tmp_path):
    """The release's data folder, as it left it."""
    panel = Panel(tmp_path / "released")
    panel.home.mkdir(mode=0o700)
    with tarfile.open(make.HERE / f"{KIND}.tar.xz") as archive:
        for entry in archive:
            (panel.home / entry.name).write_bytes(archive.extractfile(entry).read())
    if behind.on_postgres(panel):
        with postgres.server().connect(postgres.name_for(panel.home)) as database:
            database.execute((panel.home / "dump.sql").read_bytes())
    return panel


def keys_of(panel):
    return [(panel.home / name).read_bytes() for name in KEYS]


def assert_whole(panel, old_tables, tables):
    # Migration 0006 moves the chat out of its job, and encrypts it.
    [chat] = [job for job in old_tables["cluster_job"] if job["kind"] == "chat"]
    chat["params"]["message"] = "(private)"
    answer = chat["output"].pop("answer")
    for table, old_rows in old_tables.items():
        rows = tables[RENAMED.get(table, table)]
        assert len(rows) == len(old_rows), table
        for old, row in zip(old_rows, rows, strict=True):
            assert {column: row[column] for column in old} == old, table

    done = panel.run("django", "shell", "-v0", "-c", READ_BACK, stdin=make.PASSWORD)
    assert done.returncode == 0, done.stderr
    read = json.loads(done.stdout)
    assert read["logs_in"]
    assert read["statuses"] == dict.fromkeys(read["statuses"], 200)
    assert read["keys"] == {"local": True, "wall": False}  # a viewer's reaches no model
    assert read["models"] == {"tiny": make.API_KEY}
    secrets = read["secrets"]
    assert secrets["Node"] == ["spark-demo", "spark-demo"]
    assert secrets["Secret"] == [make.HUB_TOKEN]
    assert secrets["Exchange"] == [make.QUESTION, answer]
    assert secrets["Destination"][0].endswith(webhook.SECRET)
    assert make.API_KEY in secrets["Deployment"][-1]


def test_its_data_folder_is_upgraded_in_place(released, monkeypatch):
    old = rows_of(released)
    keys = keys_of(released)
    assert all(old[table] for table in RENAMED)
    assert released.cli("migrate")[0] == 0
    assert keys_of(released) == keys
    assert_whole(released, old, rows_of(released))
    monkeypatch.setenv("PATCHBAY_HOME", str(released.home))
    assert settings_file.read() == {"PGPASSWORD": make.SETTING}


def test_its_encrypted_backup_is_restored(released, tmp_path):
    panel = Panel(tmp_path / "new", env={"PATCHBAY_PASSPHRASE": make.PASSPHRASE})
    assert panel.cli("restore", make.HERE / f"{KIND}.sealed")[0] == 0
    assert keys_of(panel) == keys_of(released)
    old = rows_of(released)
    new = rows_of(panel)

    # A restore forgets the workers, and ends the job that was under way.
    old["cluster_worker"] = []
    for row in (*old["cluster_watching"], *old["cluster_job"]):
        row["worker_id"] = None
    assert old["cluster_job"].pop()["state"] == "running"
    assert new["cluster_job"].pop()["state"] == "interrupted"
    assert new["cluster_event"].pop()["kind"] == "end"
    assert new["cluster_entry"].pop()["action"] == "backup.restore"
    # The job's end is recorded only if its snapshot was there, which is then deleted.
    assert new["cluster_entry"].pop()["action"] == "job.end"
    old["cluster_outset"].pop()
    assert_whole(panel, old, new)
