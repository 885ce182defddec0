"""Explains the logs of NCCL, the engines and other programs: their figures and their progress."""

import re

from cluster.results import Result, verdict_of
from cluster.text import listed
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, Values, kind
from cluster.validation.explain.logs import READY, VLLM
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import NUMBER, every, number

IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_ANY = r"\S"  # a fault can be in any text, so these readers look at all and may decline
_LLAMA = (
    r"^\d+\.\d\d\.\d{3}\.\d{3} [IWED] "
    r"|\b(?:llama_model_loader|llama_context|load_tensors|ggml_cuda_init): "
    r"|^Starting RPC server|^Accepted client connection|main: server is listening on"
)
_ENGINES = {
    "sglang": re.compile(
        r"/sglang/srt/|server_args=ServerArgs\(|server is fired up|(?:Prefill|Decode) batch[.,] #"
    ),
    "trtllm": re.compile(
        r"\[TRT-LLM\] \[|\[TensorRT-LLM\] TensorRT.LLM version|/tensorrt_llm/\S+\.py"
    ),
    "vllm": VLLM,
    "llama.cpp": re.compile(_LLAMA, re.MULTILINE),
    "ray": re.compile(r"Ray runtime started|^\(raylet\b|Connected to Ray cluster", re.MULTILINE),
}
_PROGRESS = r"Loading safetensors [\w ]{1,40}: \d+% Completed \| (\d+)/(\d+)"
VLLM_FIGURES = {
    "max_model_len": r"Using max model len (\d+)",
    "world_size": r"\bworld_size=(\d+)",
    "weights_gib": rf"Model loading took ({NUMBER}) ?Gi?B",
    "kv_cache_gib": rf"Available KV cache memory: ({NUMBER}) GiB",
    "kv_cache_tokens": r"KV cache size: ([\d,]+) tokens",
    "max_concurrency": rf"tokens per request: ({NUMBER})x",
    "generation_tokens_per_second": rf"generation throughput: ({NUMBER})",
    "free_gib": rf"Free memory on device \S* ?\(({NUMBER})/",
    "total_gib": rf"/({NUMBER}) GiB\) on startup",
    "wanted_utilization": rf"desired GPU memory utilization \(({NUMBER}),",
    "wanted_gib": rf"desired GPU memory utilization \({NUMBER}, ({NUMBER}) GiB",
}
VLLM_WORDS = {
    "version": r"LLM engine \(v([\w.+]+)\)",
    "nccl_version": r"using nccl==([\w.]+)",
    "architecture": r"Resolved architecture: (\w+)",
    "interface": r"Unable to find address for: ([\w.-]+)",
    "waits_for_node": rf"'node:({IPV4})'",
}
NCCL_FIGURES = {
    "gid_index": r"(?:NCCL_IB_GID_INDEX set by environment to|local GID index) (\d+)",
    "errno": r"ibv_modify_qp failed with (\d+)",
    "vendor_err": r"vendor[_ ]err[= ](\d+)",
}
NCCL_WORDS = {
    "version": r"NCCL version ([\d.]+\d)",
    "oob_interface": r"; OOB ([\w.-]+):",
    "local_gid": rf"local ?(?:GID|Gid) (?:::ffff:)?({IPV4})",
    "remote_gid": rf"remote ?(?:GID|Gids?) ?(?:::ffff:)?({IPV4})",
    "device": r"(?:on dev|\bhca) (\w+)",
    "peer": rf"completion from peer ({IPV4})",
    "status": r"status=(IBV_WC_\w+)",
}


def _values(section: Section, figures: dict[str, str], words: dict[str, str]) -> Values:
    values: Values = {name: section.last(pattern) for name, pattern in words.items()}
    values |= {name: number(section.last(pattern)) for name, pattern in figures.items()}
    return {name: value for name, value in values.items() if value is not None}


def _program_of(result: Result) -> str:
    return result.check.rpartition(".")[0]


def _lead(section: Section) -> str:
    """Return the program or library that the log's first problem belongs to."""
    return next((_program_of(result) for result in section.log.results if result.is_problem), "")


def _add_faults(section: Section, reading: Reading, results: list[Result]) -> None:
    reading.results += results
    problems = dict.fromkeys(result.check for result in results if result.is_problem)
    if problems:
        reading.values |= {"faults": list(problems), "error": section.log.error}


