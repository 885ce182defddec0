"""Reads a streamed reply, with its timing.

Tokens are counted from `usage`: with speculative decoding, one chunk holds several.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


class BadReply(Exception):
    def __init__(self, reason: str, status: int = 200) -> None:
        super().__init__(" ".join(reason.split())[:300])
        self.status = status


@dataclass(frozen=True)
class Reply:
    """One answer.

    Its times are seconds on the node's clock, since its batch of requests was sent.
    """

    first_at: float
    last_at: float
    prompt_tokens: int  # those that were really computed, not found in a cache
    tokens: int
    text: str
    thought: bool
    thought_unseen: bool = False  # it counts reasoning tokens that it did not stream

    @property
    def decode_rate(self) -> float | None:
        """Return the tokens a second after the first, which belongs to the prefill.

        It is None if all came at once, or some before the clock began.
        """
        if self.thought_unseen or self.last_at <= self.first_at:
            return None
        return (self.tokens - 1) / (self.last_at - self.first_at)


def read_reply(status: int, lines: Sequence[tuple[float, str]]) -> Reply:
    if status != 200:
        text = " ".join(line for _, line in lines)
        raise BadReply(
            f"it answered {status}: {text}" if status else f"it did not answer: {text}", status
        )
    try:
        events = [
            (at, json.loads(line[5:]))
            for at, line in lines
            if line.startswith("data:") and "{" in line
        ]
        return _from_events(events)
    except (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError):
        raise BadReply("its stream is not in OpenAI's format") from None


def _from_events(events: list[tuple[float, Any]]) -> Reply:
    times, text, thought, usage = [], "", False, None
    for at, event in events:
        error = event.get("error")
        if error:  # vLLM sends these inside a 200
            message = error.get("message") if isinstance(error, dict) else error
            raise BadReply(f"it failed in mid-answer: {message}")
        usage = event.get("usage") or usage
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            reasoning = delta.get("reasoning_content") or delta.get("reasoning")
            text = text + (delta.get("content") or "")
            thought = thought or bool(reasoning)
            # Tokens without text, such as an ignored end mark, show only in the closing chunk.
            if delta.get("content") or reasoning or choice.get("finish_reason"):
                times.append(at)
    if not (times and usage and usage.get("completion_tokens")):
        raise BadReply("its stream ended without `usage`, and chunks are not tokens")
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    computed = int(usage["prompt_tokens"]) - int(cached)
    tokens = int(usage["completion_tokens"])
    thought = thought or "think>" in text  # many chat templates write the opening tag themselves
    details = {} if thought else usage.get("completion_tokens_details") or {}
    unseen = bool(details.get("reasoning_tokens"))
    return Reply(times[0], times[-1], computed, tokens, text, thought or unseen, unseen)
