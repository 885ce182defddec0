import pytest
import yaml

from cluster.recipes.export import STYLES, export
from cluster.recipes.recipe import read_recipe
from cluster.serving.service.review import review
from cluster.text import decode
from tests.recipes.test_recipe import PUBLIC

WHOLE = """\
recipe_version: "1"
description: Every field
model: acme/big
container: acme/vllm:1
cluster_only: true
defaults: {tensor_parallel: 4, share: 0.80, draft: '{{"n": {tensor_parallel}}}', answer: no}
env: {A: 010}
command: |
  vllm serve {model} -tp {tensor_parallel} --gpu-memory-utilization {share} -c '{draft}' -d '{{"a": {{"b": 1}}}}'
mods: [mods/fix]
pre_exec: [echo one, {copy: extra, dest: /opt/extra}]
post_commands: [echo done]
executor_config: {entrypoint: "", cap_add: SYS_NICE}
distribution_config: {models: {entries: [{name: acme/draft, target: [0]}]}}
benchmark: {framework: any}
metadata: {num_layers: 45, maintainer: acme}
transports: {switch: , ring-patched: {library: /opt/libnccl.so.2}}
layouts: {good: [{tensor: 4, expert: true}], bad: [{tensor: 6, reason: heads}]}
mounts: ["/data:/data", {source: ~/x, target: /x}]
memory_floor_gib: 0
kernel: {min: "6.11", bad: [{version: 7.0.0-1019, unless_cmdline: kho=off}]}
source: {url: "https://example.org/a", license: MIT}
files: [{path: a.py, at: /a.py, repository: "https://example.org/a", commit: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}]
supply: [an image]
needs: [a patch]
extra_weights: [acme/draft]
speeds: [{tokens_per_second: 31.5, credit: acme}]
notes: Read me
"""


def meaning(text):
    spelling = {"notes", "runtime", "command", "defaults", "env"}
    recipe = read_recipe(text)
    return (
        recipe.model_dump(exclude=spelling),
        list(recipe.defaults),
        recipe.env,
        review(text)["command"],
    )


@pytest.mark.parametrize("style", STYLES)
def test_a_round_trip_keeps_the_meaning(style):
    recipe = read_recipe(WHOLE)
    assert (recipe.source.licence, recipe.geometry.layers, recipe.memory_floor_gib) == (
        "MIT",
        45,
        0,
    )
    assert meaning(export(recipe, style)) == meaning(WHOLE)


def test_plain_sparkrun_has_only_its_own_keys_and_single_braces():
    text = export(read_recipe(WHOLE), "sparkrun")
    data = yaml.safe_load(text)
    assert not data.keys() & {
        "transports",
        "layouts",
        "mounts",
        "kernel",
        "files",
        "needs",
        "source",
    }
    assert (data["recipe_version"], data["builder"], data["min_nodes"]) == ("2", "eugr", 2)
    assert (data["defaults"]["answer"], data["env"]) == ("no", {"A": "010"})
    assert "{{" not in text and "does not act on transports" in text.splitlines()[0]


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public recipes in ../shared are absent")
def test_every_public_recipe_survives_a_round_trip():
    for path in [*PUBLIC.rglob("*.yaml"), *PUBLIC.rglob("*.json")]:
        text = decode(path.read_bytes())
        assert meaning(export(read_recipe(text), "sparkrun")) == meaning(text), path
