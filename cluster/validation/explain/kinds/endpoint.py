"""Explains a model server's answers: HTTP headers, OpenAI-style JSON and streams, and metrics."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cluster.serving.health.metrics import read_metrics
from cluster.text import counted, listed
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import number

MAX_BROKEN_OBJECTS = 20
_ANSWER = (
    r'"object": ?"(?:chat\.completion|text_completion|list|model|error)|"error": ?\{'
    r'|"choices": ?\[|"status": ?"ok"'
)
_STATUS = r"^(?:< )?HTTP/[\d.]+ (\d{3})\b"  # `curl -v` puts "< " before it
FULL_CACHE = 0.9


def _objects(raw: str) -> Iterator[dict[str, Any]]:
    """Yield each JSON object that begins a line or a stream's event."""
    end = broken = 0
    for start in re.finditer(r'^[ \t]{0,80}(?:data: ?)?(?=\{\s{0,80}")', raw, re.MULTILINE):
        if start.end() >= end and broken < MAX_BROKEN_OBJECTS:
            try:
                found, end = json.JSONDecoder().raw_decode(raw, start.end())
                yield found
            except (ValueError, RecursionError):
                broken += 1


def _at(value: Any, *path: str | int, a: type | tuple[type, ...] = str) -> Any:
    """Return the value at the path if it exists and is of the type `a`, and otherwise None."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    if isinstance(value, str):
        value = value.encode(errors="replace").decode()
    return value if isinstance(value, a) else None


def _error_in(answer: dict[str, Any]) -> str | None:
    is_error = answer.get("object") == "error"
    return _at(answer, "error", "message") or (_at(answer, "message") if is_error else None)


@kind("api-response", "a model server's answer", f"{_STATUS}|{_ANSWER}")
def response(section: Section, reading: Reading) -> None:
    objects = list(_objects(section.raw))
    status = number(section.last(_STATUS))
    errors = list(filter(None, map(_error_in, objects)))
    rows = (row for answer in objects for row in _at(answer, "data", a=list) or ())
    models = [name for row in rows if (name := _at(row, "id"))]
    replies = [answer for answer in objects if _at(answer, "choices", a=list) is not None]
    reading.values["http_status"] = status
    if errors:
        _refusal(reading, errors[0])
    elif status and status >= 400:
        fix = "Check the address, and read the server's log."
        if status == 401:
            fix = "Send the API key."
        reading.add("fail", "endpoint.error", f"The server answered with HTTP {status}.", fix)
    elif replies:
        _reply(reading, replies, done="[DONE]" in section.text)
    elif models:
        reading.values["models"] = models
        summary = (
            f"The server offers {listed(models)}. Only a real request proves that it can generate."
        )
        reading.add("pass", "endpoint.models", summary)
    elif status or {"status": "ok"} in objects:
        summary = (
            "The server answers."
            " It can do that while the model is dead, so only a real request proves that it works."
        )
        reading.add("pass", "endpoint.health", summary)
    elif section.has(r'"object": ?"(?:chat\.completion|model)|"choices": ?\['):
        summary = "This answer of a model server is cut short, or is not valid JSON."
        reading.add("unknown", "endpoint.reply", summary, "Paste all of it.")


def _refusal(reading: Reading, message: str) -> None:
    reading.values["error"] = message
    fix = "Read the server's log."
    if "does not exist" in message:
        fix = "Ask for a model that /v1/models lists."
    elif "EngineCore" in message:
        fix = (
            "The engine has crashed."
            " Read every node's log for the first error, then restart the model on all nodes."
        )
    summary = f"The server answered with an error: {message[:300]}"
    reading.add("fail", "endpoint.error", summary, fix)


def _reply(reading: Reading, replies: list[dict[str, Any]], done: bool) -> None:
    def latest(*path: str | int, a: type | tuple[type, ...] = str) -> Any:
        values = (_at(reply, *path, a=a) for reply in reversed(replies))
        return next((value for value in values if value is not None), None)

    def count(name: str) -> int | None:
        found = number(str(latest("usage", name, a=(int, float, str))))
        return None if found is None else int(found)

    places = (("message", "content"), ("delta", "content"), ("text",))
    pieces = (_at(reply, "choices", 0, *place) or "" for reply in replies for place in places)
    model = latest("model")
    tokens = count("completion_tokens")
    finish = latest("choices", 0, "finish_reason")
    reading.values |= {
        "model": model,
        "content": "".join(pieces),
        "finish_reason": finish,
        "completion_tokens": tokens,
        "prompt_tokens": count("prompt_tokens"),
    }
    if not (finish or done):
        summary = "The reply has no end: the stream broke off, or the paste did."
        reading.add("unknown", "endpoint.reply", summary)
    elif finish in ("error", "abort"):
        summary = f"The server broke its reply off, with the finish reason “{finish}”."
        reading.add("fail", "endpoint.reply", summary, "Read the server's log.")
    else:
        size = f" with {counted(tokens, 'token')}" if tokens else ""
        cut = " The reply stopped at the token limit." if finish == "length" else ""
        reading.add("pass", "endpoint.reply", f"{model or 'The model'} answered{size}.{cut}")


def _metrics(section: Section, reading: Reading, prefix: str) -> None:
    samples = section.every(rf"^{prefix}.*\d$")
    if not samples:
        return
    reading.values = values = dict(read_metrics("\n".join(samples)))
    state = [f"{values[key]:g} requests {key}" for key in ("running", "waiting") if key in values]
    if "kv_cache_usage" in values:
        state.append(f"the KV cache {values['kv_cache_usage']:.1%} full")
    if state:
        reading.add("pass", "endpoint.load", f"The server has {listed(state)}.")
    else:
        reading.add("info", "endpoint.load", "These metrics do not show the queue.")
    if values.get("waiting") and values.get("kv_cache_usage", 0) >= FULL_CACHE:
        summary = (
            "Requests wait because the KV cache, the memory for the conversations in progress,"
            " is full."
        )
        fix = "Shorten the contexts, raise the memory share, or use more nodes."
        reading.add("warn", "endpoint.queue", summary, fix)
    elif values.get("waiting"):
        summary = "Requests wait, likely at the limit of those that may run at once."
        fix = "Raise max_num_seqs, or --parallel in llama.cpp."
        reading.add("info", "endpoint.queue", summary, fix)


@kind("vllm-metrics", "vLLM metrics", r"^vllm:\w", once=(r"^(vllm:num_requests_running\S*) ",))
def vllm_metrics(section: Section, reading: Reading) -> None:
    _metrics(section, reading, "vllm:")


@kind(
    "llama.cpp-metrics",
    "llama.cpp metrics",
    r"^llamacpp:\w",
    once=(r"^llamacpp:prompt_tokens_total ",),
)
def llama_metrics(section: Section, reading: Reading) -> None:
    _metrics(section, reading, "llamacpp:")
