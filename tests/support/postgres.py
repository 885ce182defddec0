"""A throw-away PostgreSQL server. With TESTS_ON_POSTGRES=1, every test's database is in one."""

import atexit
import hashlib
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import psycopg

EVERYWHERE = os.environ.get("TESTS_ON_POSTGRES") == "1"
SEARCH = os.pathsep.join(
    [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin")))]
)
INSTALLED = bool(shutil.which("initdb", path=SEARCH))
USER = "patchbay"
# It ends when its stdin does, and so with the tests, however they end.
TETHER = '"$@" </dev/null & read -r _; kill -s QUIT $!; wait'


class Client:
    """Makes databases in the server whose socket is in that folder."""

    def __init__(self, folder, user=USER, password=None):
        self.folder, self.user, self.password = Path(folder), user, password

    def connect(self, name="postgres"):
        return psycopg.connect(
            host=self.folder, user=self.user, password=self.password, dbname=name, autocommit=True
        )

    def database(self, name):
        """Its URL. It is made if need be."""
        with self.connect() as connection:
            if not connection.execute(
                "SELECT 1 FROM pg_database WHERE datname = %s", [name]
            ).fetchone():
                connection.execute(f'CREATE DATABASE "{name}"')
        return f"postgres://{self.user}@{str(self.folder).replace('/', '%2F')}/{name}"

    def copy(self, source, name):
        """Replaces the database `name` with a copy of `source`."""
        with self.connect() as connection:
            connection.execute(f'DROP DATABASE IF EXISTS "{name}"')
            connection.execute(f'CREATE DATABASE "{name}" TEMPLATE "{source}"')


class Server(Client):
    """Listens only on a socket in its folder, which also serves a panel in another network
    namespace.
    """

    def __init__(self, user=USER, password=None, options=()):
        super().__init__(tempfile.mkdtemp(prefix="patchbay-pg-", dir="/tmp"), user, password)
        owner = (
            {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        )  # it refuses to run as root
        (self.folder / "password").write_text(password or "unused")
        if owner:
            shutil.chown(self.folder, "nobody")
            shutil.chown(self.folder / "password", "nobody")
        initdb, postgres = (shutil.which(name, path=SEARCH) for name in ("initdb", "postgres"))
        login = ["-U", user, "--pwfile", "password", "-A", "scram-sha-256" if password else "trust"]
        where = {"cwd": self.folder, **owner}
        subprocess.run(
            [initdb, "-N", "-E", "UTF8", "--no-locale", *login, "data"],
            capture_output=True,
            check=True,
            **where,
        )
        argv = [
            "sh",
            "-c",
            TETHER,
            "sh",
            postgres,
            "-D",
            "data",
            "-F",
            "-h",
            "",
            "-k",
            self.folder,
            *options,
        ]
        self.process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **where
        )
        said = [self.process.stderr.readline()]
        while "ready to accept connections" not in said[-1]:
            said.append(self.process.stderr.readline())
            assert said[-1], f"PostgreSQL did not start: {said}"
        self.process.stderr.close()  # it ignores SIGPIPE

    def stop(self):
        self.process.stdin.close()
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


@cache
def server():
    """Returns the server that this process inherited, as xdist's workers do, or else starts one."""
    folder = os.environ.get("TESTS_POSTGRES_FOLDER")
    if folder:
        return Client(folder)
    started = Server(options=["-N", "1000"])
    os.environ["TESTS_POSTGRES_FOLDER"] = str(started.folder)
    atexit.register(started.stop)
    return started


def name_for(home):
    return f"home_{hashlib.sha256(str(home).encode()).hexdigest()[:16]}"


def env_for(home):
    return {"PATCHBAY_DATABASE_URL": server().database(name_for(home))}
