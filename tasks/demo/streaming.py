"""A simulated engine's answer as a stream, several tokens a chunk as with speculative decoding."""

import json
import time

from tasks.agent.host import Lines

TOKENS_A_CHUNK = 4
CHUNK_SECONDS = 0.01


def as_stream(status: int, text: str, body: str | None, pace: float) -> Lines:
    request = json.loads(body or "{}")
    if status != 200 or not request.get("stream"):
        yield status, text
        return
    words = json.loads(text)["choices"][0]["message"]["content"].split()
    count = request["max_tokens"] if request.get("ignore_eos") else len(words)
    tokens = [words[index % len(words)] + " " for index in range(count)]
    for chunk in (
        tokens[:1],
        *(tokens[i : i + TOKENS_A_CHUNK] for i in range(1, count, TOKENS_A_CHUNK)),
    ):
        time.sleep(CHUNK_SECONDS * pace)
        yield status, "data: " + json.dumps({"choices": [{"delta": {"content": "".join(chunk)}}]})
    usage = {
        "prompt_tokens": len(request["messages"][-1]["content"].split()),
        "completion_tokens": count,
    }
    yield status, "data: " + json.dumps({"choices": [], "usage": usage})
    yield status, "data: [DONE]"
