import json

import pytest

from cluster.network.layouts import standard_wiring
from cluster.nodes.facts.system.known_bad import shipped
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from cluster.serving.fit import groups, layouts, memory, model
from cluster.serving.fit.assess import assess
from cluster.serving.fit.cluster_specs import ClusterSpecs, Host
from cluster.serving.fit.config import GIB, read_config
from cluster.serving.service.service import resolve

DENSE = {
    "num_hidden_layers": 80,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "max_position_embeddings": 131072,
}
HYBRID = {
    "vision_config": {"num_hidden_layers": 27, "num_attention_heads": 16},
    "quantization_config": {"quant_method": "modelopt", "quant_algo": "NVFP4"},
    "text_config": {
        "num_hidden_layers": 48,
        "num_attention_heads": 24,
        "num_key_value_heads": 2,
        "head_dim": 256,
        "linear_num_key_heads": 16,
        "linear_num_value_heads": 48,
        "num_experts": 512,
        "moe_intermediate_size": 640,
        "layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 12,
    },
}
LATENT = {
    "num_hidden_layers": 61,
    "num_attention_heads": 128,
    "num_key_value_heads": 128,
    "kv_lora_rank": 512,
    "qk_rope_head_dim": 64,
    "n_routed_experts": 256,
    "moe_intermediate_size": 2048,
}


def recipe(flags="", more=""):
    return read_recipe(f"model: a/b\ncontainer: c\ncommand: vllm serve a/b {flags}\n{more}")


def geometry(config, size_gib=None):
    return read_config(json.dumps(config), size_gib and size_gib * GIB)


def checked(config, size_gib, flags, more=""):
    found = model.preflight(json.dumps(config), size_gib * GIB, resolve(recipe(flags, more)))
    return {result.check.removeprefix("fit."): result for result in found}


def estate(count, layout, **hosts):
    names = [chr(97 + number) for number in range(count)]
    every = tuple(
        Host(name, **{"kernel": "6.17.0-1032-nvidia"} | hosts.get(name, {})) for name in names
    )
    return ClusterSpecs(standard_wiring(names, layout), every, shipped())


@pytest.mark.parametrize(
    ("config", "flags", "token_bytes"),
    [
        (DENSE, "", 80 * 2 * 8 * 128 * 2),
        (DENSE, "-tp 4 --kv-cache-dtype fp8_e4m3", 80 * 2 * 2 * 128),
        (DENSE, "-pp 3", 27 * 2 * 8 * 128 * 2),
        (DENSE | {"quantization_config": {"kv_cache_quant_algo": "FP8"}}, "", 80 * 2 * 8 * 128),
        (DENSE | {"sliding_window": 4096, "use_sliding_window": False}, "", 80 * 2 * 8 * 128 * 2),
        (HYBRID, "-tp 4", 12 * 2 * 1 * 256 * 2),  # two heads on four ranks are copied
        (LATENT, "-tp 4", 61 * 576 * 2),
        (LATENT, "-tp 4 -dcp 4", 61 * 576 * 2 / 4),
        (DENSE, "--kv-cache-dtype nvfp4", None),
        (DENSE | {"sliding_window": 4096}, "", None),
        (DENSE | {"compress_ratios": [4, 128]}, "", None),
        (DENSE | {"layer_types": ["new_kind"] * 80}, "", None),
        (DENSE | {"mamba_d_state": 16}, "", None),
    ],
)
def test_kv_capacity(config, flags, token_bytes):
    found = memory.estimate(
        geometry(config), resolve(recipe(f"{flags} --kv-cache-memory-bytes 16G")), 120
    )
    assert found.kv_tokens == (token_bytes and int(16 * GIB / token_bytes))


