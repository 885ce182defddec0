"""The vLLM engine, which spans several nodes with its own multiprocessing backend."""

import json
import re
from contextlib import suppress
from typing import ClassVar

from cluster.serving.engines.base import (
    COMPILE_CACHES,
    OFFLINE,
    Engine,
    Form,
    Part,
    Seat,
    Weights,
    adapters,
    block,
    model_after,
    on_hub,
    size_of,
    spelled,
)
from cluster.serving.shell import Command

BACKEND = "--distributed-executor-backend"
PLACEMENT = (
    "--nnodes",
    "-n",
    "--node-rank",
    "-r",
    "--master-addr",
    "--master-port",
    "--headless",
    "--data-parallel-rank",
    "-dpn",
    "--data-parallel-start-rank",
    "-dpr",
    "--data-parallel-size-local",
    "-dpl",
    "--data-parallel-address",
    "-dpa",
    "--data-parallel-rpc-port",
    "-dpp",
    "--data-parallel-backend",
    "-dpb",
)


class Vllm(Engine):
    launches = True
    default_image = "vllm/vllm-openai:latest"
    flags = {
        "tensor_parallel": ("--tensor-parallel-size", "-tp"),
        "pipeline_parallel": ("--pipeline-parallel-size", "-pp"),
        "data_parallel": ("--data-parallel-size", "-dp"),
        "gpu_memory_utilization": ("--gpu-memory-utilization", "--device-memory-utilization"),
        "quantization": ("--quantization", "-q"),
        "speculative_config": ("--speculative-config", "-sc"),
        "compilation_config": ("--compilation-config", "-cc"),
        **spelled(
            "host",
            "port",
            "served_model_name",
            "revision",
            "api_key",
            "hf_token",
            "runner",
            "dtype",
            "seed",
            "max_model_len",
            "max_num_seqs",
            "max_num_batched_tokens",
            "block_size",
            "kv_cache_dtype",
            "kv_cache_memory_bytes",
            "load_format",
            "attention_backend",
            "chat_template",
            "tokenizer",
            "tokenizer_mode",
            "tool_call_parser",
            "reasoning_parser",
        ),
    }
    switches = {
        "enable_expert_parallel": ("--enable-expert-parallel", "-ep"),
        **spelled(
            "enforce_eager",
            "trust_remote_code",
            "enable_auto_tool_choice",
            "enable_prefix_caching",
            "enable_chunked_prefill",
        ),
    }
    listing = ("served_model_name", "api_key")
    secret_flags = {"api_key": "VLLM_API_KEY", "hf_token": "HF_TOKEN"}
    meeting_ports: ClassVar[tuple[int, ...]] = (25000, 13345)
    placement = PLACEMENT
    env = COMPILE_CACHES | {
        "VLLM_CACHE_ROOT": "/cache/compiled/vllm",
        "VLLM_ENGINE_READY_TIMEOUT_S": "3600",
    }
    offline_env = OFFLINE

    def generate(self, model: str) -> Command:
        return Command(()).plus("vllm", "serve", model)

    def switched_off(self, flag: str) -> tuple[str, ...]:
        on_by_default = flag in ("--enable-prefix-caching", "--enable-chunked-prefill")
        return (f"--no-{flag[2:]}",) if on_by_default else ()

    def tidy(self, command: Command) -> tuple[Command, list[str]]:
        command, notes = super().tidy(command)
        if command.get(BACKEND) == "ray":
            command = command.without(BACKEND)
            notes.append(RAY_NOTE)
        one_key = command.first_only("--api-key")
        if one_key != command:
            command = one_key
            notes.append(
                "Only the first API key is used: vLLM takes no more than one from its environment."
            )
        return command, notes

    def refusal(self, command: Command, nodes: int) -> tuple[str, str] | None:
        if re.search(r"\bray\s+start\b", command.before):
            summary = "The command starts Ray itself, which would run code for anyone who connects."
            fix = (
                "Remove `ray start`."
                " With `runtime: vllm-ray`, Patchbay starts it behind a firewall."
            )
            return summary, fix
        return None

    def part(self, command: Command, seat: Seat) -> Part:
        if seat.nodes == 1:
            return Part(command)
        command = command.without(BACKEND).plus(
            BACKEND, "mp", "--nnodes", seat.nodes, "--node-rank", seat.rank
        )
        command = command.plus(
            "--master-addr", seat.head_address, "--master-port", seat.meeting_ports[0]
        )
        ports = seat.meeting_ports[:1]
        if size_of(command, *self.flags["data_parallel"]) > 1:
            # vLLM derives the data-parallel rank from the node's.
            # Naming it would make each replica its own server.
            command = command.plus("--data-parallel-address", seat.head_address)
            command = command.plus("--data-parallel-rpc-port", seat.meeting_ports[1])
            ports = seat.meeting_ports
        if seat.rank:
            return Part(command.without("--api-server-count", "-asc").plus("--headless"))
        return Part(command, private=tuple(map(block, ports)))

    def weights(self, command: Command, model: str) -> list[Weights]:
        main = model_after(command.words, "serve") or command.get("--model") or model
        draft = command.get("--speculative-config.model", "-sc.model")
        pinned = command.get("--speculative-config.revision", "-sc.revision")
        with suppress(ValueError, AttributeError, RecursionError):
            config = json.loads(command.get(*self.flags["speculative_config"]) or "")
            draft = config.get("model")
            pinned = config.get("revision")
        name, _, quantisation = main.partition(":")
        revision = command.get("--revision") or ""
        tokenizer_revision = command.get("--tokenizer-revision")
        wanted = [Weights(name, revision, quantisation, _form(command))]
        pinned = pinned if isinstance(pinned, str) else ""
        differs = draft != main or pinned not in ("", revision)
        if isinstance(draft, str) and "/" in draft and differs:
            wanted.append(Weights(draft, pinned))
        wanted += on_hub(command.get("--tokenizer"), tokenizer_revision, form="tokenizer")
        wanted += on_hub(command.get("--hf-config-path"), revision, "config.json", "file")
        return wanted + adapters(command, "--lora-modules", "path")

    def generates_text(self, command: Command) -> bool:
        return (
            command.get("--runner") != "pooling"
            and command.get("--task", "--convert") not in POOLING
        )


def _form(command: Command) -> Form:
    load_format = command.get("--load-format") or "auto"
    if "mistral" in (load_format, command.get("--config-format")):
        return "mistral"
    return "any" if load_format == "auto" and command.get("--config-format") != "hf" else "hf"


POOLING = ("embed", "embedding", "classify", "score", "reward")
RAY_NOTE = (
    "The command names Ray, which many images lack;"
    " vLLM's own backend is used unless `runtime` is vllm-ray."
)
# The last is SparkRing's wrapper.
PROGRAM = r"vllm serve|vllm\.entrypoints\.[\w.]+|toolchain\.py serve"
ENGINE = Vllm("vllm", "vLLM", PROGRAM, ("vllm-distributed", "eugr-vllm", "eugr"))
