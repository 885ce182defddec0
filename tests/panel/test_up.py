import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.support.harness import ROOT, Panel, wait_for

needs_redis = pytest.mark.skipif(
    not shutil.which("redis-server"), reason="redis-server is not on PATH"
)
both_modes = pytest.mark.parametrize(
    "redis", [False, pytest.param(True, marks=needs_redis)], ids=["embedded", "redis"]
)


def processes():
    """Each living process's parent, group and command."""
    table = subprocess.check_output(["ps", "-Awwo", "pid=,ppid=,pgid=,stat=,args="], text=True)
    rows = (line.split(None, 4) for line in table.splitlines())
    return {int(row[0]): (int(row[1]), int(row[2]), row[-1]) for row in rows if "Z" not in row[3]}


def children(panel):
    return {
        pid: command
        for pid, (parent, _, command) in processes().items()
        if parent == panel.process.pid
    }


def all_gone(groups):
    return not any(group in groups for _, group, _ in processes().values())


def runs_jobs(panel):
    panel.api("POST", "clusters", json={"name": "empty"})
    return panel.cli("discover", "empty")[1]["results"][0]["check"] == "cluster.nodes"


def start_stuck_job(panel, silent):
    panel.api("POST", "clusters", json={"name": "lab"})
    params = {"hosts": f"me@127.0.0.1:{silent.getsockname()[1]}"}
    job = panel.api(
        "POST", "jobs", json={"cluster": "lab", "kind": "enrol", "params": params}
    ).json()["id"]
    wait_for(lambda: panel.api("GET", f"jobs/{job}").json()["state"] == "running")
    return job


@both_modes
@pytest.mark.parametrize(
    "stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name
)
def test_a_signal_ends_everything_and_the_next_start_marks_the_job(tmp_path, redis, stop):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        Panel(tmp_path / "home", redis=redis) as panel,
    ):
        job, started = start_stuck_job(panel, silent), children(panel)
        assert len(started) == (2 if redis else 0)
        assert panel.stop(stop) == (-stop if stop == signal.SIGKILL else 0)
        wait_for(lambda: all_gone(started), "the children to end")
        assert panel.cli("status")[1]["results"][0]["summary"].startswith("No panel is running")
        panel.start()
        assert panel.api("GET", f"jobs/{job}").json()["state"] == "interrupted"
        assert runs_jobs(panel)


@needs_redis
def test_children_that_die_come_back_even_in_a_home_too_long_for_a_socket(tmp_path):
    with Panel(tmp_path / f"a home {'x' * 110}", redis=True, bare=True) as panel:
        for victim in children(panel):
            os.kill(victim, signal.SIGKILL)
            wait_for(lambda gone=victim: len(children(panel).keys() - {gone}) == 2)
            assert runs_jobs(panel)


@needs_redis
def test_a_configured_redis_is_used_and_an_absent_one_reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    panel = Panel(folder / "home", redis=True, env={"PATCHBAY_REDIS_URL": f"unix://{folder}/s"})
    status, report = panel.cli("up", "--port", 0)
    assert (status, report["results"][0]["check"]) == (2, "up.redis")
    with subprocess.Popen(
        ["redis-server", "--port", "0", "--save", "", "--unixsocket", f"{folder}/s"]
    ) as server:
        try:
            wait_for((folder / "s").exists)
            with panel:
                assert len(children(panel)) == 1
                assert runs_jobs(panel)
        finally:
            server.kill()


def test_without_redis_it_says_how_to_get_it(tmp_path):
    with Panel(tmp_path / "home", redis=True, env={"PATH": tmp_path}) as panel:
        assert "Embedded mode" in panel.output
        assert "apt install redis-server" in panel.output
        assert runs_jobs(panel)


@pytest.fixture
def panel(tmp_path):
    """A panel that made its own home and database."""
    with Panel(tmp_path / "home", bare=True) as running:
        yield running


def test_a_home_is_private_and_holds_one_panel_and_a_taken_port_is_named(panel, tmp_path):
    assert {
        stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [panel.home, *panel.home.iterdir()]
    } == {0}
    status, report = panel.cli("up", "--port", 0)
    assert status == 2
    assert f"already running from {panel.home} at {panel.url}" in report["results"][0]["summary"]
    status, report = Panel(tmp_path / "other").cli("up", "--port", panel.port)
    assert (status, report["results"][0]["summary"]) == (
        2,
        f"Port {panel.port} is in use on 127.0.0.1.",
    )


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    [wheel] = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    install = ["install", "-q", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    assert {Path(name).parts[0].split("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {
        "patchbay",
        "gb10_patchbay",
    }
    # -S leaves out the editable install, through which the checkout would supply whatever the wheel
    # lacks.
    path = os.pathsep.join([str(site), str(Path(httpx.__file__).parent.parent)])
    command = [sys.executable, "-S", str(site / "bin" / "patchbay")]
    with Panel(
        tmp_path / "home", demo="single", env={"PYTHONPATH": path}, command=command, bare=True
    ) as panel:
        assert panel.cli("status")[1]["clusters"]
        assert runs_jobs(panel)
        style = next((site / "patchbay/web/static").rglob("*.css")).relative_to(
            site / "patchbay/web"
        )
        for url in (panel.setup_link, f"{panel.url}/{style}"):
            assert httpx.get(url, trust_env=False).status_code == 200


def test_the_web_server_loads_neither_the_demo_nor_ssh():
    """A panel without simulated nodes or tunnels has no use for their memory."""
    script = "import sys, web.panel.asgi, django.urls; django.urls.resolve('/healthz'); print(*sys.modules)"
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "web.settings"}
    loaded = subprocess.check_output(
        [sys.executable, "-c", script], cwd=ROOT, env=env, text=True
    ).split()
    assert "web.jobs.views" in loaded and not {"tasks.demo.lab", "paramiko"} & set(loaded)


def test_a_worker_loads_nothing_that_serves_pages_or_searches_the_network():
    script = """
import sys
from web.panel.up import database, worker
database.set_up_django(worker.SETTINGS)
from tasks.panel.worker import registry
print(*registry.kinds(), *sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "find" in loaded and not {"ninja", "uvicorn", "zeroconf"} & set(loaded)