@pytest.mark.parametrize(
    ("config", "nodes", "engine", "expected"),
    [
        (DENSE, 3, "vllm", "pipeline 3; data 3"),
        (DENSE, 3, "sglang", "pipeline 3"),
        (
            DENSE | {"num_attention_heads": 48, "intermediate_size": 24576},
            3,
            "sglang",
            "pipeline 3",
        ),  # 8 KV heads
        (HYBRID, 3, "vllm", "pipeline 3; data 3 with expert parallel"),
        (HYBRID, 2, "sglang", "tensor 2; tensor 2 with expert parallel; pipeline 2"),
    ],
)
def test_valid_layouts(config, nodes, engine, expected):
    assert "; ".join(map(str, layouts.valid(geometry(config), nodes, engine))) == expected


def test_the_faults_that_owners_met_are_foreseen():
    six, four = checked(HYBRID, 126, "-tp 6 -ep")["layout"], checked(HYBRID, 126, "-tp 4")["layout"]
    assert (six.status, four.status) == ("fail", "warn")
    assert "16 linear-attention key heads" in six.summary
    assert "160" in four.summary and "tensor 4 with expert parallel" in four.fix
    for mended in ("-tp 4 -ep", "-tp 4 --moe-backend marlin", "-tp 2"):
        assert checked(HYBRID, 126, mended)["layout"].status == "pass"


def test_an_authors_word_or_patches_outweigh_the_rules():
    assert checked(DENSE, 100, "-tp 3")["layout"].status == "fail"
    assert checked(DENSE, 100, "-tp 3", "mods: [mods/pad]")["layout"].status == "warn"
    assert checked(DENSE, 100, "-tp 3", "layouts: {good: [{tensor: 3}]}")["layout"].status == "pass"


@pytest.mark.parametrize(
    ("config", "size", "flags", "more", "status", "words"),
    [
        (DENSE, 132, "", "", "fail", "132.0 GiB"),
        (DENSE, 132, "-tp 2", "", "pass", "66.0 GiB"),
        (DENSE, 132, "-dp 2", "", "fail", "132.0 GiB"),
        (LATENT, 132, "-dp 2", "", "pass", "66.0 GiB"),
        (DENSE, 132, "-tp 2 --gpu-memory-utilization 0.5", "", "fail", "may use 60.8"),
        (
            DENSE,
            132,
            "-tp 2 --kv-cache-memory-bytes 50G",
            "memory_floor_gib: 8",
            "fail",
            "may use 113.6",
        ),
        (DENSE, 132, "--quantization fp8", "", "warn", "132.0 GiB"),
        (DENSE, 100, "", "", "warn", "131,072 does not fit"),
        (DENSE, 100, "--max-model-len 32K", "", "pass", "tokens"),
        (HYBRID, 126, "", "geometry: {size_gib: 80}", "pass", "80.0 GiB"),
    ],
)
def test_memory(config, size, flags, more, status, words):
    found = checked(config, size, flags, more)["memory"]
    assert found.status == status and words in found.summary


@pytest.mark.parametrize("text", ["", "[]", "{", "[" * 100_000, "<html>"], ids=len)
def test_what_is_no_config_is_refused_and_stops_no_launch(text):
    with pytest.raises(Problem, match="not a JSON object"):
        read_config(text)
    assert {r.status for r in model.preflight(text, None, resolve(recipe("-tp 2")))} <= {
        "unknown",
        "info",
    }


@pytest.mark.parametrize("odd", [None, True, -1, 1.5, "8", [[]], {"a": []}, 10**30])
def test_odd_values_are_unknown(odd):
    keys = [
        *DENSE,
        *LATENT,
        "layer_types",
        "quantization_config",
        "text_config",
        "linear_attn_config",
    ]
    assert not geometry(dict.fromkeys(keys, odd)).model_dump(exclude_defaults=True)


def test_a_config_saved_on_windows_reads_the_same():
    assert read_config(json.dumps(DENSE).encode("utf-16")) == geometry(DENSE)


