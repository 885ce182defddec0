"""The SGLang engine.

Its ranks start together: with data-parallel attention the first waits for the others before it
listens.
"""

import json
import re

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
    on_hub,
    refuse_data_parallel,
    spelled,
)
from cluster.serving.shell import Command

KEY_VARIABLE = "PATCHBAY_API_KEY"
KEY_FILE = "/etc/patchbay/sglang.yaml"  # SGLang reads no key from its environment
# SGLang loads these in Mistral's form, and any other model in Hugging Face's where a repository has
# both.
_MISTRAL_FORM = re.compile("mistral-large-3|mistral-small-4|leanstral", re.IGNORECASE)


class Sglang(Engine):
    launches = True
    default_image = "lmsysorg/sglang:latest-cu130"
    default_port = 30000
    flags = {
        "tensor_parallel": ("--tp-size", "--tensor-parallel-size", "--tp"),
        "pipeline_parallel": ("--pp-size", "--pipeline-parallel-size", "--pp"),
        "ep_size": ("--ep-size", "--expert-parallel-size", "--ep"),
        **dict.fromkeys(("context_length", "max_model_len"), ("--context-length",)),
        **dict.fromkeys(
            ("mem_fraction_static", "gpu_memory_utilization"), ("--mem-fraction-static",)
        ),
        **dict.fromkeys(("max_running_requests", "max_num_seqs"), ("--max-running-requests",)),
        **dict.fromkeys(
            ("chunked_prefill_size", "max_num_batched_tokens"), ("--chunked-prefill-size",)
        ),
        **spelled(
            "host",
            "port",
            "served_model_name",
            "revision",
            "api_key",
            "dtype",
            "quantization",
            "load_format",
            "kv_cache_dtype",
            "attention_backend",
            "chat_template",
            "tool_call_parser",
            "reasoning_parser",
        ),
    }
    switches = spelled("trust_remote_code", "enable_metrics", "is_embedding")
    secret_flags = {"api_key": KEY_VARIABLE}
    meeting_ports = (25000,)
    port_span = 32  # it derives others from the first
    placement = ("--dist-init-addr", "--nccl-init-addr", "--nnodes", "--node-rank")
    # The nodes' free memory differs by their page cache, which SGLang would take for a fault.
    env = COMPILE_CACHES | {"SGLANG_ENABLE_TP_MEMORY_INBALANCE_CHECK": "0"}
    offline_env = OFFLINE

    def generate(self, model: str) -> Command:
        return Command(()).plus("python3", "-m", "sglang.launch_server", "--model-path", model)

    def tidy(self, command: Command) -> tuple[Command, list[str]]:
        return super().tidy(command.without("--enable-metrics").plus("--enable-metrics"))

    def refusal(self, command: Command, nodes: int) -> tuple[str, str] | None:
        return refuse_data_parallel(self, command, nodes)

    def takes_key(self, command: Command) -> bool:
        is_called = self.program.search(" ".join(command.values))
        return bool(is_called) and command.get("--config") is None

    def part(self, command: Command, seat: Seat) -> Part:
        files = {}
        if seat.api_key and seat.rank == 0:
            command = command.plus("--config", KEY_FILE)
            files = {KEY_FILE: json.dumps({"api-key": seat.api_key})}
        if seat.nodes == 1:
            return Part(command, files=files)
        port = seat.meeting_ports[0]
        command = command.plus("--dist-init-addr", f"{seat.head_address}:{port}")
        command = command.plus("--nnodes", seat.nodes, "--node-rank", seat.rank)
        env = {"SGLANG_HOST_IP": seat.address}
        # Each runs a health server, which would otherwise take the model's port on its node.
        if seat.rank:
            command = command.without("--port").plus("--port", port + self.port_span - 1)
        return Part(command, env, files, private=(block(port, self.port_span),))

    def weights(self, command: Command, model: str) -> list[Weights]:
        main = command.get("--model-path", "--model") or model
        draft = command.get("--speculative-draft-model-path", "--speculative-draft-model")
        revision = command.get("--revision") or ""
        draft_revision = command.get("--speculative-draft-model-revision")
        form: Form = "any" if _MISTRAL_FORM.search(main) else "hf"
        if command.get("--load-format") == "mistral":
            form = "mistral"
        wanted = [Weights(main, revision, form=form)]
        if draft and (draft != main or draft_revision not in (None, revision)):
            wanted.append(Weights(draft, draft_revision or ""))
        wanted += on_hub(command.get("--tokenizer-path"), revision, form="tokenizer")
        return wanted + adapters(command, "--lora-paths", "lora_path")

    def generates_text(self, command: Command) -> bool:
        return command.get("--is-embedding") is None


ENGINE = Sglang("sglang", "SGLang", r"sglang serve|sglang\.launch_server")
