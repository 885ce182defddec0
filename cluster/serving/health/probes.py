"""The test requests that prove a model ready.

`/health` proves nothing: it stays 200 after a worker has died.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple


class Probe(NamedTuple):
    name: str
    path: str
    fields: dict[str, Any]
    proof: Callable[[Any], object]

    def body(self, model: str) -> str:
        return json.dumps({"model": model, **self.fields})

    def succeeded(self, status: int, text: str) -> bool:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            reply = json.loads(text)
            return status == 200 and not reply.get("error") and bool(self.proof(reply))
        return False


def _generated(reply: Any) -> object:
    """Return whether it generated anything. A thinking model may leave tokens but no text."""
    choice = reply["choices"][0]
    text = choice.get("text") or (choice.get("message") or {}).get("content")
    return choice.get("finish_reason") != "error" and (text or reply["usage"]["completion_tokens"])


MAX_LISTED = 100  # names of one server, which has one for each adapter
_QUESTION = "What is the capital of France?"
GENERATING = (
    Probe(
        "a chat completion",
        "/v1/chat/completions",
        {"messages": [{"role": "user", "content": _QUESTION}], "max_tokens": 8},
        _generated,
    ),
    Probe("a completion", "/v1/completions", {"prompt": _QUESTION, "max_tokens": 8}, _generated),
)
POOLING = (
    Probe(
        "an embedding request",
        "/v1/embeddings",
        {"input": _QUESTION},
        lambda reply: reply["data"][0]["embedding"],
    ),
    Probe(
        "a rerank request",
        "/v1/rerank",
        {"query": _QUESTION, "documents": ["Paris"]},
        lambda r: r["results"],
    ),
    Probe("a pooling request", "/pooling", {"input": _QUESTION}, lambda reply: reply["data"]),
)


def is_not_offered(status: int) -> bool:
    """Return whether the server does not offer such requests, as against failing at one."""
    return status in (400, 404, 405, 422, 501)


def listed_models(text: str) -> list[dict[str, Any]]:
    """Return each model's name, and its context's length if given, from `/v1/models`."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        return [_listed(entry) for entry in json.loads(text)["data"][:MAX_LISTED]]
    return []


def _listed(entry: dict[str, Any]) -> dict[str, Any]:
    name = {"id": str(entry["id"])[:255].replace("\0", "")}
    meta = entry.get("meta")  # llama.cpp's
    length = entry.get("max_model_len") or (meta.get("n_ctx") if isinstance(meta, dict) else None)
    return name | {"max_model_len": length} if isinstance(length, int) else name


def served_name(text: str) -> str:
    """Return the model's name from the answer of `/v1/models`."""
    return next((entry["id"] for entry in listed_models(text)), "")