@kind("nccl-log", "NCCL log", _ANY)
def nccl(section: Section, reading: Reading) -> None:
    faults = [result for result in section.log.results if result.check.startswith("nccl.")]
    if not faults and not section.has("NCCL (?:INFO|WARN) "):
        return
    reading.values = values = _values(section, NCCL_FIGURES, NCCL_WORDS)
    reading.leads = _lead(section) == "nccl"
    _add_faults(section, reading, faults)
    lists = [every(r"\[\d+\](\w+):\d+/", line) for line in section.every(r"NET/IB ?: Using (.*)")]
    devices = min(lists, key=len, default=[])
    sockets = any(result.check == "nccl.sockets" for result in faults)
    values |= {"devices": devices, "transport": "IB" if devices else None}
    values["ports"] = ports.ports_of(devices)
    if sockets:
        values["transport"] = "Socket"
    if len(devices) == 1:
        summary = (
            f"NCCL uses only {devices[0]}, one half of the cable,"
            " which gives about 13.5 GB/s instead of 22."
        )
        fix = "List both halves in NCCL_IB_HCA, and give both an address."
        reading.add("warn", "nccl.halves", summary, fix)
    elif devices and not sockets:
        reading.add("pass", "nccl.halves", f"NCCL uses RDMA over {listed(devices)}.")
    if "GID_INDEX set by environment" in section.text:
        summary = (
            f"The GID index is pinned to {values.get('gid_index')}."
            " It works only while that is right on every node."
        )
        reading.add("info", "nccl.gid_index", summary, "Leave NCCL_IB_GID_INDEX unset.")
    warning = section.first(r"NCCL WARN (.{1,300})")
    if warning and verdict_of([*reading.results, *section.log.results]) == "pass":
        summary = f"NCCL warns of something that Patchbay does not recognise: {warning}"
        reading.add("unknown", "nccl.warning", summary)
    oob = values.get("oob_interface", "")
    if oob.startswith("wl"):
        summary = f"NCCL's control traffic uses Wi-Fi ({oob}), so serving stops when Wi-Fi drops."
        reading.add("warn", "nccl.control", summary, "Set NCCL_SOCKET_IFNAME to a wired interface.")
    if not reading.results:
        summary = "These NCCL lines show no fault, nor whether NCCL uses RDMA or TCP."
        reading.add("info", "nccl.log", summary)


def _engine(section: Section) -> str:
    """Name the program that wrote the log, from its own lines or else from its faults.

    SGLang prints some of vLLM's lines, and both print Ray's, so the first that fits counts.
    """
    by_lines = (name for name, pattern in _ENGINES.items() if pattern.search(section.text))
    by_faults = (name for name in map(_program_of, section.log.results) if name in _ENGINES)
    return next(by_lines, None) or next(by_faults, "")


def _add_log(section: Section, reading: Reading) -> None:
    """Add all of the log's findings, from whichever library."""
    _add_faults(section, reading, section.log.results)
    reading.leads = _lead(section) not in ("", "nccl")


def _judge_start(
    section: Section, reading: Reading, started: str, title: str, progress: str = "", fix: str = ""
) -> None:
    """Add an engine's findings, and say whether it became ready, as the value `ready` has it."""
    _add_log(section, reading)
    check = f"{reading.kind.name}.ready"
    is_sound = verdict_of(reading.results) == "pass"
    if reading.values["ready"]:
        reading.add("pass" if is_sound else "info", check, started)
    elif is_sound:
        summary = (
            f"This part of {title} log shows no known fault,"
            f" and does not show the server becoming ready.{progress}"
        )
        reading.add("info", check, summary, fix)


@kind("vllm", "vLLM log", _ANY)
def vllm(section: Section, reading: Reading) -> None:
    if _engine(section) != "vllm":
        return
    reading.values = values = _values(section, VLLM_FIGURES, VLLM_WORDS)
    values["ready"] = section.has(READY)
    values["stalls"] = section.text.count("No available shared memory")
    progress = ""
    shards = section.every(_PROGRESS)
    if shards:
        loaded, total = map(int, shards[-1])
        values |= {"shards_loaded": loaded, "shards": total}
        progress = f" It has loaded {loaded} of {total} shards."
    facts = [f"{values[key]:,} {words}" for key, words in _VLLM_FACTS if key in values]
    started = f"vLLM started, with {listed(facts)}." if facts else "vLLM started."
    fix = "The server is ready when the first node logs “Application startup complete”."
    _judge_start(section, reading, started, "a vLLM", progress, fix)


_VLLM_FACTS = (("weights_gib", "GiB of weights"), ("kv_cache_tokens", "tokens of KV cache"))


@kind("llama.cpp", "llama.cpp log", _ANY)
def llama_cpp(section: Section, reading: Reading) -> None:
    # Its lines are like no other's, so they count even beside another engine's.
    if not (section.has(_LLAMA) or _engine(section) == "llama.cpp"):
        return
    figures = {
        "context": r"\bn_ctx = (\d+)",
        "layers_offloaded": r"offloaded (\d+)/",
        "layers": r"offloaded \d+/(\d+)",
    }
    values = _values(section, figures, {"address": r"(?:server is listening on|^endpoint :) (\S+)"})
    workers = list(dict.fromkeys(section.every(r"using device RPC\d+ \(([\w.:-]+)\)")))
    reading.values = values | {"ready": "address" in values, "rpc_workers": workers}
    rpc = f", with RPC to {listed(workers)}" if workers else ""
    started = f"llama.cpp listens on {values.get('address')}{rpc}."
    _judge_start(section, reading, started, "a llama.cpp")


def _plain_engine(name: str, title: str, ready: str) -> None:
    @kind(name, f"{title} log", _ANY)
    def read(section: Section, reading: Reading) -> None:
        if _engine(section) == name:
            reading.values["ready"] = section.has(ready)
            _judge_start(section, reading, f"{title} started.", f"{title}'s")


_plain_engine("sglang", "SGLang", "server is fired up and ready")
_plain_engine("trtllm", "TensorRT-LLM", READY)
_plain_engine("ray", "Ray", rf"Ray runtime started|{READY}")


@kind("log", "a program's log", _ANY)
def any_log(section: Section, reading: Reading) -> None:
    """Read the faults in a text that no known engine wrote. Without any, it is not a log."""
    if _engine(section) or all(result.check.startswith("nccl.") for result in section.log.results):
        return
    _add_log(section, reading)
    if verdict_of(reading.results) == "pass" and not section.has(READY):
        summary = "These lines show no fault, but nor do they show a server becoming ready."
        reading.add("info", "log.ready", summary)
