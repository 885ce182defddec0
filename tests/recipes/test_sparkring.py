import json

import pytest

from cluster.recipes.gather import editable
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from cluster.serving.service.review import review

BASE = {
    "schema": "sparkring-recipe/v1",
    "hardware": {"ranks": 4, "topology": "direct-cycle-4"},
    "model": {"repository": "acme/big", "revision": None},
    "runtime": {"image_lock": "lock.json", "environment_template": "a.env.example"},
    "serving": {
        "tensor_parallel_size": 4,
        "kv_cache_memory_bytes_per_rank": 1024,
        "async_scheduling": False,
        "odd": 1,
    },
}
PROFILE = {
    "schema": "sparkring-serving-profile/v1",
    "model": {"repository": "acme/big"},
    "topology": "direct-cycle-4",
    "served_model_name": "big",
    "environment": {"A": "1"},
    "vllm_args": ["--tensor-parallel-size", "4", "--limit-mm-per-prompt", '{"video":{"n":1}}'],
    "transport": {"peer_hca_maps": []},
}
BESIDE = {
    "base.json": json.dumps(BASE),
    "config.json": json.dumps(PROFILE),
    "lock.json": json.dumps(
        {"serving_image": {"repository": "acme/image", "manifest_digest": "sha256:ab"}}
    ),
    "a.env.example": (
        "# no\nLD_PRELOAD=/cuda.so:/nccl.so\nVLLM_NCCL_SO_PATH=/nccl.so\nHOST=<RANK_IP>\nB=2\n"
    ),
}


def test_alone_it_renders_and_says_what_is_missing():
    found = review(editable(json.dumps(BASE)))
    assert (
        "--tensor-parallel-size 4 --no-async-scheduling --kv-cache-memory-bytes 1024"
        in found["command"]
    )
    assert not found["launchable"]
    for said in ("a.env.example", "lock.json", "left out: odd"):
        assert said in " ".join(found["notes"])


def test_comments_and_numbers_with_a_point_change_nothing():
    assert review("// mine\n" + json.dumps(BASE).replace(": 4", ": 4.0")) == review(
        json.dumps(BASE)
    )


def test_in_its_repository_it_is_whole():
    recipe = read_recipe(editable(json.dumps(BASE), BESIDE.get))
    assert (recipe.container, recipe.env, recipe.needs) == ("acme/image@sha256:ab", {"B": "2"}, [])
    patched = recipe.transports["ring-patched"]
    assert (patched.library, patched.preload, recipe.min_nodes) == ("/nccl.so", ["/cuda.so"], 4)


def test_a_composition_lies_over_its_base_and_takes_the_preferred_profile():
    composition = {
        "schema": "sparkring-sparkcache-composition/v1",
        "base_recipe": "base.json",
        "draft_model": {"repository": "acme/draft", "license": "CC"},
        "serving_common": {"speculation": {"method": "dflash"}},
        "profiles": {"one": {"block_size": 1}, "two": {"block_size": 2}},
        "preferred_profile": "two",
        "sparkcache": {"kv_connector": "Connector"},
    }
    found = review(editable(json.dumps(composition), BESIDE.get))
    for part in (
        "acme/big",
        "--block-size 2",
        """'{"model": "acme/draft", "method": "dflash"}'""",
        "-bytes 1024",
    ):
        assert part in found["command"]
    assert "SparkCache (Connector)" in found["obstacles"][0]


def test_a_deployment_leads_to_its_profile():
    pointer = json.dumps(
        {"schema": "sparkring-deployment/v1", "configuration": {"path": "config.json"}}
    )
    with pytest.raises(Problem, match=r"only points to config\.json"):
        read_recipe(pointer)
    text = editable(pointer, BESIDE.get)
    assert list(read_recipe(text).transports) == ["mesh"]
    assert """--limit-mm-per-prompt '{"video":{"n":1}}'""" in review(text)["command"]
    assert "--served-model-name big" in review(text)["command"]


def test_sglang_gets_its_own_flags():
    recipe = BASE | {
        "runtime": {"engine": "sglang"},
        "serving": {"tensor_parallel_size": 4, "context_length": 9},
    }
    assert (
        "--model-path acme/big --context-length 9 --tp-size 4"
        in review(json.dumps(recipe))["command"]
    )
