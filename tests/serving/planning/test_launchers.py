"""A recipe written for sparkrun or eugr's launcher gets what those would have given it."""

import json

import pytest

from cluster.recipes.recipe import read_recipe
from cluster.serving.runtime import seccomp
from cluster.serving.service.service import resolve
from tests.serving.planning.test_closed import planned

EXPANDABLE = "expandable_segments:True"


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ({"runtime": "vllm"}, EXPANDABLE),
        ({"runtime": "sglang"}, EXPANDABLE),
        ({"runtime": "llama-cpp"}, None),
        ({"env": {"PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb:64"}}, "max_split_size_mb:64"),
        ({"env": {"PYTORCH_ALLOC_CONF": "expandable_segments:False"}}, None),
        ({"command": """vllm serve a/b --kv-transfer-config '{"kv_connector":"x"}'"""}, None),
    ],
)
def test_torchs_allocator_is_set_unless_the_recipe_rules_it_out(fields, value):
    assert planned(**fields).ranks[0].env.get("PYTORCH_CUDA_ALLOC_CONF") == value


@pytest.mark.parametrize(
    ("executor", "ours"),
    [({}, True), ({"privileged": True}, False), ({"security_opt": ["seccomp=unconfined"]}, False)],
)
def test_the_seccomp_profile_is_given_unless_the_recipe_has_its_own(executor, ours):
    [rank] = planned(executor_config=executor).ranks
    given = [
        word.removeprefix("--security-opt=seccomp=")
        for word in rank.calls[0].argv
        if seccomp.FILE in word
    ]
    assert given == list(rank.node_files) and bool(given) == ours


@pytest.mark.parametrize(
    ("container", "arguments", "source"),
    [
        ("vllm-node", [], "eugr/spark-vllm:latest"),
        ("vllm-node-tf5:latest", ["--tf5"], "eugr/spark-vllm:latest"),
        ("vllm-node-b12x", ["--exp-b12x"], "eugr/spark-vllm-b12x:latest"),
        ("vllm-node", ["--exp-b12x"], "eugr/spark-vllm-b12x:latest"),
        ("vllm-nodepool", [], "vllm-nodepool"),
        ("acme/vllm-node", [], "acme/vllm-node"),
    ],
)
def test_eugrs_local_tags_are_pulled_from_the_published_images(container, arguments, source):
    service = resolve(
        read_recipe(json.dumps({"model": "a/b", "container": container, "build_args": arguments}))
    )
    assert (service.image, service.image_source, service.recipe.supply) == (container, source, [])


@pytest.mark.parametrize(
    ("container", "arguments"), [("vllm-node-mxfp4", ""), ("vllm-node", "--apply-vllm-pr 7")]
)
def test_a_build_that_nobody_publishes_is_left_to_the_owner(container, arguments):
    service = resolve(
        read_recipe(json.dumps({"model": "a/b", "container": container, "build_args": arguments}))
    )
    [wanted] = service.recipe.supply
    assert service.image_source == wanted.image == container
    assert wanted.how.endswith(f"./build-and-copy.sh -t {container} {arguments}".strip())
