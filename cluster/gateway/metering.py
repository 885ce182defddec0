"""Reads the counts of tokens from an engine's answer, whole or streamed."""

import re
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Raw

from cluster.gateway.bodies import UNREADABLE

MAX_COUNT = 10**10  # a larger count is garbage, and its sums would overflow the database
MAX_ID = 200
_EVENT_ENDS = (b"\n\n", b"\r\n\r\n")
_AFTER_EVENT = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")
_DATA = re.compile(rb"^data: ?(\{.*\})\s*$", re.MULTILINE)
# A quote within a text is escaped, so no answer's words can match.
_WORTH_READING = re.compile(rb'"usage": ?\{|"finish_reason": ?"|"response": ?\{')


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # Anthropic's API counts these beside `input_tokens`, and OpenAI's within it.
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Part(msgspec.Struct):
    id: str | int | None = None
    usage: _Usage | None = None


class _Choice(msgspec.Struct):
    finish_reason: str | None = None


class _Answer(_Part):
    choices: list[_Choice] | None = None
    message: _Part | str | None = None  # in Anthropic's first event
    response: _Part | None = None  # in the events of the Responses API


_read_answer = msgspec.json.Decoder(_Answer).decode
_read_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class Meter:
    """Collects one request's usage from its answer, or from the events of its stream."""

    def __init__(self, hides_usage: bool = False) -> None:
        self.response_id = ""
        self.on_response_id: Callable[[str], None] | None = None
        self._hides_usage = hides_usage  # the gateway asked for it, and the client did not
        self._counts: dict[str, int] = {}
        self._has_total = False  # the usage in Anthropic's first event is only a start
        self._events = 0
        self._unfinished = bytearray()
        self._held = b""

    @property
    def unfinished_bytes(self) -> int:
        return len(self._unfinished)

    @property
    def prompt_tokens(self) -> int:
        count = self._count
        cached = count("cache_read_input_tokens") + count("cache_creation_input_tokens")
        rest = max(0, count("total_tokens") - self.completion_tokens)  # all that a reranker gives
        return count("prompt_tokens") or count("input_tokens") + cached or rest

    @property
    def completion_tokens(self) -> int:
        return self._count("completion_tokens") or self._count("output_tokens")

    def _count(self, name: str) -> int:
        return self._counts.get(name, 0)

    def cut_short(self, prompt_estimate: int) -> None:
        """Estimate the counts that have not come. Each event of a stream counts as a token."""
        if not self._has_total:
            if not self.prompt_tokens:
                self._counts["prompt_tokens"] = prompt_estimate
            self._counts["completion_tokens"] = self._events

    def read(self, data: bytes) -> _Answer | None:
        """Take the counts from a whole answer, or from one event's data."""
        try:
            answer = _read_answer(data)
        except UNREADABLE:
            return None
        for part in (answer, answer.message, answer.response):
            if isinstance(part, _Part) and part.usage:
                self._add(part.usage)
                self._has_total |= part is not answer.message
        if not self.response_id:
            self.response_id = str((answer.response or answer).id or "")[:MAX_ID]
            if self.response_id and self.on_response_id:
                self.on_response_id(self.response_id)
        return answer

    def _add(self, usage: _Usage) -> None:
        """Keep the latest of each count: a stream's counts are running totals."""
        for name, count in msgspec.structs.asdict(usage).items():
            if count and 0 < count < MAX_COUNT:
                self._counts[name] = count

    def feed(self, data: bytes) -> bytes:
        """Take bytes of a stream, and return the whole events that the client should get now."""
        if self._unfinished or not data.endswith(_EVENT_ENDS):
            data = self._whole_events(data)
        if not self._held and not _WORTH_READING.search(data):
            self._events += data.count(b"\ndata:") + data.startswith(b"data:")
            return data
        return b"".join(map(self._pass_on, filter(None, _AFTER_EVENT.split(data))))

    def finish(self) -> bytes:
        """Return what is left of a stream that has ended."""
        rest = self._pass_on(bytes(self._unfinished))
        return rest + self._release()

    def _whole_events(self, data: bytes) -> bytes:
        unfinished = self._unfinished
        start = max(0, len(unfinished) - 3)  # an event's end may lie across two pieces
        unfinished += data
        places = [(unfinished.rfind(end, start), end) for end in _EVENT_ENDS]
        length = max((place + len(end) for place, end in places if place >= 0), default=0)
        whole = bytes(unfinished[:length])
        del unfinished[:length]
        return whole

    def _pass_on(self, event: bytes) -> bytes:
        data = _DATA.search(event)
        answer = self.read(data[1]) if data else None
        self._events += bool(data)
        if not (data and answer and self._hides_usage):
            return self._release() + event
        if answer.usage and not answer.choices:
            self._held = _with_extras_of(data[1], self._held)
            return self._release()
        if any(choice.finish_reason for choice in answer.choices or ()):
            earlier = self._release()
            self._held = event
            return earlier
        return self._release() + event

    def _release(self) -> bytes:
        held = self._held
        self._held = b""
        return held


def _with_extras_of(usage_event: bytes, last_event: bytes) -> bytes:
    """Move what an engine puts on its very last event to the one that now is the last.

    Those are llama.cpp's timings and vLLM's fingerprint.
    """
    data = _DATA.search(last_event)
    if not data:
        return last_event
    with suppress(*UNREADABLE):
        present = {*_read_fields(data[1]), "usage"}
        fields = _read_fields(usage_event)
        extras = {name: value for name, value in fields.items() if name not in present}
        if extras:
            brace = data.end(1) - 1
            return b"%s,%s%s" % (
                last_event[:brace],
                msgspec.json.encode(extras)[1:-1],
                last_event[brace:],
            )
    return last_event
