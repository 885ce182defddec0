"""Explains a model server's answers: HTTP headers, OpenAI-style JSON and streams, and metrics."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cluster.results import Result
from cluster.serving.health.metrics import read_metrics
from cluster.text import counted, listed
from cluster.validation.explain.kind import Reading, Values, finding, first, kind, last, number
from cluster.validation.explain.paste import Section

MAX_BROKEN_OBJECTS = 20
_ANSWER = (
    r'"object": ?"(?:chat\.completion|text_completion|list|model|error)|"error": ?\{'
    r'|"choices": ?\[|"status": ?"ok"'
)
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


@kind("api-response", "a model server's answer", rf"^(?:< )?HTTP/[\d.]+ \d{{3}}\b|{_ANSWER}")
def response(section: Section) -> Reading | None:
    objects = list(_objects(section.raw))
    status = number(last(r"^HTTP/[\d.]+ (\d{3})\b", section.text))
    errors = [
        text
        for answer in objects
        if (
            text := _at(answer, "error", "message")
            or (answer.get("object") == "error" and _at(answer, "message"))
        )
    ]
    models = [
        text
        for answer in objects
        for row in _at(answer, "data", a=list) or ()
        if (text := _at(row, "id"))
    ]
    replies = [answer for answer in objects if _at(answer, "choices", a=list) is not None]
    values: Values = {"http_status": status}
    if errors:
        values["error"] = errors[0]
        result = _refusal(errors[0])
    elif status and status >= 400:
        fix = (
            "Send the API key."
            if status == 401
            else "Check the address, and read the server's log."
        )
        result = finding("fail", "endpoint.error", f"The server answered with HTTP {status}.", fix)
    elif replies:
        result = _reply(replies, "[DONE]" in section.text, values)
    elif models:
        values["models"] = models
        summary = (
            f"The server offers {listed(models)}. Only a real request proves that it can generate."
        )
        result = finding("pass", "endpoint.models", summary)
    elif status or any(each == {"status": "ok"} for each in objects):
        summary = (
            "The server answers."
            " It can do that while the model is dead, so only a real request proves that it works."
        )
        result = finding("pass", "endpoint.health", summary)
    elif first(r'("object": ?"(?:chat\.completion|model)|"choices": ?\[)', section.text):
        result = finding(
            "unknown",
            "endpoint.reply",
            "This answer of a model server is cut short, or is not valid JSON.",
            "Paste all of it.",
        )
    else:
        return None
    return Reading(values, [result])


def _refusal(message: str) -> Result:
    fix = "Read the server's log."
    if "does not exist" in message:
        fix = "Ask for a model that /v1/models lists."
    elif "EngineCore" in message:
        fix = (
            "The engine has crashed."
            " Read every node's log for the first error, then restart the model on all nodes."
        )
    return finding(
        "fail", "endpoint.error", f"The server answered with an error: {message[:300]}", fix
    )


def _reply(replies: list[dict[str, Any]], done: bool, values: Values) -> Result:
    def latest(*path: str | int, a: type | tuple[type, ...] = str) -> Any:
        return next(
            (found for reply in reversed(replies) if (found := _at(reply, *path, a=a)) is not None),
            None,
        )

    def count(name: str) -> int | None:
        found = number(str(latest("usage", name, a=(int, float, str))))
        return None if found is None else int(found)

    places = (("message", "content"), ("delta", "content"), ("text",))
    content = "".join(
        _at(reply, "choices", 0, *place) or "" for reply in replies for place in places
    )
    tokens = count("completion_tokens")
    finish = latest("choices", 0, "finish_reason")
    values |= {
        "model": latest("model"),
        "content": content,
        "finish_reason": finish,
        "completion_tokens": tokens,
        "prompt_tokens": count("prompt_tokens"),
    }
    if not (finish or done):
        return finding(
            "unknown",
            "endpoint.reply",
            "The reply has no end: the stream broke off, or the paste did.",
        )
    if finish in ("error", "abort"):
        summary = f"The server broke its reply off, with the finish reason “{finish}”."
        return finding("fail", "endpoint.reply", summary, "Read the server's log.")
    size = f" with {counted(tokens, 'token')}" if tokens else ""
    cut = " The reply stopped at the token limit." if finish == "length" else ""
    return finding(
        "pass", "endpoint.reply", f"{values['model'] or 'The model'} answered{size}.{cut}"
    )


def _metrics(text: str, prefix: str) -> Reading | None:
    samples = [line for line in text.splitlines() if line.startswith(prefix) and line[-1].isdigit()]
    values = read_metrics("\n".join(samples))
    state = [f"{values[key]:g} requests {key}" for key in ("running", "waiting") if key in values]
    if "kv_cache_usage" in values:
        state.append(f"the KV cache {values['kv_cache_usage']:.1%} full")
    summary = (
        f"The server has {listed(state)}." if state else "These metrics do not show the queue."
    )
    results = [finding("pass" if state else "info", "endpoint.load", summary)]
    if values.get("waiting") and values.get("kv_cache_usage", 0) >= FULL_CACHE:
        fix = "Shorten the contexts, raise the memory share, or use more nodes."
        results.append(
            finding(
                "warn",
                "endpoint.queue",
                "Requests wait because the KV cache, the memory for the conversations in progress,"
                " is full.",
                fix,
            )
        )
    elif values.get("waiting"):
        summary = "Requests wait, likely at the limit of those that may run at once."
        results.append(
            finding(
                "info", "endpoint.queue", summary, "Raise max_num_seqs, or --parallel in llama.cpp."
            )
        )
    return Reading(dict(values), results) if samples else None


@kind("vllm-metrics", "vLLM metrics", r"^vllm:\w", once=(r"^(vllm:num_requests_running\S*) ",))
def vllm_metrics(section: Section) -> Reading | None:
    return _metrics(section.text, "vllm:")


@kind(
    "llama.cpp-metrics",
    "llama.cpp metrics",
    r"^llamacpp:\w",
    once=(r"^llamacpp:prompt_tokens_total ",),
)
def llama_metrics(section: Section) -> Reading | None:
    return _metrics(section.text, "llamacpp:")
