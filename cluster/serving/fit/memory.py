"""Estimates a model's memory on each node: its share of the weights, and its KV cache."""

import math
import re
from dataclasses import dataclass

from cluster.recipes.fields import Geometry
from cluster.recipes.values import fraction
from cluster.results import Result
from cluster.serving.fit.config import GIB
from cluster.serving.fit.layouts import SHARDING, Layout, expert_ranks
from cluster.serving.service.service import Service

CHECK = "fit.memory"
GB10_GIB = 121.6  # what Linux sees of its 128 GB
VLLM_SHARE = 0.92  # its default --gpu-memory-utilization
# The bytes of one cached value, by the part of its type's name before any `_`.
KV_BYTES = {"fp8": 1, "bf16": 2, "bfloat16": 2, "float16": 2, "auto": 2}
# The suffixes of a size, as vLLM reads them.
UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "K": 2**10, "M": 2**20, "G": 2**30}
SIZE_FIX = (
    "If the model takes less memory than that,"
    " launch with size_gib=N, its GiB on all nodes together."
)
ON_DISK = re.compile(r"(ple|engram|ngram)[\w-]*[_-](mmap|disk|nvme|ssd)", re.IGNORECASE)
UNKNOWN_FIX = "Preview a launch, which reads the model's files, or add `geometry` to the recipe."


@dataclass(frozen=True)
class Memory:
    """The memory of one rank. None is unknown.

    The KV figures are upper bounds: activations and graphs are not counted.
    """

    node_gib: float
    weights_gib: float | None
    kv_gib: float | None
    kv_tokens: int | None
    limit_gib: float  # what weights and a fixed pool may take
    pool_gib: float  # fixed by the recipe, else 0
    # What the engine takes or wants free at its start, whatever the weights; 0 if it names none.
    claim_gib: float
    doubt: str  # why the weights may take less than their files

    def to_json(self) -> dict[str, float | None]:
        names = ("node_gib", "weights_gib", "kv_gib", "kv_tokens")
        figures = {name: getattr(self, name) for name in names}
        return {name: figure and round(figure, 1) for name, figure in figures.items()}


def estimate(model: Geometry, service: Service, node_gib: float) -> Memory:
    layout = Layout.of(service)
    engine = service.engine.name
    weights = _weights(model, layout, service)
    pool = (_amount(service.command.get("--kv-cache-memory-bytes", "--kv-cache-memory")) or 0) / GIB
    # vLLM wants its share free even where a fixed pool takes its place.
    claim = node_gib * (_share(service) or 0)
    limit = claim if claim and not pool else node_gib - service.recipe.floor_gib
    kv = pool or (max(0, limit - weights) if claim and weights is not None else None)
    cost = _token_bytes(model, layout, service) if engine in SHARDING else None
    tokens = int(kv * GIB / cost) if kv is not None and cost else None
    return Memory(node_gib, weights, kv, tokens, limit, pool, claim, _doubt(model, service))


def finding(model: Geometry, service: Service, memory: Memory) -> Result:
    if memory.weights_gib is None:
        return Result(CHECK, "unknown", (), "The size of the weights is unknown.", UNKNOWN_FIX)
    held = f"Each node holds about {memory.weights_gib:.1f} GiB of weights"
    if memory.weights_gib + memory.pool_gib >= memory.limit_gib:
        pool = f" and a KV cache of {memory.pool_gib:.1f} GiB" if memory.pool_gib else ""
        limit = f"{memory.limit_gib:.1f} of the node's {memory.node_gib:.1f} GiB"
        summary = f"{held}{pool}, but may use {limit}. {memory.doubt}".strip()
        if memory.weights_gib < memory.node_gib * VLLM_SHARE and (pool or _share(service)):
            fix = "Lower kv_cache_memory_bytes" if pool else "Raise the engine's share of memory"
            fix += ", or use more nodes."
        else:
            fix = "Use more nodes or smaller weights."
        return Result(CHECK, "warn" if memory.doubt else "fail", (), summary, f"{fix} {SIZE_FIX}")
    if memory.kv_tokens is None:
        return Result(CHECK, "pass", (), f"{held}. How many tokens fit beside them is unknown.")
    cache = f"{memory.kv_gib:.1f} GiB of KV cache (the memory of requests under way)"
    summary = f"{held}, and at most {cache}, or {memory.kv_tokens:,} tokens."
    asked = service.command.get("--max-model-len", "--context-length")
    context = model.max_context if asked is None else _amount(asked)
    if context and context > memory.kv_tokens:
        summary += f" One request of {context:,.0f} does not fit."
        fix = "Lower max_model_len, or give the cache more memory."
        return Result(CHECK, "warn", (), summary, fix)
    return Result(CHECK, "pass", (), summary)


def _weights(model: Geometry, layout: Layout, service: Service) -> float | None:
    if not model.size_gib:
        return None
    drafters = sum(extra.size_gib or 0 for extra in service.recipe.extra_weights)
    across = expert_ranks(layout, service.engine.name) if model.experts else layout.tensor
    return (model.size_gib + drafters) / (across * layout.pipeline)


def _doubt(model: Geometry, service: Service) -> str:
    if service.command.get("--quantization", "-q") and not model.quantization:
        return "It may fit all the same, since the engine quantises it as it loads."
    if service.recipe.geometry.size_gib:  # the recipe has said what it holds
        return ""
    settings = " ".join([service.command.text, *service.env, *service.steps])
    if model.lookup_tables or ON_DISK.search(settings):
        return "It may fit all the same, if its lookup tables stay on disk."
    return ""


def _share(service: Service) -> float | None:
    """Return the engine's share of memory, or None if a script, config file or mod may set it."""
    given = service.command.get(*service.engine.flags.get("gpu_memory_utilization", ()))
    if given is not None:
        return fraction(given)
    unseen = (
        not service.is_engine
        or service.command.get("--config", "--gpu-memory-utilization-gb") is not None
    )
    return VLLM_SHARE if service.engine.name == "vllm" and not unseen else None


def _token_bytes(model: Geometry, layout: Layout, service: Service) -> float | None:
    """Return the bytes of KV cache that one token takes on one rank.

    A latent is whole on every tensor rank. A KV head is copied where there are more ranks than
    heads.
    """
    context_ranks = _amount(service.command.get("--decode-context-parallel-size", "-dcp")) or 1
    head_ranks = 1 if model.latent_dim else min(layout.tensor, model.kv_heads or layout.tensor)
    if model.kv_bytes_per_token:
        return model.kv_bytes_per_token / (layout.pipeline * head_ranks * context_ranks)
    dtype = service.command.get("--kv-cache-dtype") or "auto"
    size = KV_BYTES.get(((dtype == "auto" and model.kv_dtype) or dtype).partition("_")[0])
    width = model.latent_dim or 2 * (model.kv_heads or 0) * (model.head_dim or 0)
    if not (size and width and model.attention_layers):
        return None
    layers = math.ceil(model.attention_layers / layout.pipeline)
    return layers * width * size / (head_ranks * context_ranks)


def _amount(text: str | None) -> float | None:
    match = re.fullmatch(r"([0-9]{0,15}\.?[0-9]{1,15})([kmgKMG]?)", text or "")
    return float(match[1]) * UNITS[match[2]] if match else None