@pytest.mark.parametrize(
    ("count", "layout", "expected"),
    [
        (2, "pair", {}),
        (3, "ring", {"a pair plus one": "ab c"}),
        (4, "ring", {"two pairs": "ab cd"}),
        (6, "switch", {"four plus a pair": "abcd ef", "three pairs": "ab cd ef"}),
        (6, "ring", {"three pairs": "ab cd ef"}),
    ],
)
def test_splits_follow_the_cables(count, layout, expected):
    found = groups.splits(estate(count, layout).wiring)
    assert {
        groups.described(s): " ".join("".join(group.nodes) for group in s) for s in found
    } == expected


def test_pairs_of_a_ring_are_neighbours_whatever_their_names():
    wiring = standard_wiring("acebdf", "ring")
    (pairs,) = groups.splits(type(wiring)(tuple("abcdef"), wiring.cables))
    assert [group.nodes for group in pairs] == [("a", "c"), ("e", "b"), ("d", "f")]


def test_the_suggestion_avoids_nodes_in_use_and_bad_kernels():
    bad = {"kernel": "7.0.0-1019-nvidia", "cmdline": "ro"}
    fit = assess(
        recipe("-tp 2"), estate(4, "switch", a={"serving": ("x",)}, c=bad), geometry(DENSE, 132)
    )
    assert (fit.state, fit.nodes, fit.transport) == ("runs", ("b", "d"), "switch")


@pytest.mark.parametrize(
    ("flags", "more", "host", "state", "words"),
    [
        ("-tp 4", "", {}, "no", "fits on a and b with tensor_parallel=2"),
        ("", "", {}, "no", "fits on a and b with tensor_parallel=2"),
        ("-tp 4", "min_nodes: 4", {}, "no", "no fewer than 4"),
        ("-tp 4", "layouts: {good: [{tensor: 2}]}", {}, "caveat", "Launch with tensor_parallel=2"),
        ("-tp 2", "layouts: {bad: [{tensor: 2, reason: It hangs.}]}", {}, "no", "It hangs."),
        ("-tp 2", "transports: [mesh]", {}, "no", "ring of four"),
        ("-tp 2", "", {"serving": ("other",)}, "no", "other runs on a"),
        ("-tp 2", "", {"memory_gib": 64}, "no", "of the node's 64.0 GiB"),
        ("-tp 2", "", {"kernel": "7.0.0-1019-nvidia", "cmdline": "ro"}, "no", "kho=off"),
        ("-tp 2", "", {"kernel": "7.0.0-1019-nvidia"}, "caveat", "options are unknown"),
        ("-tp 2", "", {"kernel": "7.0.0-1019-nvidia", "cmdline": "ro kho=off"}, "runs", ""),
        ("-tp 2", "kernel: {min: '6.11'}", {"kernel": "6.8.0-1"}, "no", "older"),
        ("-tp 2", "kernel: {max: '6.17'}", {}, "runs", ""),
        ("-tp 2", "kernel: {max: '6.17'}", {"kernel": "6.18.1"}, "no", "newer"),
        (
            "-tp 2",
            "supply: [{what: an image, how: Build it.}]",
            {},
            "caveat",
            "an image. Build it.",
        ),
        ("-tp 2", "supply: [{what: a token, secret: HF_TOKEN}]", {}, "no", "secret HF_TOKEN"),
    ],
)
def test_why_not_and_what_would(flags, more, host, state, words):
    fit = assess(recipe(flags, more), estate(2, "pair", a=host), geometry(DENSE, 132))
    assert fit.state == state
    assert words in " ".join(f"{result.summary} {result.fix}" for result in fit.problems)


def test_unknown_is_a_caveat_and_never_a_figure():
    fit = assess(recipe("-tp 2"), estate(2, "pair"))
    assert [result.status for result in fit.problems] == ["unknown", "unknown"]
    assert (fit.state, fit.layouts, fit.memory.weights_gib, fit.memory.kv_tokens) == (
        "caveat",
        None,
        None,
        None,
    )
