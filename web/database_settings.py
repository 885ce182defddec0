"""Builds Django's settings for the database: SQLite, or PostgreSQL if a URL names one."""

import os
from importlib.util import find_spec
from typing import Any

from cluster import home
from cluster.results import Problem

SQLITE_FILE = "patchbay.sqlite3"


def database() -> dict[str, Any]:
    url = os.environ.get("PATCHBAY_DATABASE_URL", "").strip()
    if url:
        return _postgres(url)
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": home.folder() / SQLITE_FILE,
        "OPTIONS": {
            # Under load, a deferred transaction that starts to write fails. An immediate one waits.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            # Without secure_delete, a replaced or removed secret would stay in a free page.
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON"
            ),
        },
    }


def _postgres(url: str) -> dict[str, Any]:
    import dj_database_url

    try:
        parsed = dict(dj_database_url.parse(url))
    except ValueError:  # its message might quote the password
        parsed = {}
    if parsed.get("ENGINE") != "django.db.backends.postgresql" or not parsed.get("NAME"):
        fix = "Write it like postgres://user@host/name, and give the password as PGPASSWORD."
        raise Problem(
            "up.database", "PATCHBAY_DATABASE_URL is not the URL of a PostgreSQL database.", fix
        )
    if not find_spec("psycopg"):
        fix = "Install it beside Patchbay: pip install 'psycopg[binary]'."
        raise Problem("up.database", "PostgreSQL needs the package psycopg.", fix)
    options: Any = parsed.get("OPTIONS", {})
    return parsed | {"ENGINE": "cluster.postgres", "OPTIONS": {"connect_timeout": 5, **options}}
