"""Explains the logs of NCCL, the engines and other programs: their figures and their progress."""

import re
from collections.abc import Iterable, Sequence

from cluster.results import Result
from cluster.text import listed
from cluster.validation.explain import ports
from cluster.validation.explain.kind import (
    IPV4,
    NUMBER,
    Reading,
    Values,
    every,
    finding,
    first,
    kind,
    last,
    number,
)
from cluster.validation.explain.logs import READY, VLLM
from cluster.validation.explain.paste import Section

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


def _values(text: str, figures: dict[str, str], words: dict[str, str]) -> Values:
    values: Values = {name: last(pattern, text) for name, pattern in words.items()}
    values |= {name: number(last(pattern, text)) for name, pattern in figures.items()}
    return {name: value for name, value in values.items() if value is not None}


def _has_problem(results: Iterable[Result]) -> bool:
    return any(result.is_problem for result in results)


def _lead(results: Sequence[Result]) -> str:
    """Return the program or library that the first problem belongs to."""
    return next((result.check.rpartition(".")[0] for result in results if result.is_problem), "")


def _faults(section: Section, results: Sequence[Result]) -> Values:
    problems = [result.check for result in results if result.is_problem]
    return {"faults": list(dict.fromkeys(problems)), "error": section.log.error} if problems else {}


@kind("nccl-log", "NCCL log", _ANY)
def nccl(section: Section) -> Reading | None:
    text = section.text
    results = [result for result in section.log.results if result.check.startswith("nccl.")]
    if not results and not re.search(r"NCCL (?:INFO|WARN) ", text):
        return None
    values = _values(text, NCCL_FIGURES, NCCL_WORDS) | _faults(section, results)
    lists = [every(r"\[\d+\](\w+):\d+/", line) for line in every(r"NET/IB ?: Using (.*)", text)]
    devices = min(lists, key=len, default=[])
    sockets = any(result.check == "nccl.sockets" for result in results)
    values |= {"devices": devices, "transport": "IB" if devices else None}
    if sockets:
        values["transport"] = "Socket"
    if len(devices) == 1:
        summary = (
            f"NCCL uses only {devices[0]}, one half of the cable,"
            " which gives about 13.5 GB/s instead of 22."
        )
        results.append(
            finding(
                "warn",
                "nccl.halves",
                summary,
                "List both halves in NCCL_IB_HCA, and give both an address.",
            )
        )
    elif devices and not sockets:
        results.append(finding("pass", "nccl.halves", f"NCCL uses RDMA over {listed(devices)}."))
    if first(r"(GID_INDEX set by environment)", text):
        summary = (
            f"The GID index is pinned to {values.get('gid_index')}."
            " It works only while that is right on every node."
        )
        results.append(finding("info", "nccl.gid_index", summary, "Leave NCCL_IB_GID_INDEX unset."))
    warning = first(r"NCCL WARN (.{1,300})", text)
    if warning and not _has_problem([*results, *section.log.results]):
        results.append(
            finding(
                "unknown",
                "nccl.warning",
                f"NCCL warns of something that Patchbay does not recognise: {warning}",
            )
        )
    oob = values.get("oob_interface", "")
    if oob.startswith("wl"):
        summary = f"NCCL's control traffic uses Wi-Fi ({oob}), so serving stops when Wi-Fi drops."
        results.append(
            finding("warn", "nccl.control", summary, "Set NCCL_SOCKET_IFNAME to a wired interface.")
        )
    nothing = finding(
        "info", "nccl.log", "These NCCL lines show no fault, nor whether NCCL uses RDMA or TCP."
    )
    values["ports"] = ports.ports_up(dict.fromkeys(devices, True))
    return Reading(values, results or [nothing], _lead(section.log.results) == "nccl")


def _engine(section: Section) -> str:
    """Name the program that wrote the log, from its own lines or else from its faults."""
    by_lines = (name for name, pattern in _ENGINES.items() if pattern.search(section.text))
    by_faults = (
        name
        for result in section.log.results
        if (name := result.check.rpartition(".")[0]) in _ENGINES
    )
    return next(by_lines, None) or next(by_faults, "")


