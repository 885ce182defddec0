"""The logs of NCCL, vLLM and llama.cpp: their figures, and how far they came."""

from collections.abc import Iterable
from dataclasses import replace

from cluster.explain import known_lines, ports
from cluster.explain.kind import IPV4, NUMBER, Reading, Values, every, first, kind, last, number, said
from cluster.explain.known_lines import LLAMA, NCCL, VLLM, pattern_of, recognise
from cluster.explain.paste import Section
from cluster.results import Result
from cluster.text import listed

_VLLM = (
    r"\((?:APIServer|EngineCore|Worker)\w* pid=\d|(?:INFO|WARNING|ERROR) \d\d-\d\d [\d:]{8} \[?[\w/]+\.py:\d+\]"
    r"|Loading safetensors |vLLM is using nccl"
)
_LLAMA = (
    r"^\d+\.\d\d\.\d{3}\.\d{3} [IWED] |\b(?:llama_model_loader|llama_context|load_tensors|ggml_cuda_init): "
    r"|^Starting RPC server|^Accepted client connection|main: server is listening on"
)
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
    found: Values = {name: last(pattern, text) for name, pattern in words.items()}
    found |= {name: number(last(pattern, text)) for name, pattern in figures.items()}
    return {name: value for name, value in found.items() if value is not None}


def _has_problem(results: Iterable[Result]) -> bool:
    return any(result.is_problem for result in results)


@kind("nccl-log", "NCCL log", rf"NCCL (?:INFO|WARN) |{pattern_of(NCCL)}")
def nccl(section: Section) -> Reading:
    text = section.text
    values, results = _values(text, NCCL_FIGURES, NCCL_WORDS), recognise(text, NCCL)
    lists = [every(r"\[\d+\](\w+):\d+/", line) for line in every(r"NET/IB ?: Using (.*)", text)]
    devices = min(lists, key=len, default=[])
    sockets = any(result.check == "nccl.sockets" for result in results)
    values |= {"devices": devices, "transport": "Socket" if sockets else "IB" if devices else None}
    near, far = (values.get(end, "").rpartition(".")[0] for end in ("local_gid", "remote_gid"))
    if near and far and near != far:
        ends = f" {values['local_gid']} and {values['remote_gid']} are in different subnets."
        results = [replace(r, summary=r.summary + ends) if r.check == "nccl.unreachable" else r for r in results]
    if len(devices) == 1:
        summary = f"NCCL uses only {devices[0]}, one half of the cable, which gives about 13.5 GB/s instead of 22."
        results.append(said("warn", "nccl.halves", summary, "List both halves in NCCL_IB_HCA, and address both."))
    elif devices and not sockets:
        results.append(said("pass", "nccl.halves", f"NCCL uses RDMA over {listed(devices)}."))
    if first(r"(GID_INDEX set by environment)", text):
        summary = (
            f"The GID index is pinned to {values.get('gid_index')}. It works only while that is right on every node."
        )
        results.append(said("info", "nccl.gid_index", summary, "Leave NCCL_IB_GID_INDEX unset."))
    if not _has_problem(results) and (warning := first(r"NCCL WARN (.{1,300})", text)):
        results.append(said("unknown", "nccl.warning", f"NCCL warns of something that is not known here: {warning}"))
    if (oob := values.get("oob_interface", "")).startswith("wl"):
        summary = f"NCCL's control traffic rides Wi-Fi ({oob}), so serving stops when Wi-Fi drops."
        results.append(said("warn", "nccl.control", summary, "Set NCCL_SOCKET_IFNAME to a wired interface."))
    nothing = said("info", "nccl.log", "These NCCL lines show no fault, nor which transport is used.")
    return Reading(values | {"ports": ports.ports_up(dict.fromkeys(devices, True))}, results or [nothing])


@kind("vllm", "vLLM log", f"{_VLLM}|{pattern_of(VLLM)}")
def vllm(section: Section) -> Reading:
    text = section.text
    values, results = _values(text, VLLM_FIGURES, VLLM_WORDS), recognise(text, VLLM)
    values |= {"ready": bool(first(f"({known_lines.READY})", text)), "stalls": text.count("No available shared memory")}
    if progress := every(_PROGRESS, text):
        values |= {"shards_loaded": int(progress[-1][0]), "shards": int(progress[-1][1])}
    error = last(r"(?:^|\] |\) )((?:\w+\.){0,6}\w{0,40}(?:Error|Exception): .{1,300})", text)
    if error and not _has_problem(recognise(text)) and "Traceback" in text:
        fix = "Read the traceback above it, and the other ranks' logs."
        results.append(said("warn" if values["ready"] else "fail", "vllm.error", f"vLLM met an error: {error}", fix))
    if values["ready"]:
        facts = [f"{values[key]:,} {words}" for key, words in _VLLM_FACTS if key in values]
        summary = "vLLM started" + (f", with {listed(facts)}." if facts else ".")
        results.append(said("info" if _has_problem(results) else "pass", "vllm.ready", summary))
    elif not _has_problem(results):
        stage = f" It has loaded {values['shards_loaded']} of {values['shards']} shards." if progress else ""
        summary = f"This part of a vLLM log shows no known fault, and does not show the server becoming ready.{stage}"
        results.append(said("info", "vllm.ready", summary, "Rank 0 is ready at “Application startup complete”."))
    return Reading(values, results)


_VLLM_FACTS = (("weights_gib", "GiB of weights"), ("kv_cache_tokens", "tokens of KV cache"))


@kind("llama.cpp", "llama.cpp log", f"{_LLAMA}|{pattern_of(LLAMA)}")
def llama_cpp(section: Section) -> Reading:
    text = section.text
    figures = {"context": r"\bn_ctx = (\d+)", "layers_offloaded": r"offloaded (\d+)/", "layers": r"offloaded \d+/(\d+)"}
    words = {"address": r"(?:server is listening on|^endpoint :) (\S+)"}
    values, results = _values(text, figures, words), recognise(text, LLAMA)
    workers = list(dict.fromkeys(every(r"using device RPC\d+ \(([\w.:-]+)\)", text)))
    values |= {"ready": "address" in values, "rpc_workers": workers}
    if values["ready"]:
        summary = f"llama.cpp listens on {values['address']}" + (
            f", with RPC to {listed(workers)}." if workers else "."
        )
        results.append(said("info" if _has_problem(results) else "pass", "llama.cpp.ready", summary))
    elif not _has_problem(results):
        summary = "This part of a llama.cpp log shows no known fault, and does not show the server becoming ready."
        results.append(said("info", "llama.cpp.ready", summary))
    return Reading(values, results)
