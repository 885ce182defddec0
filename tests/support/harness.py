"""Runs a real `patchbay up`, and its command line, as a user would."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.support import forking, migrated, postgres
from web.database_settings import SQLITE_FILE

ROOT = Path(__file__).resolve().parents[2]
MANAGE = str(ROOT / "manage.py")
PATCHBAY = [sys.executable, MANAGE]
PROBE = """
import sys, urllib.request
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1], timeout=30)
"""
HTTP = httpx.Client(trust_env=False, verify=False, limits=httpx.Limits(max_keepalive_connections=0))


def wait_for(condition, what="the condition", seconds=60):
    """Returns the condition's first true value.

    Asking takes CPU from what is awaited. So it asks less often as the wait goes on, and if asking
    is slow.
    """
    began = asked_at = time.monotonic()
    while not (value := condition()):
        waited, cost = time.monotonic() - began, time.monotonic() - asked_at
        assert waited < seconds, f"gave up waiting for {what}"
        time.sleep(min(0.02 + waited / 10, 0.2) + min(10 * cost, 0.4))
        asked_at = time.monotonic()
    return value


class Panel:
    """A panel in a home of its own.

    `demo` is True or a layout, and `flags` are more of those of `up`. `prefix` goes before every
    command, such as [rig, "ctl"]. It must exec, and change only the network namespace. A new home
    starts with a copy of a migrated database. With `bare`, the panel makes its home and database
    itself. The panel and its commands are forked, to save time. With `bare` or `command`, each
    starts a new Python.
    """

    allowed = True  # false during a test that is not marked e2e

    def __init__(
        self,
        home,
        demo=None,
        redis=False,
        prefix=(),
        env=None,
        command=PATCHBAY,
        bare=False,
        flags=(),
    ):
        assert self.allowed, (
            "tests/support/tiers.py did not see that this test uses a Panel. Mark it e2e."
        )
        self.home, self.demo, self.flags = Path(home), demo, [str(word) for word in flags]
        self.bare = bare or "PATCHBAY_DATABASE_URL" in (env or {})
        self.prefix = [str(word) for word in prefix]
        self.command = [*self.prefix, *command]
        self._forks = command == PATCHBAY and not bare
        self.log = self.home.with_name(f"{self.home.name}.log")
        self.url = self.setup_link = self.process = None
        self.port = 0
        # Keeps the panel away from the developer's own settings, SSH keys and network.
        user_folder = self.home.with_name(f"{self.home.name}-user")
        user_folder.mkdir(parents=True, exist_ok=True)
        foreign = ("PATCHBAY_", "DJANGO_", "SSH_AUTH_SOCK", "PYTHONDONTWRITEBYTECODE")
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(foreign)
        }
        self.env |= {"HOME": str(user_folder), "PATCHBAY_HOME": str(self.home)}
        self.env |= {"PATCHBAY_HUB_URL": "http://127.0.0.1:9"}  # no test asks the real hub
        self.env |= {"PATCHBAY_DISK_WARN_GB": "0"}  # nor depends on how full this machine is
        self.env |= {} if redis else {"PATCHBAY_EMBEDDED": "1"}
        self.env |= {} if prefix else {"PATCHBAY_MDNS_ADDRESSES": "127.0.0.1"}
        self.env |= postgres.env_for(self.home) if postgres.EVERYWHERE else {}
        self.env |= {name: str(value) for name, value in (env or {}).items()}

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Returns once jobs can run. A second start takes the same port."""
        if not self.bare and not self.home.exists():
            self._copy_database()
        demo = [] if not self.demo else ["--demo"] if self.demo is True else ["--demo", self.demo]
        self.process = self._start_up(["up", "--port", str(self.port), *demo, *self.flags])
        try:
            wait_for(
                lambda: self._while_alive("Ctrl-C stops it" in self.output), "the panel to start"
            )
            self.url, port = re.search(r"running at (\S+:(\d+))", self.output).groups()
            self.port = int(port)
            if self.url.startswith("https"):  # from this machine it also takes plain HTTP
                self.url = f"http://127.0.0.1:{port}"
            self.setup_link = next(iter(re.findall(r"http\S+/join/\S+", self.output)), None)
            wait_for(lambda: self._while_alive(self.is_healthy()), "/healthz")
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit status."""
        process = self.process
        if not process:  # read once: another thread may start the panel again meanwhile
            return None
        process.send_signal(signal_number)
        try:
            return process.wait(20)
        finally:
            process.kill()

    def kill(self):
        self.stop(signal.SIGKILL)

    @property
    def output(self):
        return self.log.read_text()

    @property
    def token(self):
        return (self.home / "token").read_text()

    def is_healthy(self):
        if self.prefix:  # it may be in another network namespace
            argv = [*self.prefix, sys.executable, "-c", PROBE, f"{self.url}/healthz"]
            return subprocess.run(argv, capture_output=True).returncode == 0
        return HTTP.get(f"{self.url}/healthz", timeout=30).status_code == 200

    def api(self, method, route, **options):
        """An httpx response, with the local token. Not for a panel behind a prefix."""
        headers = {"Authorization": f"Bearer {self.token}"}
        url = f"{self.url}/api/v1/{route}"
        return HTTP.request(method, url, headers=headers, timeout=60, **options)

    def spawn(self, *args, **options):
        """Starts a command and does not wait for it."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [*self.command, *map(str, args)], env=self.env, text=True, **pipes | options
        )

    def run(self, *args, stdin=""):
        """The command as typed, without --json."""
        if self._forks:
            script = forking.Script([MANAGE, *map(str, args)], self.env, Path.cwd(), self.prefix)
            return forking.run(script, stdin, timeout=300)
        argv = [*self.command, *map(str, args)]
        return subprocess.run(
            argv, env=self.env, input=stdin, capture_output=True, text=True, timeout=300
        )

    def cli(self, *args, stdin=""):
        """The exit status and the JSON."""
        done = self.run(*args, "--json", stdin=stdin)
        sys.stderr.write(done.stderr)
        return done.returncode, json.loads(done.stdout)

    def _start_up(self, words):
        with self.log.open("w") as log:
            if self._forks:
                script = forking.Script([MANAGE, *words], self.env, self.log.parent, self.prefix)
                return forking.Forked(script, Path(os.devnull), self.log, self.log)
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(
                [*self.command, *words], env=self.env, cwd=self.log.parent, **streams
            )

    def _copy_database(self):
        self.home.mkdir(mode=0o700)
        migrated.copy_to(
            postgres.name_for(self.home) if postgres.EVERYWHERE else self.home / SQLITE_FILE
        )

    def _while_alive(self, value):
        assert self.process.poll() is None, f"the panel ended:\n{self.output}"
        return value
