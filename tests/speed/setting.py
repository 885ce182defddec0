"""What the benchmarks share: a real panel with Redis, and simulated nodes that serve a model."""

import json
import multiprocessing
import os
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from tasks.demo.lab import Lab
from tests.support.driving import open_chromium
from tests.support.harness import ROOT, Panel

RECIPE = ROOT / "tasks/demo/recipes/demo-pair-chat.yaml"


@dataclass
class Setting:
    panel: Panel
    to_lab: Connection

    def in_lab(self, function, *args):
        """Calls `function(lab, *args)` where the nodes are."""
        self.to_lab.send((function, args))
        return self.to_lab.recv()

    def in_panel(self, function, *args):
        """Calls a function of crowd.py with the panel's database."""
        script = (
            f"import json, sys; sys.path.append({str(ROOT)!r}); from tests.speed import crowd; "
        )
        script += f"print(json.dumps(crowd.{function}(*{args!r})))"
        return json.loads(must_pass(self.panel, "django", "shell", "--no-imports", "-c", script))

    def start(self, kind, **params):
        body = {"cluster": "lab", "kind": kind, "params": params}
        return self.panel.api("POST", "jobs", json=body).raise_for_status().json()["id"]

    def cpu_seconds(self):
        """Of the web server and of the worker."""
        worker = json.loads((self.panel.home / "panel.json").read_text())["worker"]
        return [_cpu_seconds(pid) for pid in (self.panel.process.pid, worker)]

    def usage(self, before, seconds):
        web, worker = (
            (now - then) / seconds for now, then in zip(self.cpu_seconds(), before, strict=True)
        )
        load = os.getloadavg()[0]
        return (
            f"The web server used {web:.0%} of a core, and the worker {worker:.0%}. Load average:"
            f" {load:.1f}."
        )


@contextmanager
def serving_cluster(nodes):
    """The cluster `lab`: on a switch, validated in full, and with a model on its first two nodes."""
    with (
        tempfile.TemporaryDirectory() as folder,
        _simulated_nodes(Path(folder) / "lab", nodes) as to_lab,
        Panel(Path(folder) / "home", redis=True, bare=True) as panel,  # as a user runs it
    ):
        logins, password = to_lab.recv()
        must_pass(
            panel, "add", "lab", *logins, "--password-stdin", "--accept-host-keys", stdin=password
        )
        must_pass(panel, "discover", "lab")
        must_pass(panel, "apply", "lab", "--yes")
        must_pass(panel, "validate", "lab", "--full", "--seconds", "1")
        must_pass(panel, "recipe", "add", RECIPE)
        must_pass(panel, "launch", "lab", RECIPE.stem)
        yield Setting(panel, to_lab)


@contextmanager
def browser_page(panel, session):
    with open_chromium() as browser:
        context = browser.new_context(base_url=panel.url)
        context.add_cookies([{"name": "patchbay_session", "value": session, "url": panel.url}])
        yield context.new_page()


def must_pass(panel, *words, stdin=""):
    done = panel.run(*words, stdin=stdin)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def percentile(values, share):
    return sorted(values)[int(share * len(values))]


@contextmanager
def _simulated_nodes(folder, size):
    """In a process of their own, so that they hold up neither the panel nor the stopwatch."""
    near, far = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_keep_lab, args=(folder, size, far), daemon=True)
    process.start()
    far.close()
    try:
        yield near
    finally:
        process.kill()
        process.join()


def _keep_lab(folder, size, pipe):
    with Lab(folder, pace=0.2) as lab:
        units = [lab.add(f"spark{number}") for number in range(1, size + 1)]
        lab.wire("switch", *(unit.name for unit in units))
        pipe.send(([unit.login for unit in units], units[0].spec.password))
        while True:
            function, args = pipe.recv()
            pipe.send(function(lab, *args))


def _cpu_seconds(pid):
    stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
