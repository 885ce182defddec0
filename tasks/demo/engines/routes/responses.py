"""OpenAI's Responses. As in vLLM by default, none is stored."""

import time

from tasks.demo.engines.routes.reply import Json, Reply, event, reply_to


def create(request: Json, model: str) -> Json | str:
    reply = reply_to(request, model)
    begun = {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": model,
        "status": "in_progress",
        "output": [],
    }
    counts = {"input_tokens": reply.prompt_tokens, "output_tokens": len(reply.tokens)}
    usage = counts | {"total_tokens": sum(counts.values())}
    item = _item(reply)
    whole = begun | {"status": "completed", "output": [item], "usage": usage}
    if not request.get("stream"):
        return whole
    empty: Json = {"arguments": ""} if reply.tool else {"content": []}
    place = {"item_id": item["id"], "output_index": 0}
    events: list[Json] = [
        {"type": "response.created", "response": begun},
        {"type": "response.output_item.added", "output_index": 0, "item": item | empty},
        *(place | part for part in _parts(reply)),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return "".join(event(data | {"sequence_number": n}) for n, data in enumerate(events))


def _item(reply: Reply) -> Json:
    item = {"id": f"item_{reply.id}", "status": "completed"}
    if reply.tool:
        call = {"call_id": f"call_{reply.id}", "name": reply.tool, "arguments": reply.text}
        return item | {"type": "function_call"} | call
    return item | {"type": "message", "role": "assistant", "content": [_text(reply.text)]}


def _text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _parts(reply: Reply) -> list[Json]:
    if reply.tool:
        kind = "response.function_call_arguments"
        deltas = [{"type": f"{kind}.delta", "delta": chunk} for chunk in reply.chunks]
        return [*deltas, {"type": f"{kind}.done", "name": reply.tool, "arguments": reply.text}]
    parts: list[Json] = [
        {"type": "response.content_part.added", "part": _text("")},
        *({"type": "response.output_text.delta", "delta": chunk} for chunk in reply.chunks),
        {"type": "response.output_text.done", "text": reply.text},
        {"type": "response.content_part.done", "part": _text(reply.text)},
    ]
    return [part | {"content_index": 0, "logprobs": []} for part in parts]
