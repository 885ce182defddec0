"""What a command loads, and how a rank is led to it."""

from dataclasses import replace

import pytest

from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Raw
from cluster.recipes.recipe import read_recipe
from cluster.serving.engines.base import Weights
from cluster.serving.launch import model_access
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.service.service import resolve
from tests.serving.planning.test_plan import measured

CACHE, OLD, NEW = "/h/.cache/huggingface", "1" * 40, "2" * 40
SNAPSHOT = f"hub/models--c--d/snapshots/{OLD}"


def service(more, runtime="vllm"):
    return resolve(read_recipe(f"model: a/b\nruntime: {runtime}\ncontainer: c\n{more}"))


def site(*more):
    """A node with both commits of two repositories, whose `main` is the newer."""
    tops = [f"{CACHE}/hub/models--{name}" for name in ("a--b", "c--d")]
    names = ("model.safetensors", "m-Q8_0.gguf")
    paths = [
        f"{top}/snapshots/{commit}/{name}"
        for top in tops
        for commit in (OLD, NEW)
        for name in names
    ]
    paths += [f"{CACHE}/token", f"{CACHE}/stored_tokens", *more]
    raw = Raw(
        {f"{top}/refs/main": NEW for top in tops},
        {path: path for path in paths},
        measured(paths),
        {"home": "/h"},
    )
    return NodeLaunchFacts(NodeFacts("n", raw))


def volumes(access):
    return {
        place: (source, *mode)
        for source, place, *mode in (word.split(":") for word in access.options[1::2])
    }


@pytest.mark.parametrize(
    ("runtime", "flags", "also"),
    [
        (
            "vllm",
            "--tokenizer c/d --tokenizer-revision v2",
            [Weights("c/d", "v2", form="tokenizer")],
        ),
        ("vllm", "--tokenizer a/b", []),
        ("vllm", "--tokenizer /opt/tokenizer --lora-modules x=/opt/lora", []),
        (
            "vllm",
            """--lora-modules x=c/d '{"name": "y", "path": "e/f"}' --seed 1""",
            [Weights("c/d"), Weights("e/f")],
        ),
        ("vllm", "--hf-config-path c/d", [Weights("c/d", "", "config.json", "file")]),
        ("vllm", """-sc '{"model": "a/b", "revision": "mtp"}'""", [Weights("a/b", "mtp")]),
        ("vllm", f"""-sc '{{"model": "/cache/huggingface/{SNAPSHOT}"}}'""", [Weights("c/d", OLD)]),
        (
            "vllm",
            f"--chat-template $HF_HOME/{SNAPSHOT}/t.jinja",
            [Weights("c/d", OLD, "t.jinja", "file")],
        ),
        (
            "sglang",
            "--speculative-draft-model-path c/d --speculative-draft-model-revision v2",
            [Weights("c/d", "v2")],
        ),
        (
            "sglang",
            "--tokenizer-path c/d --lora-paths x=e/f",
            [Weights("c/d", form="tokenizer"), Weights("e/f")],
        ),
        ("trtllm", "--tokenizer c/d", [Weights("c/d", form="tokenizer")]),
        (
            "llama-cpp",
            f"-md /root/.cache/huggingface/{SNAPSHOT}/d.gguf",
            [Weights("c/d", OLD, "d.gguf")],
        ),
        ("dgpp", "--dflash-model c/d@1111111", [Weights("c/d", "1111111", form="hf")]),
    ],
)
def test_all_that_the_command_names_is_wanted(runtime, flags, also):
    start = service("", runtime).engine.generate("a/b").text
    assert service(f"command: |\n  {start} {flags}", runtime).weights[1:] == also


def test_a_snapshots_path_in_its_authors_home_is_that_commit_in_the_container():
    named = service(f"command: vllm serve ~/.cache/huggingface/{SNAPSHOT}")
    assert named.weights == [Weights("c/d", OLD)]
    assert (
        f"/cache/huggingface/{SNAPSHOT}"
        in model_access.with_local_weights(named.command, named, site()).values
    )
    assert model_access.on(named, site(), True).commits == {"c/d": OLD}


