"""Replacing and draining, through a real panel and its gateway on simulated nodes."""

import os
import shutil
import signal

import openai
import pytest

from tests.serving.swapping.callers import TOO_LARGE, Caller, asking, said
from tests.support import behind
from tests.support.harness import wait_for


def assert_is_back(pair, old):
    """It runs as before, and nothing is left of the model that was to replace it."""
    wait_for(lambda: pair.running() == {old["recipe"]: "ready"}, "the old model")
    pair.settle()
    back = pair.deployment()
    same = ("recipe", "endpoint", "api_key", "nodes", "owner", "pinned")
    assert [back[name] for name in same] == [old[name] for name in same]
    assert all(old["recipe"] in name for name in pair.containers())
    assert pair.ask("default") == old["model"]


def test_a_dry_run_judges_the_nodes_as_they_would_be_and_stops_nothing(pair):
    old = pair.serve("day")
    assert pair.panel.cli("launch", "lab", "night", "--dry-run")[0] == 1
    code, report = pair.panel.cli("launch", "lab", "night", "--replace", "--dry-run")
    assert (code, report["endpoint"], report["replaced"]) == (0, old["endpoint"], ["day"])
    assert "This replaces day on a and b" in said(report)
    assert pair.deployment()["id"] == old["id"] and pair.ask("default") == "acme/day"


def test_a_running_request_finishes_first_and_then_the_alias_moves(pair):
    old = pair.serve("day")
    with pair.slow_stream("default"):
        job = pair.start("launch", "night", replace=True)
        pair.await_draining(job)
        with pytest.raises(openai.InternalServerError, match="day is being replaced"):
            pair.ask("default")
        assert pair.running() == {"day": "ready"}
    assert said(pair.finish(job)) == "night has replaced day on a and b."
    assert pair.running() == {"night": "ready"} and pair.ask("default") == "acme/night"
    with pytest.raises(openai.NotFoundError):
        pair.ask("day")

    code, report = pair.panel.cli("relaunch", "lab", "day", "--replace")
    assert (code, report["api_key"]) == (0, old["api_key"])
    assert pair.ask("default") == "acme/day"


@pytest.mark.parametrize(("kind", "recipe"), [("launch", "night"), ("stop", "day")])
def test_a_direct_callers_request_is_awaited_and_a_cancel_then_stops_nothing(pair, kind, recipe):
    old = pair.serve("day")
    with pair.direct_request():
        job = pair.start(kind, recipe, **({"replace": True} if kind == "launch" else {}))
        pair.await_draining(job)
        pair.panel.api("POST", f"jobs/{job}/cancel")
        assert pair.finish(job)["state"] == "cancelled"
    assert pair.deployment()["id"] == old["id"] and pair.ask("default") == "acme/day"


def test_a_stop_waits_only_briefly_and_says_what_it_cut_off(pair):
    pair.serve("day")
    with pair.direct_request():
        job = pair.finish(pair.start("stop", "day"))
    assert "still had 1 request running after 10 s" in said(job, "deployment.drain")
    assert (job["verdict"], pair.containers()) == ("warn", [])


@pytest.mark.parametrize(
    ("recipe", "overrides"), [("unpulled", {}), ("night", {"gpu_memory_utilization": "0.999"})]
)
def test_what_cannot_be_fetched_or_cannot_fit_leaves_the_old_model_alone(pair, recipe, overrides):
    old = pair.serve("day")
    for unit in pair.lab.units.values():
        unit.faults.no_registry = True
    job = pair.finish(pair.start("launch", recipe, replace=True, overrides=overrides))
    assert job["state"] in ("failed", "errored")
    assert pair.deployment()["id"] == old["id"] and pair.ask("default") == "acme/day"


@pytest.mark.parametrize("recipe", ["night", "day"])
def test_the_old_model_comes_back_if_the_new_one_fails(pair, recipe):
    old = pair.serve("day", pin=True)
    job = pair.finish(pair.start("launch", recipe, replace=True, overrides=TOO_LARGE))
    assert job["state"] == "failed" and "memory" in job["results"][0]["summary"]
    assert "day is back on a and b" in said(job)
    assert_is_back(pair, old)


def test_a_model_is_replaced_by_itself_with_its_key_and_pin(pair):
    old = pair.serve("day", pin=True)
    pair.launch("day", replace=True, overrides={"served_model_name": "renamed"})
    new = pair.deployment()
    assert (new["api_key"], new["pinned"]) == (old["api_key"], True)
    assert pair.ask("default") == "renamed"
    assert [row["state"] for row in pair.deployments()[:2]] == ["ready", "stopped"]