def _is_of(name: str, section: Section) -> bool:
    """Say whether this engine wrote the log.

    llama.cpp's lines are like no other's. SGLang prints some of vLLM's, and both print Ray's.
    """
    return _engine(section) == name or (
        name == "llama.cpp" and bool(_ENGINES[name].search(section.text))
    )


def _reading(section: Section, values: Values, more: Iterable[Result] = ()) -> Reading:
    """Return an engine's reading, with all of the log's findings from whichever library."""
    results = section.log.results
    return Reading(
        values | _faults(section, results), [*results, *more], _lead(results) not in ("", "nccl")
    )


def _readiness(
    section: Section, check: str, started: str | None, unfinished: str, fix: str = ""
) -> list[Result]:
    has_problem = _has_problem(section.log.results)
    if started:
        return [finding("info" if has_problem else "pass", check, started)]
    return [] if has_problem else [finding("info", check, unfinished, fix)]


def _unfinished(title: str) -> str:
    return (
        f"This part of {title} log shows no known fault,"
        " and does not show the server becoming ready."
    )


@kind("vllm", "vLLM log", _ANY)
def vllm(section: Section) -> Reading | None:
    if not _is_of("vllm", section):
        return None
    text = section.text
    values = _values(text, VLLM_FIGURES, VLLM_WORDS)
    values |= {
        "ready": bool(re.search(READY, text)),
        "stalls": text.count("No available shared memory"),
    }
    unfinished = _unfinished("a vLLM")
    progress = every(_PROGRESS, text)
    if progress:
        values |= {"shards_loaded": int(progress[-1][0]), "shards": int(progress[-1][1])}
        unfinished += f" It has loaded {values['shards_loaded']} of {values['shards']} shards."
    facts = [f"{values[key]:,} {words}" for key, words in _VLLM_FACTS if key in values]
    started = (
        "vLLM started" + (f", with {listed(facts)}." if facts else ".") if values["ready"] else None
    )
    fix = "The server is ready when the first node logs “Application startup complete”."
    return _reading(section, values, _readiness(section, "vllm.ready", started, unfinished, fix))


_VLLM_FACTS = (("weights_gib", "GiB of weights"), ("kv_cache_tokens", "tokens of KV cache"))


@kind("llama.cpp", "llama.cpp log", _ANY)
def llama_cpp(section: Section) -> Reading | None:
    if not _is_of("llama.cpp", section):
        return None
    text = section.text
    figures = {
        "context": r"\bn_ctx = (\d+)",
        "layers_offloaded": r"offloaded (\d+)/",
        "layers": r"offloaded \d+/(\d+)",
    }
    values = _values(text, figures, {"address": r"(?:server is listening on|^endpoint :) (\S+)"})
    workers = list(dict.fromkeys(every(r"using device RPC\d+ \(([\w.:-]+)\)", text)))
    values |= {"ready": "address" in values, "rpc_workers": workers}
    rpc = f", with RPC to {listed(workers)}." if workers else "."
    started = f"llama.cpp listens on {values['address']}{rpc}" if values["ready"] else None
    return _reading(
        section, values, _readiness(section, "llama.cpp.ready", started, _unfinished("a llama.cpp"))
    )


def _plain_engine(name: str, title: str, ready: str) -> None:
    @kind(name, f"{title} log", _ANY)
    def read(section: Section) -> Reading | None:
        if not _is_of(name, section):
            return None
        started = f"{title} started." if re.search(ready, section.text) else None
        readiness = _readiness(section, f"{name}.ready", started, _unfinished(f"{title}'s"))
        return _reading(section, {"ready": bool(started)}, readiness)


_plain_engine("sglang", "SGLang", "server is fired up and ready")
_plain_engine("trtllm", "TensorRT-LLM", READY)
_plain_engine("ray", "Ray", rf"Ray runtime started|{READY}")


@kind("log", "a program's log", _ANY)
def any_log(section: Section) -> Reading | None:
    """Read the faults in a text that no known engine wrote. Without any, it is not a log."""
    if _engine(section) or all(result.check.startswith("nccl.") for result in section.log.results):
        return None
    if not _has_problem(section.log.results) and not re.search(READY, section.text):
        summary = "These lines show no fault, but nor do they show a server becoming ready."
        return _reading(section, {}, [finding("info", "log.ready", summary)])
    return _reading(section, {})
