import json

import pytest
import yaml

from tests.rig import compose
from tests.support.harness import wait_for

PASSWORD = "it's #not/a@url: ok"
WORKERS = ("worker-1", "worker-2")


@pytest.fixture
def stack(rig, tmp_path):
    rig.up(3, "ring")
    stack = compose.Stack(tmp_path, [*rig.prefix, "ctl"], PASSWORD)
    yield stack
    for name in list(stack.running):
        stack.kill(name)
        print(name, stack.log(name))


def test_there_is_no_default_password_and_only_the_panel_has_a_port():
    refused = compose.config("")
    assert refused.returncode and "password of your own" in refused.stderr
    services = yaml.safe_load(compose.config("x").stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["web"]
    assert "127.0.0.1" in str(services["web"]["ports"])
    assert services.keys() - {
        name for name, service in services.items() if "healthcheck" in service
    } == {"migrate"}
    assert all(
        service.get("user", "root") != "root"
        for service in services.values()
        if "build" not in service
    )
    assert services["worker"]["deploy"]["replicas"] == len(WORKERS)


def test_the_stack_brings_up_a_ring_and_outlives_a_worker(rig, stack):
    def cli(*args, stdin=""):
        done = stack.run("web", ["patchbay", *args, "--json"], stdin)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def ask(query):
        done = stack.run("web", ["psql", "-Atc", query, "postgres://patchbay@postgres/patchbay"])
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    stack.start_postgres()
    stack.start("redis")
    early = stack.run("worker-1", stack.services["worker"]["command"])
    assert early.returncode == 2 and "patchbay migrate" in early.stderr
    assert stack.run("migrate", stack.services["migrate"]["command"]).returncode == 0
    stack.start("web", probe=False)
    stack.start("scheduler")
    wait_for(lambda: "http://localhost:7420/join/" in stack.log("web"), "the first link")
    assert not stack.is_healthy("web")  # a scheduler runs no job
    for name in WORKERS:
        stack.start(name)
    stack.await_healthy("web")

    cli(
        "add",
        "lab",
        *rig.hosts(),
        "--user",
        "spark",
        "--password-stdin",
        "--accept-host-keys",
        stdin="spark\n",
    )
    assert cli("discover", "lab")["topology"] == "ring"
    assert len(cli("apply", "lab", "--yes")["changed"]) == 3
    assert cli("validate", "lab", "--full", "--seconds", "1")["verdict"] == "pass"
    hosts = (
        "SELECT DISTINCT host FROM cluster_worker w JOIN {} x ON x.worker_id = w.id ORDER BY host"
    )
    wait_for(
        lambda: ask("SELECT count(*) FROM cluster_vitals") == ["3"], "the scheduler's readings"
    )
    assert ask(hosts.format("cluster_watcherstate")) == ["scheduler"]

    for lost, left in (WORKERS, reversed(WORKERS)):
        stack.kill(lost)
        assert cli("validate", "lab")["verdict"] == "pass"
        assert ask(hosts.format("(SELECT * FROM cluster_job ORDER BY id DESC LIMIT 1)")) == [left]
        stack.start(lost)
    assert cli("backup", "/tmp/panel.backup")["verdict"] == "pass"
    assert not any(PASSWORD in stack.log(name) for name in stack.running)
