"""What a replace, an update and a request do to a model that another launcher started."""

from tasks.demo import faults
from tests.serving.swapping.callers import TOO_LARGE, Caller, asking, await_hearing, said
from tests.support.harness import wait_for

# Compose keeps a stopped container, so Patchbay can start it again. sparkrun's is removed.
KEPT, REMOVED = "compose-model", "sparkrun-model"


def offer_update(unit):
    unit.software.offered["openssl"] = unit.software.installed["openssl"] + ".1"


def test_a_kept_container_gives_only_whole_answers_or_503_across_swaps_and_an_update(pair):
    old = pair.adopt(KEPT)
    caller = Caller(pair.client, "default", True)
    with asking(caller) as await_answers:
        await_answers()
        failed = pair.finish(pair.start("launch", "night", replace=True, overrides=TOO_LARGE))
        assert "helper-8b is back on a" in said(failed)
        await_answers()
        pair.launch("night", replace=True)
        await_answers()
        pair.launch("helper-8b", relaunch=True, replace=True)
        await_answers()
        offer_update(pair.lab["a"])
        code, updated = pair.panel.cli("update", "lab", "--yes", "--quick")
        assert "helper-8b is back" in said(updated, "deployment.relaunch") and code == 0
        await_answers()
    assert caller.story[::2] == [old["model"], old["model"], "acme/night", *[old["model"]] * 2]
    assert pair.running() == {"helper-8b": "ready"}
    assert pair.deployment()["api_key"] == old["api_key"]


def test_a_kept_container_finishes_a_direct_request_and_comes_back_if_the_panel_dies(pair):
    old = pair.adopt(KEPT)
    with pair.never_loading("night"):
        with pair.direct_request():
            pair.await_draining(pair.start("launch", "night", replace=True))
            assert pair.running() == {"helper-8b": "ready"}
        pair.await_containers("night")
        pair.panel.kill()
        pair.panel.start()
        wait_for(lambda: pair.running() == {"helper-8b": "ready"}, "the old model")
    await_hearing(pair, "default", old["model"])


def test_one_that_could_not_come_back_is_stopped_only_by_somebody_who_allows_that(pair):
    old = pair.adopt(REMOVED)
    offer_update(pair.lab["a"])
    for command in (("launch", "lab", "night", "--replace"), ("update", "lab", "--yes", "--quick")):
        code, refusal = pair.panel.cli(*command)
        assert code == 2 and "would not come back" in refusal["results"][0]["summary"]
    assert pair.deployment()["id"] == old["id"] and pair.ask("default") == "coder"

    params = {"replace": True, "allow_no_return": True, "overrides": TOO_LARGE}
    assert "coder-30b-vllm is not back" in said(
        pair.finish(pair.start("launch", "night", **params))
    )
    await_hearing(pair, "default", "is not running")


def test_a_forced_update_says_what_it_stopped_for_good(pair):
    pair.adopt(REMOVED)
    offer_update(pair.lab["a"])
    report = pair.panel.cli("update", "lab", "--yes", "--quick", "--force")[1]
    assert "Only sparkrun can start it again" in said(report, "update.stopped")
    assert not pair.running() and not pair.panel.api("GET", "clusters/lab").json()["outages"]


def test_no_request_unloads_an_adopted_model(pair):
    pair.launch("napper")
    wait_for(lambda: not pair.running(), "the unload")
    old = pair.adopt(KEPT)
    await_hearing(pair, "napper", "helper-8b holds its nodes, and does not load on request")
    assert pair.ask("default") == old["model"]


def test_nothing_is_stopped_for_a_container_that_has_been_removed(pair):
    pair.adopt(KEPT)
    night = pair.launch("night", replace=True)["output"]["deployment"]
    del pair.lab["a"].containers["llm-vllm-1"]
    code, refusal = pair.panel.cli("relaunch", "lab", "helper-8b", "--replace")
    assert code == 2 and "llm-vllm-1" in said(refusal, "deployment.start")
    assert pair.deployment(night)["state"] == "ready"


def test_an_update_stops_nothing_before_it_refuses_for_a_model_that_is_not_adopted(pair):
    old = pair.adopt(KEPT)
    faults.inject(pair.lab["a"], REMOVED)
    offer_update(pair.lab["a"])
    code, refusal = pair.panel.cli("update", "lab", "--yes", "--quick")
    assert code == 2 and "coder-30b-vllm" in said(refusal, "deployment.running")
    assert pair.deployment(old["id"])["state"] == "ready"


def test_the_drafted_recipe_does_not_keep_the_adopted_models_key(pair, tmp_path):
    old = pair.adopt(KEPT)
    draft = tmp_path / "helper-8b.yaml"
    draft.write_text(pair.panel.run("draft", "lab", "helper-8b").stdout)
    assert pair.panel.cli("recipe", "add", draft)[0] == 0
    pair.launch("helper-8b", replace=True)
    assert pair.deployment()["api_key"] not in ("", old["api_key"])
    assert pair.panel.api("DELETE", "recipes/helper-8b").status_code == 204