def test_the_old_model_comes_back_after_a_cancel(pair):
    old = pair.serve("day")
    with pair.never_loading("night"):
        job = pair.start("launch", "night", replace=True)
        pair.await_containers("night")
        pair.panel.api("POST", f"jobs/{job}/cancel")
        assert pair.finish(job)["state"] == "cancelled"
    assert_is_back(pair, old)


def test_the_old_model_comes_back_after_a_bug(pair):
    old = pair.serve("day")
    # The database refuses to store the new deployment, which the launch does not expect.
    one_only = f"(cluster_id) WHERE id = {old['id']} OR (id > {old['id']} AND recipe = 'night')"
    behind.write(pair.panel, f"CREATE UNIQUE INDEX bug ON cluster_deployment {one_only}")
    job = pair.finish(pair.start("launch", "night", replace=True))
    behind.write(pair.panel, "DROP INDEX bug")
    assert "IntegrityError" in said(job, "job.bug")
    assert_is_back(pair, old)


def test_the_old_model_comes_back_if_the_panel_dies_while_the_new_one_loads(pair):
    old = pair.serve("day")
    with pair.never_loading("night"):
        pair.start("launch", "night", replace=True)
        pair.await_containers("night")
        pair.panel.kill()
        pair.panel.start()
        assert_is_back(pair, old)


def test_the_swap_is_finished_if_the_new_model_loaded_while_the_panel_was_dead(pair):
    pair.serve("day")
    with pair.never_loading("night"):
        pair.start("launch", "night", replace=True)
        pair.await_containers("night")
        pair.panel.kill()
    pair.panel.start()
    pair.settle()
    assert pair.running() == {"night": "ready"} and pair.ask("default") == "acme/night"


@pytest.mark.parametrize("loaded", [True, False])
def test_the_old_model_comes_back_if_the_panel_dies_while_bringing_it_back(pair, loaded):
    old = pair.serve("day")
    with pair.never_loading("day"):
        job = pair.start("launch", "night", replace=True, overrides=TOO_LARGE)
        wait_for(lambda: pair.running() == {"day": "starting"}, "the way back")
        pair.await_containers("day")
        pair.panel.kill()
    for unit in () if loaded else pair.lab.units.values():
        unit.run("docker", "rm", "--force", *unit.containers)
    pair.panel.start()
    assert_is_back(pair, old)
    later = pair.panel.api("GET", "jobs").json()["jobs"]
    failed = [row for row in later if row["id"] > job and row["state"] in ("failed", "errored")]
    assert failed == []


def test_it_says_so_if_the_old_model_cannot_come_back_and_tries_again(pair):
    old = pair.serve("day")
    pair.lab["a"].faults.out_of_memory = True
    job = pair.finish(pair.start("launch", "night", replace=True))
    pair.lab["a"].faults.out_of_memory = False
    assert "day did not come back" in said(job)
    assert_is_back(pair, old)


def test_several_models_make_room_and_all_come_back(pair):
    pair.launch("tiny", nodes=["b"])
    pair.serve("small", nodes=["a"])
    pair.finish(pair.start("launch", "night", replace=True, overrides=TOO_LARGE))
    assert pair.running() == {"small": "ready", "tiny": "ready"}
    assert sorted(pair.launch("night", replace=True)["output"]["replaced"]) == ["small", "tiny"]
    assert pair.running() == {"night": "ready"} and pair.ask("default") == "acme/night"


def test_an_alias_stays_while_another_copy_serves(pair):
    pair.launch("small", nodes=["b"])
    pair.serve("small", nodes=["a"])
    job = pair.launch("tiny", replace=True, nodes=["a"])
    assert "stays with small" in said(job, "launch.alias") and pair.ask("default") == "acme/small"
    pair.launch("tiny", replace=True, nodes=["b"])
    assert pair.ask("default") == "acme/tiny"


@pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server")
@pytest.mark.parametrize("shared_pair", ["redis"], indirect=True)
def test_callers_lose_no_answer_if_only_the_worker_dies_while_the_new_model_loads(pair):
    old = pair.serve("day")
    caller = Caller(pair.client, "default", True)
    with asking(caller) as await_answers, pair.never_loading("night"):
        await_answers()
        job = pair.start("launch", "night", replace=True)
        pair.await_containers("night")
        [(worker,)] = behind.read(pair.panel, "SELECT pid FROM cluster_worker WHERE runs_jobs")
        assert worker != pair.panel.process.pid
        os.kill(worker, signal.SIGKILL)
        assert pair.finish(job)["state"] == "interrupted"
        await_answers()
    assert caller.story == ["acme/day", 503, "acme/day"]
    assert_is_back(pair, old)
