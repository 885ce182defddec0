"""What an engine says of itself in Prometheus's format."""

import math
import re

# Where each engine has them, if not at /metrics.
PATHS = {"dgpp": "/metrics/prometheus", "trtllm": "/prometheus/metrics"}
# Names without the engine's prefix. They match whole: vLLM also has num_requests_waiting_by_reason.
NAMES = {
    "running": ("num_requests_running", "requests_processing", "num_running_reqs"),
    "waiting": ("num_requests_waiting", "requests_deferred", "num_queue_reqs"),
    "kv_cache_usage": ("kv_cache_usage_perc", "gpu_cache_usage_perc", "kv_cache_usage_ratio", "token_usage"),
    "preemptions": ("num_preemptions_total",),
    "prompt_tokens": ("prompt_tokens_total",),
    "generated_tokens": ("generation_tokens_total", "tokens_predicted_total"),
    "steps": ("n_decode_total",),  # llama.cpp counts tokens only as a request ends
    "tokens_per_second": ("predicted_tokens_seconds",),
}
_SAMPLE = re.compile(
    r"^(?:vllm|llamacpp|sglang|dgpp|trtllm)[:_](\w+)(?:\{.*\})? (\d+(?:\.\d+)?(?:e[+-]?\d\d?)?)$", re.M
)


def read_metrics(text: str) -> dict[str, float]:
    """Those that it has. Data-parallel engines each give a series: counts add up, and the fullest cache counts."""
    series: dict[str, list[float]] = {}
    for name, value in _SAMPLE.findall(text):
        if math.isfinite(float(value)):
            series.setdefault(name, []).append(float(value))
    found = {gauge: next((series[name] for name in names if name in series), []) for gauge, names in NAMES.items()}
    return {
        gauge: max(values) if gauge == "kv_cache_usage" else sum(values) for gauge, values in found.items() if values
    }


def gauges_of(now: dict[str, float], earlier: dict[str, float], seconds: float) -> dict[str, float | None]:
    """The rate is the mean since the earlier reading. What is not known is None."""
    tokens = now.get("generated_tokens", -1) - earlier.get("generated_tokens", math.inf)
    return {
        "tokens_per_second": round(tokens / seconds, 1) if tokens >= 0 and seconds > 0 else None,
        "running": now.get("running"),
        "waiting": now.get("waiting"),
        "kv_cache_percent": round(100 * now["kv_cache_usage"], 1) if "kv_cache_usage" in now else None,
    }
