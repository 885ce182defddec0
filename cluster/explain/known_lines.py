"""Log lines of NCCL, vLLM and llama.cpp whose cause is known. Within an engine, causes come before symptoms."""

import re
from dataclasses import replace
from typing import NamedTuple

from cluster.results import Result, Status

NCCL, VLLM, LLAMA = "nccl", "vllm", "llama.cpp"
READY = r"Application startup complete|server is listening on"

_OTHER_RANKS = "Read the other ranks' logs for the first error, then restart all ranks."
_GID = "Leave NCCL_IB_GID_INDEX unset, not empty, and give both halves static addresses."
_HEADROOM = "Stop other models, lower the memory share or the context length, or use more nodes."


class Known(NamedTuple):
    engine: str
    name: str
    status: Status
    pattern: str
    summary: str  # {0}, {1} are the pattern's groups
    fix: str = ""
    symptom: bool = False  # follows from any failure above it
    passes: bool = False  # harmless if the server became ready afterwards


# fmt: off
KNOWN_LINES = (
    Known(NCCL, "memory", "fail", r"ibv_reg_mr\w* failed.{0,40}Cannot allocate memory",
          "NCCL could not register memory for RDMA. Likely it is kernel 7.0.0-1019, or a limit on locked memory.",
          "Boot with kho=off or a 6.17 kernel, and run the container with --ulimit memlock=-1."),
    Known(NCCL, "unreachable", "fail", r"ibv_modify_qp failed with (?:110|error Connection timed out)",
          "NCCL timed out connecting two RDMA devices (errno 110): likely they share no cable.",
          "Name the devices of the cable that joins the nodes in NCCL_IB_HCA. On a ring, cable each Port 0 "
          "to the next Port 1, and set NCCL_IB_SUBNET_AWARE_ROUTING=1 with NCCL 2.30 or later."),
    Known(NCCL, "gid", "fail", r"ibv_modify_qp failed with (?:error )?(22|61|Invalid argument|No data available)",
          "NCCL could not use its GID (error {0}): the index is likely wrong on this node, or the address is gone.",
          _GID),
    Known(NCCL, "retries", "fail", r"IBV_WC_RETRY_EXC_ERR|Got completion .{0,80}(?:error |status=)12\b",
          "RDMA packets went unanswered until the retries ran out. Likely the MTUs differ, or the peer went away.",
          "Save MTU 9000 in netplan on both ends, and see that the other rank is alive."),
    Known(NCCL, "completion", "fail",
          r"Got completion from peer ([\w.:]+).{0,20} with (?:status=|error )(?!12\b|IBV_WC_RETRY)([\w()]+)",
          "An RDMA transfer with {0} failed: {1}. The server may stay up and never answer. The cause is not known.",
          "Restart all ranks, and see that they run the same image and NCCL settings."),
    Known(NCCL, "builds", "fail", r"Message truncated ?: received", "The ranks likely run different builds of NCCL.",
          "Use one image, pinned by its digest, on every node."),
    Known(NCCL, "interface", "fail", r"Bootstrap ?: no socket interface found",
          "The interface in NCCL_SOCKET_IFNAME is missing or has no address here.", "Set it for each node."),
    Known(NCCL, "no_device", "fail", r"Failed to initialize any NET plugin",
          "NCCL found no RDMA device that it could use, and NCCL_NET keeps it from falling back to TCP.",
          "Give the container /dev/infiniband, and see that the image has libibverbs and that NCCL_IB_HCA is right."),
    Known(NCCL, "sockets", "fail",
          r"NET/IB ?: No device found|Failed to open libibverbs|Using network Socket|via NET/Socket/",
          "NCCL uses TCP sockets instead of RDMA, at about a seventh of the speed.",
          "Give the container /dev/infiniband, list both devices in NCCL_IB_HCA, and set NCCL_NET_PLUGIN=none."),
    Known(NCCL, "error", "fail",
          r"(unhandled (?:system|cuda) error|nccl(?:System|Remote|Internal)Error|Got CQE with error|"
          r"ibv_\w{1,30} failed|Watchdog caught collective operation timeout)", "NCCL failed: {0}.",
          "Run again with NCCL_DEBUG=INFO, and read the first NCCL WARN of any rank.", symptom=True),
    Known(VLLM, "free_memory", "fail",
          r"Free memory on device \S{0,12} ?\(([\d.]+)/([\d.]+) GiB\) on startup .{0,55}\(([\d.]+), ([\d.]+) GiB",
          "Only {0} of {1} GiB of memory is free, and a utilisation of {2} needs {3} GiB. Host and GPU share it.",
          "Stop other models and containers, drop the page cache, or lower gpu_memory_utilization."),
    Known(VLLM, "kv_cache", "fail",
          r"No available memory for the cache blocks|larger than the available KV cache memory",
          "The weights leave too little memory for the KV cache.", "Lower max_model_len, or use more nodes."),
    Known(VLLM, "out_of_memory", "fail", r"CUDA out of memory|torch\.OutOfMemoryError", "The engine ran out of memory.",
          _HEADROOM),
    Known(VLLM, "remove_ipc", "fail", r"SemLock\._rebuild[^\n]*\n(?:[^\n]*\n){0,2}[^\n]{0,200}FileNotFoundError",
          "A worker's shared memory vanished. Likely logind deleted it (RemoveIPC) when the last SSH session closed.",
          "On that node run `sudo loginctl enable-linger USER`, or set RemoveIPC=no in logind.conf."),
    Known(VLLM, "interface", "fail", r"Unable to find address for: ([\w.-]+)",
          "Gloo was told to use the interface {0}, which does not exist or has no address. Launchers guess it "
          "when there is no default route.",
          "Set GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME to a real interface of each node."),
    Known(VLLM, "ray_address", "fail",
          r"(?:No available node types|placement group of specs)[^{]{0,200}\{[^}]{0,60}'node:([\d.]+)'",
          "vLLM waits for a Ray node at {0}. Likely Ray knows it by another address, or a worker has not joined.",
          "Use the same address in `ray start --node-ip-address` and VLLM_HOST_IP, and check `ray status`.",
          passes=True),
    Known(VLLM, "shard", "fail", r"incomplete metadata, file not fully covered",
          "A weight file is corrupt, likely from an interrupted download.", "Delete that shard and fetch it again."),
    Known(VLLM, "heads", "fail", r"attention heads \((\d+)\) must be divisible by tensor parallel size \((\d+)\)",
          "The model's {0} attention heads do not divide among {1} ranks.",
          "Use pipeline parallel, or another number of nodes."),
    Known(VLLM, "gated", "fail", r"GatedRepoError|Cannot access gated repo", "The model is gated.",
          "Accept its licence on Hugging Face, and set HF_TOKEN."),
    Known(VLLM, "eager_pipeline", "fail", r"assert self\.intermediate_tensors is not None",
          "A later pipeline stage crashed on its first request, as seen with --enforce-eager and pipeline parallel.",
          "Start without --enforce-eager."),
    Known(VLLM, "peer", "fail", r"Connection (?:closed|reset) by peer \[([\w.:]+)\]",
          "The rank at {0} died or went away. /health can still answer 200 while every request hangs.", _OTHER_RANKS,
          symptom=True),
    Known(VLLM, "engine_dead", "fail",
          r"EngineDeadError|EngineCore (?:encountered a fatal error|failed to start)|"
          r"Engine core initialization failed|WorkerProc (?:hit an exception|failed to start)",
          "vLLM's engine or one of its workers crashed.", _OTHER_RANKS, symptom=True),
    Known(VLLM, "stalled", "warn", r"No available shared memory broadcast block found in (\d+) seconds",
          "The engine has waited {0} seconds or more for a worker. That is a symptom: of a compile, or a dead rank.",
          "Read the other ranks' logs. If they are compiling, wait; if one has died, restart all ranks.", symptom=True,
          passes=True),
    Known(VLLM, "symm_mem", "info", r"SymmMemCommunicator: Device capability [\d.]+ not supported",
          "The SymmMemCommunicator warning is harmless on a GB10."),
    Known(VLLM, "model_name", "info", r"ErrorInfo\(message='The model `([^`]{0,200})` does not exist",
          "A client asked for the model {0}, which is not served here. The server itself is unharmed."),
    Known(LLAMA, "rpc_absent", "fail", r"(?:^|\d E )Failed to connect to ([\w.-]+:\d+)$",
          "llama.cpp could not reach its RPC worker at {0}. It may look healthy, yet run on this node alone.",
          "Start rpc-server on that node first, then restart this server."),
    Known(LLAMA, "rpc_lost", "fail", r"Remote RPC server crashed or returned malformed response",
          "An RPC worker died or went away, and llama.cpp aborted with it.",
          "Read the worker's log; restart it, then the server."),
    Known(LLAMA, "out_of_memory", "fail", r"cudaMalloc failed: out of memory|failed to allocate \S{1,40} buffer",
          "llama.cpp ran out of memory.", _HEADROOM),
    Known(LLAMA, "port", "fail", r"couldn't bind HTTP server socket", "The server's port is taken.",
          "Stop what holds it, or choose another."),
    Known(LLAMA, "load", "fail",
          r"(?:main|load_model|llama_model_load\w*): (?:failed to load model|error loading model)",
          "llama.cpp could not load the model.", "Check its path, and that every part of the GGUF is there.",
          symptom=True),
    Known(LLAMA, "rpc_open", "info", r"WARNING: Host \('([\w.:-]+)'\) is != '127\.0\.0\.1'",
          "The RPC worker listens on {0} and asks for no login.", "Keep it on the fabric."),
    Known(LLAMA, "preset", "info", r"not available in cache \(offline mode\): \S{0,300}preset\.ini",
          "The error about preset.ini is harmless: that file is optional."),
)
# fmt: on


def pattern_of(engine: str) -> str:
    return "|".join(f"(?:{known.pattern})" for known in KNOWN_LINES if known.engine == engine)


def recognise(log: str, engine: str | None = None) -> list[Result]:
    """One result for each known line in the log. Symptoms are marked as following from the first failure."""
    ready_at = max((match.start() for match in re.finditer(READY, log)), default=-1)
    results = []
    cause = ""
    for known in sorted(KNOWN_LINES, key=lambda known: known.symptom):
        matches = list(re.finditer(known.pattern, log, re.MULTILINE))
        if not matches:
            continue
        summary = known.summary.format(*matches[0].groups())
        result = Result(f"{known.engine}.{known.name}", known.status, (), summary, known.fix)
        if known.passes and matches[-1].start() < ready_at:
            result = replace(result, status="info", summary=f"{summary} The server started after all.", fix="")
        elif known.symptom:
            result = replace(result, caused_by=cause)
        if result.status == "fail":
            cause = cause or result.key
        if engine in (None, known.engine):
            results.append(result)
    return results
