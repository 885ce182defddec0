"""Reads the model's name from a request's body, and writes the name that its engine serves.

All else in the body is passed on byte for byte, and is not turned into Python objects.
"""

import codecs
import re
from contextlib import suppress
from email.message import Message
from typing import Any

import msgspec
from msgspec import Raw

from cluster.gateway.errors import invalid

MAX_NAME_BYTES = 1024
PROMPT_START = 1000  # characters by which a plain completion is recognised
# TensorRT-LLM would otherwise add the counts to every event.
ASK_FOR_USAGE = {"include_usage": True, "continuous_usage_stats": False}
UNREADABLE = (msgspec.MsgspecError, UnicodeError, RecursionError)
HALF_A_CHARACTER = "it has a lone surrogate, as when a text was cut in the middle of an emoji"
BYTES_A_TOKEN = 4
# Images and sound, as OpenAI's and Anthropic's clients send them.
_ATTACHMENTS = (re.compile(rb';base64,[^"]*'), re.compile(rb'"data": ?"[^"]*'))
_LONE_SURROGATE = re.compile(rb"\\u[dD][89abAB]..(?!\\u)")


class _Block(msgspec.Struct):
    text: str = ""


class _Turn(msgspec.Struct):
    role: str = ""
    content: str | list[_Block] | None = None


_read_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_read_items = msgspec.json.Decoder(str | list[Raw]).decode
_read_turn = msgspec.json.Decoder(_Turn).decode
_read_content = msgspec.json.Decoder(str | list[_Block] | None).decode


class JsonBody:
    def __init__(self, data: bytes) -> None:
        self._data = data.removeprefix(codecs.BOM_UTF8)
        try:
            self._fields = _read_fields(self._data)
        except RecursionError:
            raise invalid("The request's JSON is nested too deeply.") from None
        except UNREADABLE as error:
            cause = HALF_A_CHARACTER if _LONE_SURROGATE.search(data) else error
            raise invalid(f"The request is not a JSON object: {cause}.") from None
        self.content_type = "application/json"
        self.model = self._text("model")
        self.previous_response = self._text("previous_response_id")

    @property
    def streams_without_usage(self) -> bool:
        """Say whether it asks for a stream, and not for that stream's usage."""
        if not self._small("stream"):
            return False
        options = self._small("stream_options") or {}
        return isinstance(options, dict) and not options.get("include_usage")

    def for_engine(self, model: str, ask_for_usage: bool) -> bytes:
        changes: dict[str, Any] = {}
        if model != self.model:
            changes["model"] = model
        if ask_for_usage:
            changes["stream_options"] = (self._small("stream_options") or {}) | ASK_FOR_USAGE
        return msgspec.json.encode(self._fields | changes) if changes else self._data

    def estimate_tokens(self) -> int:
        """Return a guess at the prompt's tokens, from the size of the body's text."""
        attached = (found.span() for kind in _ATTACHMENTS for found in kind.finditer(self._data))
        text_bytes = len(self._data) - sum(end - start for start, end in attached)
        return max(0, text_bytes) // BYTES_A_TOKEN

    def conversation(self) -> int | None:
        """Return a number that is the same for each turn of a conversation.

        It comes from the text up to the first question. Only the text counts, since Anthropic's
        clients move their cache marks from turn to turn.
        """
        named = self._text("prompt_cache_key")
        if named:
            return hash(named)
        with suppress(*UNREADABLE):
            opening = self._opening()
            return hash(tuple(opening)) if any(opening) else None
        return None

    def _opening(self) -> list[str]:
        fields = self._fields
        instructions = fields.get("system") or fields.get("instructions")
        texts = [_text_of(_read_content(instructions))] if instructions else []
        turns = _read_items(
            fields.get("messages") or fields.get("input") or fields.get("prompt", b"")
        )
        if isinstance(turns, str):
            return [*texts, turns[:PROMPT_START]]
        for turn in map(_read_turn, turns):
            texts.append(_text_of(turn.content))
            if turn.role not in ("system", "developer"):
                break
        return texts

    def _small(self, name: str) -> Any:
        """Return a field's value, or None if it is missing or is too long to be a setting."""
        raw = self._fields.get(name)
        with suppress(*UNREADABLE):
            return msgspec.json.decode(raw) if raw and len(raw) <= MAX_NAME_BYTES else None
        return None

    def _text(self, name: str) -> str:
        value = self._small(name)
        return value if isinstance(value, str) else ""


def _text_of(content: str | list[_Block] | None) -> str:
    return content if isinstance(content, str) else "".join(part.text for part in content or ())


class FormBody:
    """An upload of audio, whose model is one field of a form."""

    previous_response = ""
    streams_without_usage = False

    def __init__(self, data: bytes, content_type: str) -> None:
        header = Message()
        header["Content-Type"] = content_type
        boundary = re.escape(f"--{header.get_boundary('')}".encode("latin-1"))
        line = rb"[^\r\n]{1,500}\r\n"
        disposition = rb'(?i:content-disposition: *form-data; *name=)(?:"model"|model)\r\n'
        head = rb"\r\n(?:%s){0,5}?%s(?:%s){0,5}\r\n" % (line, disposition, line)
        value = rb"([^\r\n]{0,%d})\r\n" % MAX_NAME_BYTES
        field = re.search(boundary + head + value + boundary, data)
        self._data = data
        self._span = field.span(1) if field else (0, 0)
        self.content_type = content_type
        self.model = field[1].decode(errors="replace") if field else ""

    def for_engine(self, model: str, ask_for_usage: bool) -> bytes:
        start, end = self._span
        whole = memoryview(self._data)
        return b"".join((whole[:start], model.encode(), whole[end:]))

    def estimate_tokens(self) -> int:
        return 0

    def conversation(self) -> None:
        return None


Body = JsonBody | FormBody


def read_body(data: bytes, content_type: str) -> Body:
    """Read a form, or else JSON whatever its type: `curl -d` gives the wrong one."""
    if content_type.lower().startswith("multipart/form-data"):
        return FormBody(data, content_type)
    return JsonBody(data)
