"""Which database the panel uses, in Django's terms."""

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
        # A deferred transaction that turns to writing fails at once under load; an immediate one waits its turn.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            # Without secure_delete, a secret that was replaced or removed would stay in a free page.
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON"
            ),
        },
    }


def _postgres(url: str) -> dict[str, Any]:
    import dj_database_url

    try:
        found = dict(dj_database_url.parse(url))
    except ValueError:  # its message might quote the password
        found = {}
    if found.get("ENGINE") != "django.db.backends.postgresql" or not found.get("NAME"):
        fix = "Write it like postgres://user@host/name, and give the password as PGPASSWORD."
        raise Problem(
            "up.database", "PATCHBAY_DATABASE_URL is not the URL of a PostgreSQL database.", fix
        )
    if not find_spec("psycopg"):
        fix = "Install it beside Patchbay: pip install 'psycopg[binary]'."
        raise Problem("up.database", "PostgreSQL needs the package psycopg.", fix)
    options: Any = found.get("OPTIONS", {})
    return found | {"ENGINE": "cluster.postgres", "OPTIONS": {"connect_timeout": 5, **options}}