@pytest.mark.parametrize("runtime", ["vllm", "sglang", "trtllm", "llama-cpp", "dgpp"])
@pytest.mark.parametrize("relaunch", [False, True])
def test_every_engine_is_shown_the_pinned_commit_as_main(runtime, relaunch):
    pinned = service("" if relaunch else f"model_revision: '{OLD}'", runtime)
    access = model_access.on(
        replace(pinned, pinned_commits={"a/b": OLD} if relaunch else {}), site(), True
    )
    assert (access.commits, access.view.refs) == ({"a/b": OLD}, {"models--a--b": {"main": OLD}})
    if runtime == "dgpp":
        assert access.env["HF_HOME"] == access.view.folder
    else:
        refs = "hub/models--a--b/refs"
        assert volumes(access)[f"/cache/huggingface/{refs}"] == (
            f"{access.view.folder}/{refs}",
            "ro",
        )
        assert access.env["HF_HUB_OFFLINE"] == "1"


def test_the_commit_chosen_for_all_ranks_overrules_a_nodes_own_main():
    assert model_access.on(service(""), replace(site(), commits={"a/b": OLD}), True).commits == {
        "a/b": OLD
    }


def test_an_engine_that_is_online_is_told_each_commit():
    command = """command: vllm serve a/b -sc '{"model":"c/d"}'"""
    online = replace(
        service(f"{command}\nenv: {{HF_HUB_OFFLINE: 0}}"), pinned_commits={"a/b": OLD, "c/d": OLD}
    )
    pointed, access = (
        model_access.with_local_weights(online.command, online, site()),
        model_access.on(online, site(), True),
    )
    assert (pointed.get("--revision"), pointed.get("-sc")) == (
        OLD,
        f'{{"model":"/cache/huggingface/{SNAPSHOT}"}}',
    )
    assert (access.commits, access.view, access.writes_cache) == (online.pinned_commits, None, True)


def test_llama_cpp_stays_offline_for_a_pin_and_claims_no_commit_when_online():
    online = service("env: {HF_HUB_OFFLINE: 0}", "llama-cpp")
    assert model_access.on(online, site(), True).commits == {}
    env = model_access.on(replace(online, pinned_commits={"a/b": OLD}), site(), True).env
    assert (env["LLAMA_ARG_OFFLINE"], env["LLAMA_OFFLINE"]) == ("1", "1")


def test_a_container_gets_the_models_and_a_place_to_write_but_no_token():
    access = model_access.on(
        service("env: {T: /cache/huggingface/token, C: /cache/huggingface/new}"), site(), True
    )
    mounted = volumes(access)
    assert (
        mounted["/cache/huggingface"][0].startswith("patchbay-home-")
        and len(mounted["/cache/huggingface"]) == 1
    )
    assert [one for one in mounted.values() if one[0].startswith(CACHE)] == [(f"{CACHE}/hub", "ro")]
    assert not access.writes_cache


def test_a_folder_beside_the_models_is_the_owners_if_the_recipe_names_it():
    writes = service("env: {VLLM_CACHE_ROOT: /root/.cache/huggingface/jit}")
    access = model_access.on(writes, site(f"{CACHE}/jit", f"{CACHE}/datasets"), True)
    assert (
        volumes(access)["/root/.cache/huggingface/jit"] == (f"{CACHE}/jit",) and access.writes_cache
    )
    assert "datasets" not in " ".join(access.options)


@pytest.mark.parametrize(
    ("step", "offline"),
    [("hf download e/f", False), ("touch $HF_HOME/hub/models--a--b/patched", True)],
)
def test_a_step_that_downloads_or_names_the_models_may_write_there(step, offline):
    access = model_access.on(service(f"pre_exec: ['{step}']"), site(), True)
    assert volumes(access)["/cache/huggingface/hub"] == (f"{CACHE}/hub",)
    assert volumes(access)["/root/.cache/huggingface/hub"] == (f"{CACHE}/hub",)
    assert (access.writes_cache, "HF_HUB_OFFLINE" in access.env) == (True, offline)


@pytest.mark.parametrize(
    ("more", "top"),
    [
        ("mounts: [{source: ~/.cache, target: /c}]", "/c"),
        ("command: llama-server -m ~/m.gguf", "/h/.cache"),
    ],
)
def test_tokens_are_hidden_in_a_mount_from_above(more, top):
    mounted = volumes(model_access.on(service(more, "llama-cpp"), site("/h/m.gguf"), True))
    assert [mounted[f"{top}/huggingface/{name}"] for name in ("token", "stored_tokens")] == [
        ("/dev/null", "ro")
    ] * 2
