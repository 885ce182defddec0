"""What a simulated model says to a request, apart from the API in which it says it."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

ANSWER = "This model is simulated, and has only this to say."
CONTEXT = 131_072  # tokens, each of which is a word
TOKENS_A_CHUNK = 4
# An agent offers more tools than this, and would run whichever was called.
FEW_TOOLS = 3
_PROMPT_FIELDS = ("system", "instructions", "messages", "input", "prompt", "query", "documents")
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_EXAMPLES = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


@dataclass
class Reply:
    model: str
    prompt_tokens: int
    tokens: list[str]  # of its text, or of the tool's arguments
    tool: str = ""
    is_cut: bool = False  # by the request's limit
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def text(self) -> str:
        return "".join(self.tokens)

    @property
    def chunks(self) -> list[str]:
        """Return one token, and then several at a time, as with speculative decoding."""
        starts = range(1, len(self.tokens), TOKENS_A_CHUNK)
        return [self.tokens[0], *("".join(self.tokens[i : i + TOKENS_A_CHUNK]) for i in starts)]


def reply_to(request: Json, model: str) -> Reply:
    """Return the reply. Raise ValueError if the request does not fit the context."""
    prompt = prompt_tokens(request)
    limit = next((int(request[name]) for name in _LIMIT_FIELDS if request.get(name)), 0)
    if limit < 0 or prompt + limit > CONTEXT:
        raise ValueError(f"This model's maximum context length is {CONTEXT} tokens.")
    tool = _tool_to_call(request)
    if tool:
        return Reply(model, prompt, _spaced(json.dumps(_arguments(tool)).split()), tool["name"])
    words = ANSWER.split()
    goes_on = bool(limit and request.get("ignore_eos"))
    count = limit if goes_on else min(limit or len(words), len(words))
    tokens = _spaced([words[index % len(words)] for index in range(count)])
    return Reply(model, prompt, tokens, is_cut=goes_on or count < len(words))


def prompt_tokens(request: Json) -> int:
    return sum(_words_in(request.get(name)) for name in _PROMPT_FIELDS)


def event(data: Json) -> str:
    """Return one event of a stream. It is named after its type, if it has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _words_in(value: object) -> int:
    if isinstance(value, dict):
        return _words_in(value.get("content") or value.get("text"))
    if isinstance(value, list):
        return sum(map(_words_in, value))
    return len(value.split()) if isinstance(value, str) else 0


def _spaced(words: list[str]) -> list[str]:
    return [words[0], *(f" {word}" for word in words[1:])]


def _tool_to_call(request: Json) -> Json | None:
    """Return the tool that the request demands, or else the first of a few, until it has run."""
    offered = (tool.get("function", tool) for tool in request.get("tools") or ())
    tools = [tool for tool in offered if "name" in tool]
    choice = request.get("tool_choice") or "auto"
    if isinstance(choice, dict):
        choice = choice.get("function", choice).get("name") or choice["type"]
    if choice == "auto":
        last = json.dumps((request.get("messages") or request.get("input") or [""])[-1])
        has_run = any(mark in last for mark in ('"tool"', "tool_result", "function_call_output"))
        return tools[0] if 0 < len(tools) <= FEW_TOOLS and not has_run else None
    return next((tool for tool in tools if choice in ("required", "any", tool["name"])), None)


def _arguments(tool: Json) -> Json:
    schema = tool.get("parameters") or tool.get("input_schema") or {}
    kinds = {name: str(value.get("type")) for name, value in schema.get("properties", {}).items()}
    return {name: _EXAMPLES.get(kinds[name], "simulated") for name in schema.get("required", ())}
