"""OpenAI's chat completions and plain completions."""

import time

from tasks.demo.engines.routes.reply import Json, Reply, event, reply_to

DONE = "data: [DONE]\n\n"


def chat(request: Json, model: str) -> Json | str:
    if not request.get("messages"):
        raise ValueError("The field messages is required.")
    reply = reply_to(request, model)
    call = {"id": f"call_{reply.id}", "type": "function"}
    if not request.get("stream"):
        message: Json = {"role": "assistant", "content": None if reply.tool else reply.text}
        if reply.tool:
            function = {"name": reply.tool, "arguments": reply.text}
            message["tool_calls"] = [call | {"function": function}]
        return _whole(reply, "chat.completion", {"message": message})
    deltas: list[Json] = [{"content": chunk} for chunk in reply.chunks]
    if reply.tool:
        opening = call | {"function": {"name": reply.tool, "arguments": ""}}
        parts: list[Json] = [
            opening,
            *({"function": {"arguments": chunk}} for chunk in reply.chunks),
        ]
        deltas = [{"tool_calls": [{"index": 0} | part]} for part in parts]
    deltas[0]["role"] = "assistant"
    choices = [{"delta": delta} for delta in (*deltas, {})]
    return _stream(request, reply, "chat.completion.chunk", choices)


def plain(request: Json, model: str) -> Json | str:
    reply = reply_to(request, model)
    if not request.get("stream"):
        return _whole(reply, "text_completion", {"text": reply.text})
    choices = [{"text": chunk} for chunk in (*reply.chunks, "")]
    return _stream(request, reply, "text_completion", choices)


def _whole(reply: Reply, kind: str, content: Json) -> Json:
    choice = {"index": 0, "finish_reason": _finish_reason(reply)} | content
    return _head(reply, kind) | {"choices": [choice], "usage": _usage(reply)}


def _stream(request: Json, reply: Reply, kind: str, choices: list[Json]) -> str:
    head = _head(reply, kind)
    choices[-1]["finish_reason"] = _finish_reason(reply)
    events = [head | {"choices": [{"index": 0, "finish_reason": None} | c]} for c in choices]
    if (request.get("stream_options") or {}).get("include_usage"):
        events.append(head | {"choices": [], "usage": _usage(reply)})
    return "".join(map(event, events)) + DONE


def _head(reply: Reply, kind: str) -> Json:
    return {"id": reply.id, "object": kind, "created": int(time.time()), "model": reply.model}


def _finish_reason(reply: Reply) -> str:
    return "tool_calls" if reply.tool else "length" if reply.is_cut else "stop"


def _usage(reply: Reply) -> Json:
    counts = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": len(reply.tokens)}
    return counts | {"total_tokens": sum(counts.values())}
