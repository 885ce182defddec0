"""What a rank holds: its share of the weights, and the KV cache that the rest pays for."""

import math
import re
from dataclasses import dataclass

from cluster.recipes.fields import Geometry
from cluster.recipes.values import fraction
from cluster.results import Result
from cluster.serving.fit.config import GIB
from cluster.serving.fit.layouts import SHARDING, Layout, expert_ranks
from cluster.serving.service.service import Service

GB10_GIB = 121.6  # what Linux sees of its 128 GB
VLLM_SHARE = 0.92  # its default --gpu-memory-utilization
KV_BYTES = {
    "fp8": 1,
    "bf16": 2,
    "bfloat16": 2,
    "float16": 2,
    "auto": 2,
}  # by what comes before any `_`
UNITS = {
    "": 1,
    "k": 10**3,
    "m": 10**6,
    "g": 10**9,
    "K": 2**10,
    "M": 2**20,
    "G": 2**30,
}  # as vLLM reads them
SIZE_FIX = (
    "If the model takes less memory than that, launch with size_gib=N, its GiB on all ranks"
    " together."
)
ON_DISK = re.compile(r"(ple|engram|ngram)[\w-]*[_-](mmap|disk|nvme|ssd)", re.IGNORECASE)
UNKNOWN_FIX = "Preview a launch, which reads the model's files, or add `geometry` to the recipe."


@dataclass(frozen=True)
class Memory:
    """Of one rank. None is unknown. The KV figures are upper bounds: activations and graphs are not counted."""

    node_gib: float
    weights_gib: float | None
    kv_gib: float | None
    kv_tokens: int | None
    limit_gib: float  # what weights and a fixed pool may take
    pool_gib: float  # fixed by the recipe, else 0
    claim_gib: float  # what the engine takes or wants free at its start, whatever the weights; 0 if it names none
    doubt: str  # why the weights may take less than their files


def estimate(model: Geometry, service: Service, node_gib: float) -> Memory:
    layout, engine = Layout.of(service), service.engine.name
    weights = _weights(model, layout, service)
    pool = (_amount(service.command.get("--kv-cache-memory-bytes", "--kv-cache-memory")) or 0) / GIB
    claim = node_gib * (
        _share(service) or 0
    )  # vLLM wants it free even where a fixed pool takes its place
    share = None if pool else _share(service)
    limit = claim if share else node_gib - service.recipe.floor_gib
    kv = pool or (max(0, limit - weights) if share and weights is not None else None)
    cost = _token_bytes(model, layout, service) if engine in SHARDING else None
    tokens = int(kv * GIB / cost) if kv is not None and cost else None
    return Memory(node_gib, weights, kv, tokens, limit, pool, claim, _doubt(model, service))


def findings(model: Geometry, service: Service, memory: Memory) -> list[Result]:
    if memory.weights_gib is None:
        return [
            Result("fit.memory", "unknown", (), "The size of the weights is unknown.", UNKNOWN_FIX)
        ]
    held = f"A rank holds about {memory.weights_gib:.1f} GiB of weights"
    if memory.weights_gib + memory.pool_gib >= memory.limit_gib:
        pool = f" and a KV pool of {memory.pool_gib:.1f} GiB" if memory.pool_gib else ""
        summary = (
            f"{held}{pool}, but may use {memory.limit_gib:.1f} of the node's {memory.node_gib:.1f}"
            " GiB."
        )
        if memory.weights_gib < memory.node_gib * VLLM_SHARE and (pool or _share(service)):
            fix = "Lower kv_cache_memory_bytes" if pool else "Raise the engine's share of memory"
            fix += ", or use more nodes."
        else:
            fix = "Use more nodes or smaller weights."
        summary = f"{summary} {memory.doubt}".strip()
        return [
            Result(
                "fit.memory", "warn" if memory.doubt else "fail", (), summary, f"{fix} {SIZE_FIX}"
            )
        ]
    if memory.kv_tokens is None:
        return [Result("fit.memory", "pass", (), f"{held}. Its KV capacity is unknown.")]
    summary = (
        f"{held}, and at most {memory.kv_gib:.1f} GiB of KV cache, or {memory.kv_tokens:,} tokens."
    )
    asked = service.command.get("--max-model-len", "--context-length")
    context = model.max_context if asked is None else _amount(asked)
    if context and context > memory.kv_tokens:
        fix = "Lower max_model_len, or give the cache more memory."
        return [
            Result(
                "fit.memory",
                "warn",
                (),
                f"{summary} One request of {context:,.0f} does not fit.",
                fix,
            )
        ]
    return [Result("fit.memory", "pass", (), summary)]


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
    if model.lookup_tables or ON_DISK.search(
        " ".join([service.command.text, *service.env, *service.steps])
    ):
        return "It may fit all the same, if its lookup tables stay on disk."
    return ""


def _share(service: Service) -> float | None:
    """Returns None where a script, a config file or a mod of eugr's may set it unseen."""
    given = service.command.get(*service.engine.flags.get("gpu_memory_utilization", ()))
    if given is not None:
        return fraction(given)
    unseen = (
        not service.is_engine
        or service.command.get("--config", "--gpu-memory-utilization-gb") is not None
    )
    return VLLM_SHARE if service.engine.name == "vllm" and not unseen else None


def _token_bytes(model: Geometry, layout: Layout, service: Service) -> float | None:
    """A latent is whole on every tensor rank, and a KV head is copied where there are more ranks than heads."""
    context_ranks = _amount(service.command.get("--decode-context-parallel-size", "-dcp")) or 1
    head_ranks = 1 if model.latent_dim else min(layout.tensor, model.kv_heads or layout.tensor)
    if model.kv_bytes_per_token:
        return model.kv_bytes_per_token / (layout.pipeline * head_ranks * context_ranks)
    dtype = service.command.get("--kv-cache-dtype") or "auto"
    size = KV_BYTES.get(((dtype == "auto" and model.kv_dtype) or dtype).partition("_")[0])
    width = model.latent_dim or 2 * (model.kv_heads or 0) * (model.head_dim or 0)
    if not (size and width and model.attention_layers):
        return None
    return (
        math.ceil(model.attention_layers / layout.pipeline)
        * width
        * size
        / (head_ranks * context_ranks)
    )


def _amount(text: str | None) -> float | None:
    found = re.fullmatch(r"([0-9]{0,15}\.?[0-9]{1,15})([kmgKMG]?)", text or "")
    return float(found[1]) * UNITS[found[2]] if found else None
