"""Reads a model's geometry (its layers, heads and experts) from its config.json."""

import json
from dataclasses import replace
from typing import Any

from cluster.recipes.fields import Geometry
from cluster.recipes.values import part_of
from cluster.results import Problem, Result
from cluster.text import decode

MAX_BYTES = 32 * 2**20  # a quantised model's may list every layer of every expert
GIB = 2**30
NESTED = ("text_config", "llm_config", "language_config", "thinker_config")
# Each of ours, and the names that model families give it.
NAMES = {
    "layers": ("num_hidden_layers", "n_layer", "num_layers"),
    "heads": ("num_attention_heads", "n_head"),
    "kv_heads": ("num_key_value_heads", "num_kv_heads", "multi_query_group_num"),
    "head_dim": ("head_dim", "kv_channels"),
    "hidden_size": ("hidden_size", "n_embd"),
    "experts": ("n_routed_experts", "num_experts", "num_local_experts"),
    "active_experts": ("num_experts_per_tok", "experts_per_token", "top_k_experts"),
    "expert_width": ("moe_intermediate_size",),
    "linear_key_heads": ("linear_num_key_heads", "linear_num_heads"),
    "linear_value_heads": ("linear_num_value_heads", "linear_num_heads", "mamba_num_heads"),
    "max_context": ("max_position_embeddings", "n_positions"),
}
GROWING = {"full_attention", "attention", "deepseek_sparse_attention", "indexed_attention"}
BOUNDED = {
    "linear_attention",
    "sliding_attention",
    "chunked_attention",
    "mamba",
    "conv",
    "moe",
    "mlp",
}
# With one of these, the layers' caches differ in ways that no formula here covers.
IRREGULAR = (
    "compress_ratios",
    "compress_rates",
    "num_kv_shared_layers",
    "global_head_dim",
    "block_configs",
)
LOOKUP_TABLES = ("engram_layer_ids", "ple_layer_ids")
HYBRID_WORDS = ("linear_", "mamba", "ssm_", "attn_layer", "attn_type")

Config = dict[str, Any]


def read_config(text: str | bytes, size_bytes: int | None = None) -> Geometry:
    """Return the geometry. What the file does not say, or says oddly, stays None."""
    outer = _parse(text)
    config = outer
    for _ in NESTED:
        config = next(filter(None, (part_of(config, key) for key in NESTED)), config)
    fields: dict[str, Any] = {name: _count(config, *keys) for name, keys in NAMES.items()}
    heads, hidden = fields["heads"], fields["hidden_size"]
    rank = _count(config, "kv_lora_rank")
    if rank:
        fields |= {
            "latent_dim": rank + (_count(config, "qk_rope_head_dim") or 0),
            "kv_heads": None,
            "head_dim": None,
        }
    elif heads:
        fields["kv_heads"] = 1 if config.get("multi_query") is True else fields["kv_heads"] or heads
        fields["head_dim"] = fields["head_dim"] or (
            hidden // heads if hidden and hidden % heads == 0 else None
        )
    linear = _count(part_of(config, "linear_attn_config"), "num_heads")
    if linear:
        fields |= {"linear_key_heads": linear, "linear_value_heads": linear}
    if fields["experts"]:
        fields["expert_width"] = fields["expert_width"] or _count(config, "intermediate_size")
    else:
        fields["dense_width"] = _count(config, "intermediate_size")
    quantised = part_of(outer, "quantization_config") or part_of(config, "quantization_config")
    has_fp8_cache = (
        quantised.get("kv_cache_scheme") or quantised.get("kv_cache_quant_algo") == "FP8"
    )
    return Geometry(
        **fields,
        size_gib=size_bytes / GIB if size_bytes else None,
        attention_layers=_attention_layers(config, fields["layers"]) or None,
        quantization=_quantization(quantised),
        lookup_tables=any(config.get(key) for key in LOOKUP_TABLES),
        kv_dtype="fp8" if has_fp8_cache else "",
    )


def known_geometry(
    text: str | bytes | None, size_bytes: int | None
) -> tuple[Geometry, list[Result]]:
    """Return as much of the geometry as can be read, with a finding if config.json cannot."""
    size_only = Geometry(size_gib=size_bytes / GIB if size_bytes else None)
    try:
        return read_config(text, size_bytes) if text else size_only, []
    except Problem as problem:
        return size_only, [replace(problem.result, status="unknown")]


def combined(read: Geometry | None, written: Geometry) -> Geometry:
    """Merge config.json's geometry with the recipe's.

    config.json knows the shape best. The recipe knows if part of the weights stays on disk.
    """
    if read is None:
        return written
    known = read.model_dump(exclude_defaults=True)
    return written.model_copy(
        update=known | ({"size_gib": written.size_gib} if written.size_gib else {})
    )


def _parse(text: str | bytes) -> Config:
    fix = "Download the model again."
    if len(text) > MAX_BYTES:
        raise Problem(
            "fit.config", f"The model's config.json is larger than {MAX_BYTES >> 20} MB.", fix
        )
    try:
        config = json.loads(
            (decode(text) if isinstance(text, bytes) else text).removeprefix("\ufeff")
        )
    except (ValueError, RecursionError):
        config = None
    if not isinstance(config, dict):
        raise Problem("fit.config", "The model's config.json is not a JSON object.", fix)
    return config


def _count(config: Config, *keys: str) -> int | None:
    """Return the first of these values that is a plausible whole number."""
    values = map(config.get, keys)
    return next((value for value in values if type(value) is int and 0 < value <= 10**9), None)


def _attention_layers(config: Config, layers: int | None) -> int | None:
    if not layers or any(config.get(key) for key in IRREGULAR):
        return None
    kinds = config.get("layer_types") or config.get("layers_block_type")
    if isinstance(kinds, list):
        known = {*map(str, kinds)} <= GROWING | BOUNDED
        return sum(kind in GROWING for kind in kinds) if known else None
    full = part_of(config, "linear_attn_config").get("full_attn_layers")
    if isinstance(full, list):
        return len(full)
    pattern = config.get("hybrid_override_pattern")
    if isinstance(pattern, str):
        return pattern.count("*")
    interval = _count(config, "full_attention_interval", "sliding_window_pattern")
    if interval:
        return layers // interval
    windowed = config.get("sliding_window") and config.get("use_sliding_window") is not False
    hybrid = any(word in key for key in config for word in HYBRID_WORDS)
    return None if windowed or hybrid or config.get("attention_chunk_size") else layers


def _quantization(quantised: Config) -> str:
    groups = [
        group for group in part_of(quantised, "config_groups").values() if isinstance(group, dict)
    ]
    formats = [part.get(key) for part in (quantised, *groups) for key in ("quant_algo", "format")]
    if any("nvfp4" in str(name).lower() for name in formats):
        return "nvfp4"
    if quantised.get("quant_method") == "fp8" and quantised.get("weight_block_size") == [128, 128]:
        return "fp8-block"
    method = quantised.get("quant_method")
    return (
        method[:40] if isinstance(method, str) and method.isascii() and method.isprintable() else ""
    )
