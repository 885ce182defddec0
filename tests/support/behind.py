"""Reads and writes a running panel's database as another process would, but rings no bell."""

import sqlite3
from contextlib import closing

from tests.support import postgres


def on_postgres(panel):
    return bool(panel.env.get("PATCHBAY_DATABASE_URL"))


def write(panel, statement, rows=((),)):
    """Places for values are `?`."""
    if on_postgres(panel):
        with (
            postgres.server().connect(postgres.name_for(panel.home)) as database,
            database.transaction(),
        ):
            database.cursor().executemany(statement.replace("?", "%s"), rows)
        return
    with (
        closing(sqlite3.connect(panel.home / "patchbay.sqlite3", timeout=30)) as database,
        database,
    ):
        database.executemany(statement, rows)


def read(panel, statement):
    if on_postgres(panel):
        with postgres.server().connect(postgres.name_for(panel.home)) as database:
            return database.execute(statement).fetchall()
    with closing(sqlite3.connect(panel.home / "patchbay.sqlite3", timeout=30)) as database:
        return database.execute(statement).fetchall()


def stored(panel):
    """All that the database holds, as bytes to search. With SQLite that includes what was deleted."""
    if not on_postgres(panel):
        return b"".join(path.read_bytes() for path in panel.home.glob("*.sqlite3*"))
    tables = read(panel, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return "\n".join(
        row for (name,) in tables for (row,) in read(panel, f"SELECT t::text FROM {name} t")
    ).encode()


def add_job(panel):
    """Job 1 of the cluster `lab`.

    It counts as ended, so that no worker takes it, but has no last event yet.
    """
    assert panel.api("POST", "clusters", json={"name": "lab"}).is_success
    write(
        panel,
        "INSERT INTO cluster_job (cluster_id, kind, title, params, sealed_secrets, exclusive,"
        " state, verdict, results, output, cancel_requested, created_at) VALUES (1, 'logs', 'Logs',"
        " '{}', '', FALSE, 'passed', 'pass', '[]', '{}', FALSE, CURRENT_TIMESTAMP)",
    )


def add_events(panel, numbers, kind="line", text="line {}"):
    """They alternate between the nodes `even` and `odd`."""
    data = {"end": '{"state": "passed", "verdict": "pass"}', "step": '{"state": "done"}'}.get(kind)
    write(
        panel,
        "INSERT INTO cluster_event (job_id, at, number, kind, node, text, data)"
        " VALUES (1, CURRENT_TIMESTAMP, ?, ?, ?, ?, ?)",
        [
            (number, kind, ("even", "odd")[number % 2], text.format(number), data)
            for number in numbers
        ],
    )
