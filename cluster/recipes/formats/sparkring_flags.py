"""Builds the engine's command from SparkRing's `serving` fields."""

import json
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

PROGRAMS = {
    "vllm": "vllm serve {model}",
    "sglang": "python3 -m sglang.launch_server --model-path {model}",
}
_SHARED = (
    "served_model_name",
    "dtype",
    "quantization",
    "kv_cache_dtype",
    "load_format",
    "attention_backend",
)
# Fields named as their flags are.
PLAIN = {
    "vllm": (
        *_SHARED,
        "tensor_parallel_size",
        "pipeline_parallel_size",
        "data_parallel_size",
        "decode_context_parallel_size",
        "max_model_len",
        "max_num_seqs",
        "max_num_batched_tokens",
        "gpu_memory_utilization",
        "block_size",
        "tokenizer_mode",
        "tool_call_parser",
        "reasoning_parser",
        "max_cudagraph_capture_size",
        "mamba_cache_mode",
        "cp_kv_cache_interleave_size",
        "dcp_kv_cache_interleave_size",
        "kv_cache_memory_bytes",
        "moe_backend",
        "linear_backend",
        "kda_prefill_backend",
        "prefill_schedule_interval",
        "limit_mm_per_prompt",
        "async_scheduling",
        "enable_chunked_prefill",
        "enable_prefix_caching",
        "enable_expert_parallel",
        "enforce_eager",
        "trust_remote_code",
        "scheduler_reserve_full_isl",
    ),
    "sglang": (
        *_SHARED,
        "context_length",
        "chunked_prefill_size",
        "max_running_requests",
        "max_total_tokens",
        "mem_fraction_static",
        "tool_call_parser",
        "reasoning_parser",
        "trust_remote_code",
    ),
}
RENAMED = {
    "vllm": {
        "kv_cache_memory_bytes_per_rank": "kv_cache_memory_bytes",
        "kv_cache_bytes_per_rank": "kv_cache_memory_bytes",
        "max_cudagraph_capture_size_requested": "max_cudagraph_capture_size",
        "requested_attention_block_size": "block_size",
        "native_prefix_caching": "enable_prefix_caching",
        "chunked_prefill": "enable_chunked_prefill",
        "auto_tool_choice": "enable_auto_tool_choice",
        "dcp_backend": "dcp_comm_backend",
        "speculation": "speculative_config",
        "compilation": "compilation_config",
        "multimodal_processor_kwargs": "mm_processor_kwargs",
        "multimodal_encoder_attention_backend": "mm_encoder_attn_backend",
    },
    "sglang": {
        "tensor_parallel_size": "tp_size",
        "pipeline_parallel_size": "pp_size",
        "expert_parallel_size": "ep_size",
    },
}
DEFAULT_NAMES = {
    **{f"{kind}_parallel_size": f"{kind}_parallel" for kind in ("tensor", "pipeline", "data")},
    "tp_size": "tensor_parallel",
    "pp_size": "pipeline_parallel",
}
# What Patchbay sets by itself, and what only describes.
_NO_FLAG_NEEDED = re.compile(
    r"node_count|distributed_executor_backend|preferred|sircl|(.*_)?(note|status|observed)"
)


@dataclass
class Line:
    """A command under construction, with the defaults of its placeholders."""

    parts: list[str]
    defaults: dict[str, Any] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " \\\n  ".join(self.parts)


def from_fields(engine: str, program: str, serving: dict[str, Any]) -> Line:
    line = Line([program])
    if engine == "vllm" and serving.get("tool_call_parser"):
        serving = {"auto_tool_choice": True} | serving
    names = {name: name for name in PLAIN[engine]} | RENAMED[engine]
    for name, given in {names[key]: serving[key] for key in names if key in serving}.items():
        value = int(given) if isinstance(given, float) and given.is_integer() else given
        flag = name.replace("_", "-")
        default = DEFAULT_NAMES.get(name, name)
        if isinstance(value, bool):
            if value:
                line.parts.append(f"--{flag}")
            elif engine == "vllm":
                line.parts.append(f"--no-{flag}")
        elif value is not None:
            is_nested = isinstance(value, dict | list)
            line.defaults[default] = json.dumps(value, default=str) if is_nested else value
            quote = "" if isinstance(value, int | float) else "'"
            line.parts.append(f"--{flag} {quote}{{{default}}}{quote}")
    line.left_out = [
        key
        for key, value in serving.items()
        if key not in names and value and not _NO_FLAG_NEEDED.fullmatch(key)
    ]
    return line


def from_arguments(program: str, arguments: list[Any]) -> Line:
    line = Line([program])
    for word in map(str, arguments):
        if word.startswith("--"):
            line.parts.append(shlex.quote(word))
        else:
            line.parts[-1] += f" {shlex.quote(word)}"
    return line
