"""Embeddings, reranking and transcription."""

import hashlib

from tasks.demo.engines.routes.reply import ANSWER, Json, prompt_tokens

DIMENSIONS = 8


def embeddings(request: Json, model: str) -> Json:
    texts = request["input"] if isinstance(request["input"], list) else [request["input"]]
    data = [
        {"object": "embedding", "index": index, "embedding": _vector(str(text))}
        for index, text in enumerate(texts)
    ]
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), prompt_tokens(request))
    return {"object": "list", "model": model, "data": data, "usage": usage}


def rerank(request: Json, model: str) -> Json:
    """Score each document by the share of the query's words that it has."""
    words = set(request["query"].lower().split())
    results = [
        {"index": index, "relevance_score": len(words & set(text.lower().split())) / len(words)}
        for index, text in enumerate(request["documents"])
    ]
    results.sort(key=lambda result: -result["relevance_score"])
    return {"model": model, "results": results, "usage": {"total_tokens": prompt_tokens(request)}}


def transcription(request: Json, model: str) -> Json:
    return {"text": ANSWER, "usage": {"type": "duration", "seconds": 1}}


def _vector(text: str) -> list[float]:
    return [byte / 255 for byte in hashlib.sha256(text.encode()).digest()[:DIMENSIONS]]
