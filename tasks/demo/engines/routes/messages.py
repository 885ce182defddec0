"""Anthropic's Messages, and its counting of tokens."""

import json

from tasks.demo.engines.routes.reply import Json, Reply, event, prompt_tokens, reply_to


def create(request: Json, model: str) -> Json | str:
    reply = reply_to(request, model)
    message = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "model": model}
    reason = "tool_use" if reply.tool else "max_tokens" if reply.is_cut else "end_turn"
    ending = {"stop_reason": reason, "stop_sequence": None}
    usage = {"input_tokens": reply.prompt_tokens, "output_tokens": len(reply.tokens)}
    if not request.get("stream"):
        return message | ending | {"content": [_block(reply, reply.text)], "usage": usage}
    empty = message | {"content": [], "usage": usage | {"output_tokens": 0}}
    kind, field = ("input_json_delta", "partial_json") if reply.tool else ("text_delta", "text")
    events: list[Json] = [
        {"type": "message_start", "message": empty},
        {"type": "content_block_start", "index": 0, "content_block": _block(reply, "")},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": kind, field: chunk}}
            for chunk in reply.chunks
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(map(event, events))


def count_tokens(request: Json, model: str) -> Json:
    return {"input_tokens": prompt_tokens(request)}


def _block(reply: Reply, text: str) -> Json:
    if not reply.tool:
        return {"type": "text", "text": text}
    arguments = json.loads(text or "{}")
    return {"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.tool, "input": arguments}
