"""The gateway's errors, in the shapes that OpenAI's and Anthropic's clients read."""

import json
from contextlib import suppress
from typing import Any, Literal

Dialect = Literal["openai", "anthropic"]

RETRY_SECONDS = 5
MAX_QUOTED = 500  # characters of an engine's error
_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class Refusal(Exception):
    """An error for a caller. `code` names the cause for programs, and `message` for people."""

    def __init__(self, status: int, code: str, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.retry_after = retry_after

    def to_json(self, dialect: Dialect) -> dict[str, Any]:
        fallback = "api_error" if self.status >= 500 else "invalid_request_error"
        error = {"type": _TYPES.get(self.status, fallback), "message": self.message}
        if dialect == "anthropic":
            return {"type": "error", "error": error}
        return {"error": error | {"param": None, "code": self.code}}

    def as_body(self, dialect: Dialect) -> bytes:
        return json.dumps(self.to_json(dialect)).encode()

    def as_event(self, dialect: Dialect, named_events: bool) -> bytes:
        """Return the event that ends a stream which has already begun."""
        data = self.to_json(dialect)
        if dialect == "openai" and named_events:  # the Responses API has these at the top
            data |= {"type": "error", "code": self.code, "message": self.message}
        name = "event: error\n" if named_events else ""
        return f"{name}data: {json.dumps(data)}\n\n".encode()


def unavailable(code: str, message: str) -> Refusal:
    return Refusal(503, code, message, RETRY_SECONDS)


def invalid(message: str) -> Refusal:
    return Refusal(400, "invalid_request", message)


def dialect_of(path: str, has_anthropic_version: bool) -> Dialect:
    return "anthropic" if has_anthropic_version or "/v1/messages" in path else "openai"


def from_engine(
    status: int, body: bytes, dialect: Dialect, model: str, path: str
) -> Refusal | None:
    """Return an error to send in place of the engine's, or None if that one will do as it is."""
    if status in (401, 403):  # the caller's own key is not at fault
        message = (
            f"{model} refuses the API key that Patchbay holds for it."
            " An operator must launch or adopt it again."
        )
        return Refusal(502, "model_key_refused", message)
    reply = _object_in(body)
    error = reply.get("error")
    has_message = isinstance(error, dict) and isinstance(error.get("message"), str)
    quoted = _quoted(body)
    if status == 503:
        return unavailable("model_unavailable", f"{model} cannot answer now: {quoted}")
    if status in (404, 405) and quoted.lower() in ("not found", "file not found", ""):
        return Refusal(404, "route_not_served", f"The engine of {model} does not serve {path}.")
    if has_message and (dialect == "openai" or reply.get("type") == "error"):
        return None
    message = quoted or f"{model} answered {status}."
    return Refusal(status if status >= 400 else 502, "engine_error", message)


def _object_in(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        reply = json.loads(body)
        if isinstance(reply, dict):
            return reply
    return {}


def _quoted(body: bytes) -> str:
    """Return the message in an engine's error, wherever that engine puts it."""
    reply = _object_in(body)
    error = reply.get("error")
    inner = error.get("message") if isinstance(error, dict) else error
    message = inner or reply.get("message") or reply.get("detail") or body.decode(errors="replace")
    return " ".join(str(message)[:MAX_QUOTED].split())
