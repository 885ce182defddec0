"""Rig nodes and their panel, used for one case after another."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import httpx

from tests.rig.control import PASSWORD, Rig
from tests.rig.sites import LAYOUTS
from tests.rig.small_disk import SmallDisk
from tests.support.harness import Panel, wait_for

CLUSTER = "lab"
HUB_PORT = 8099
HANG_SECONDS = 240
ACTIVE = ("queued", "running")


def name_of(node):
    return f"spark{node}"


class Site:
    def __init__(self, name, folder, layout="pair"):
        self.rig, self.folder, self.layout = Rig(name), folder, layout
        self.prepared = set()
        self.switched_off = set()
        self.boots = 0  # those that a job ordered
        self.listeners = {}  # when each was first seen

    def __enter__(self):
        with ExitStack() as stack:
            self.folder.mkdir(parents=True)
            stack.callback(self.rig, "down")
            LAYOUTS[self.layout].build(self.rig, disk="4G")
            env = {"PATCHBAY_HUB_URL": f"http://127.0.0.1:{HUB_PORT}", "PATCHBAY_DATABASE_URL": ""}
            self.disk = stack.enter_context(SmallDisk(self.folder / "home"))
            self.disk.add_database()
            self.panel = Panel(
                self.disk.folder, redis=True, prefix=[*self.rig.prefix, "ctl"], env=env
            )
            stack.enter_context(self.panel)
            socket, relay = self.folder / "api", Path(__file__).with_name("relay.py")
            argv = [
                *self.panel.prefix,
                sys.executable,
                "-I",
                relay,
                socket.name,
                str(self.panel.port),
            ]
            stack.enter_context(subprocess.Popen(argv, stdin=subprocess.PIPE, cwd=self.folder))
            wait_for(socket.exists, "the relay")
            transport = httpx.HTTPTransport(
                uds=str(socket), limits=httpx.Limits(max_keepalive_connections=0)
            )
            self._client = stack.enter_context(
                httpx.Client(transport=transport, timeout=60, trust_env=False)
            )
            database = sqlite3.connect(self.panel.home / "patchbay.sqlite3", timeout=20)
            self._database = stack.enter_context(closing(database))
            self._database.row_factory = sqlite3.Row
            self._enrol()
            self.succeed("apply")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _enrol(self):
        self.api("POST", "clusters", json={"name": CLUSTER})
        hosts = "\n".join(f"spark@{host}" for host in self.rig.hosts())
        self.succeed("enrol", {"password": PASSWORD}, hosts=hosts, accept_host_keys=True)
        self.succeed("discover")

    def api(self, method, route, **options):
        headers = {"Authorization": f"Bearer {self.panel.token}"}
        response = self._client.request(
            method, f"{self.panel.url}/api/v1/{route}", headers=headers, **options
        )
        assert response.is_success, f"{method} {route} gave {response.status_code}: {response.text}"
        return response.json() if response.content else None

    def stored(self, query, *values):
        """Straight from the database, which is quick enough to catch a short step."""
        return [dict(row) for row in self._database.execute(query, values)]

    def database_is_locked(self):
        with closing(
            sqlite3.connect(self.panel.home / "patchbay.sqlite3", timeout=0.05)
        ) as database:
            try:
                database.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    def panel_faults(self):
        return [result["summary"] for result in self.api("GET", "health")["results"]]

    def events(self, job):
        rows = self.stored(
            "SELECT number, kind, node, text, data FROM cluster_event WHERE job_id = ? ORDER BY 1",
            job,
        )
        return [row | {"data": json.loads(row["data"] or "null")} for row in rows]

    def is_active(self, job):
        return self.stored("SELECT state FROM cluster_job WHERE id = ?", job)[0]["state"] in ACTIVE

    def active(self):
        return self.stored("SELECT id, title FROM cluster_job WHERE state IN (?, ?)", *ACTIVE)

    def jobs_since(self, job):
        """That job and all later ones, as the API gives them."""
        rows = self.stored("SELECT id FROM cluster_job WHERE id >= ? ORDER BY 1", job)
        return [self.api("GET", f"jobs/{row['id']}") for row in rows]

    def start(self, kind, secrets=None, /, **params):
        body = {"cluster": CLUSTER, "kind": kind, "params": params, "secrets": secrets or {}}
        return self.api("POST", "jobs", json=body)["id"]

    def succeed(self, kind, secrets=None, /, **params):
        number = self.start(kind, secrets, **params)
        self.await_rest()
        job = self.api("GET", f"jobs/{number}")
        faults = [result["summary"] for result in job["results"] if result["status"] == "fail"]
        assert job["state"] == "passed", (
            f"“{job['title']}” (job {number}) {job['state']}: {' '.join(faults)}"
        )
        return job

    def mend(self, jobs):
        """The one click: starts what the panel offers."""
        offers = [job["remedy"] for job in jobs if job["remedy"]]
        assert offers, "nodes differ, and the panel offers no remedy"
        self.succeed(offers[-1]["kind"], **offers[-1]["params"])

    def rests_within(self, seconds):
        """Whether all jobs end in that time, and no more follow."""
        deadline, calm = time.monotonic() + seconds, 0
        while calm < 2 and time.monotonic() < deadline:
            time.sleep(0.2)
            calm = 0 if self.active() else calm + 1
            self.attend()
        return calm == 2

    def await_rest(self):
        assert self.rests_within(HANG_SECONDS), f"a job hangs: {self.active()}"

    def attend(self):
        """A rig node that is told to reboot only halts."""
        for node in set(self.rig.nodes) - self.switched_off:
            if not self.rig.is_on(node):
                self.boots += 1
                self.rig("disk", node, "free")  # its stand-in hardware cannot boot on a full one
                self.rig("reboot", node)

    def worker(self):
        return json.loads((self.panel.home / "panel.json").read_text())["worker"]

    def redis(self):
        threads = Path(f"/proc/{self.panel.process.pid}/task").iterdir()
        [pid] = {int(pid) for thread in threads for pid in _children(thread)} - {self.worker()}
        return pid


def _children(thread):
    try:
        return (thread / "children").read_text().split()
    except FileNotFoundError:  # it has just ended
        return []
