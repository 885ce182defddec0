"""A database that `patchbay migrate` has made.

All processes of a run copy the same one, since migrating is slow.
"""

import atexit
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import postgres
from web.database_settings import SQLITE_FILE

if "TESTS_MIGRATED" not in os.environ:  # xdist's workers inherit it
    os.environ["TESTS_MIGRATED"] = tempfile.mkdtemp(prefix="patchbay-migrated-")
    atexit.register(shutil.rmtree, os.environ["TESTS_MIGRATED"], ignore_errors=True)

FOLDER = Path(os.environ["TESTS_MIGRATED"])
HOME, DONE = FOLDER / "home", FOLDER / "done"
MANAGE = Path(__file__).resolve().parents[2] / "manage.py"


def copy_to(name: str | Path) -> None:
    """Copies it to this SQLite file or, with TESTS_ON_POSTGRES, to the database of this name."""
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not DONE.exists():
            _migrate()
    if postgres.EVERYWHERE:
        postgres.server().copy(postgres.name_for(HOME), name)
    else:
        for file in HOME.glob(f"{SQLITE_FILE}*"):
            shutil.copy(file, f"{name}{file.name.removeprefix(SQLITE_FILE)}")


def _migrate() -> None:
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PATCHBAY_", "DJANGO_"))
    }
    env |= {"PATCHBAY_HOME": str(HOME)} | (postgres.env_for(HOME) if postgres.EVERYWHERE else {})
    subprocess.run([sys.executable, MANAGE, "migrate"], env=env, check=True, timeout=300)
    DONE.touch()
