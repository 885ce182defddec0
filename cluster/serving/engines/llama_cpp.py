"""The llama.cpp engine, whose server reaches other nodes through their RPC servers."""

import re

from cluster.serving.engines.base import Engine, Part, Seat, Weights, block, spelled
from cluster.serving.shell import Command

REPOSITORY = ("-hf", "-hfr", "--hf-repo")
WORKERS = "rpc-server|ggml-rpc-server"  # newer builds have the longer name
_WORKER = 'exec "$(command -v rpc-server || echo ggml-rpc-server)" "$@"'


class LlamaCpp(Engine):
    launches = True
    default_image = "ghcr.io/spark-arena/dgx-llama-cpp:latest"
    _context = ("--ctx-size", "-c")
    _slots = ("--parallel", "-np")
    _alias = ("--alias", "-a")
    flags = {
        **dict.fromkeys(("ctx_size", "max_model_len"), _context),
        **dict.fromkeys(("parallel", "max_num_seqs"), _slots),
        **dict.fromkeys(("alias", "served_model_name"), _alias),
        "n_gpu_layers": ("--n-gpu-layers", "--gpu-layers", "-ngl"),
        "threads": ("--threads", "-t"),
        "batch_size": ("--batch-size", "-b"),
        "ubatch_size": ("--ubatch-size", "-ub"),
        "cache_type_k": ("--cache-type-k", "-ctk"),
        "cache_type_v": ("--cache-type-v", "-ctv"),
        "flash_attn": ("--flash-attn", "-fa"),
        "hf_token": ("--hf-token", "-hft"),
        **spelled(
            "host",
            "port",
            "api_key",
            "split_mode",
            "tensor_split",
            "chat_template",
            "reasoning_format",
            "pooling",
        ),
    }
    switches = {
        "embeddings": ("--embeddings", "--embedding"),
        "reranking": ("--reranking", "--rerank"),
        **spelled("jinja", "metrics", "no_mmap", "no_webui", "offline"),
    }
    secret_flags = {"api_key": "LLAMA_API_KEY", "hf_token": "HF_TOKEN"}
    meeting_ports = (50052,)
    talks = "rpc"
    env = {"LLAMA_ARG_ENDPOINT_METRICS": "1"}
    # Build 9222 reads LLAMA_OFFLINE, and later builds LLAMA_ARG_OFFLINE.
    offline_env = {"HF_HUB_OFFLINE": "1", "LLAMA_OFFLINE": "1", "LLAMA_ARG_OFFLINE": "1"}

    def generate(self, model: str) -> Command:
        flag = "--model" if model.startswith(("/", "~")) else "-hf"
        return Command(()).plus("llama-server", flag, model)

    def refusal(self, command: Command, nodes: int) -> tuple[str, str] | None:
        if command.get("--rpc") is not None:
            summary = "The command's --rpc names servers that Patchbay neither starts nor guards."
            return summary, "Remove --rpc, and set tensor_parallel to the number of nodes."
        return None

    def part(self, command: Command, seat: Seat) -> Part:
        if seat.nodes == 1:
            return Part(command)
        port = seat.meeting_ports[0]
        if seat.rank == 0:
            workers = ",".join(f"{address}:{port}" for address in seat.direct[1:])
            return Part(command.plus("--rpc", workers), turn=1)
        worker = Command(()).plus(
            "sh", "-c", _WORKER, "rpc-server", "--host", seat.direct[seat.rank], "--port", port
        )
        return Part(
            worker,
            programs=(WORKERS,),
            gate=port,
            private=(block(port),),
            needs_weights=False,
            serves_head=True,
        )

    def ignored_fault_in(self, line: str) -> tuple[str, str] | None:
        lost = re.search(r"Failed to connect to ([0-9.]+:[0-9]+)\s*$", line)
        if lost:
            summary = (
                f"llama.cpp could not reach its worker at {lost[1]},"
                " and would have served without it."
            )
            return summary, "Validate the cluster, and let that port through the worker's firewall."
        return None

    def weights(self, command: Command, model: str) -> list[Weights]:
        main = command.get(*REPOSITORY) or command.get("-m", "--model") or model
        draft = command.get("-hfd", "-hfrd", "--hf-repo-draft", "--spec-draft-hf")
        vocoder = command.get("-hfv", "-hfrv", "--hf-repo-v")
        files = command.get("-hff", "--hf-file"), None, command.get("-hffv", "--hf-file-v")
        return [
            Weights(name.partition(":")[0], file=file or name.partition(":")[2] or ".gguf")
            for name, file in zip((main, draft, vocoder), files, strict=True)
            if name
        ]

    def generates_text(self, command: Command) -> bool:
        return command.get(*self.switches["embeddings"], *self.switches["reranking"]) is None


ENGINE = LlamaCpp("llama-cpp", "llama.cpp", "llama-server", ("llamacpp", "llama"))
