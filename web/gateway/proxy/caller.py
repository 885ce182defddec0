"""`Caller`: one request at the gateway, from which its body is read and to which answers go."""

import asyncio
from collections.abc import Iterable

from cluster.gateway import errors, routes
from cluster.gateway.errors import Refusal
from web.asgi_types import Message, Receive, Send, headers_of

Headers = Iterable[tuple[bytes, bytes]]

# No cookie counts here, so a page of any site may call with a key.
_ALWAYS = (
    (b"access-control-allow-origin", b"*"),
    (b"access-control-expose-headers", b"*"),
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
)
_JSON = (b"content-type", b"application/json")
LONGEST_RETRY_SECONDS = 60  # the official clients do not wait for longer


class HungUp(Exception):
    """The client has gone."""


class Caller:
    def __init__(self, scope: Message, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"].rstrip("/")
        self.query: str = scope["query_string"].decode("latin-1")
        self.headers = headers_of(scope)
        self.dialect = errors.dialect_of(self.path, "anthropic-version" in self.headers)
        self.receive = receive
        self.is_answered = False  # the response has begun
        self.gets_events = False
        self._send = send

    @property
    def secrets(self) -> list[str]:
        """Return the keys that it gave. Claude Code may give two, of which one is another's."""
        scheme, _, bearer = self.headers.get("authorization", "").partition(" ")
        given = (bearer if scheme.lower() == "bearer" else "", self.headers.get("x-api-key", ""))
        return [secret.strip() for secret in given if secret.strip()]

    async def hang_up(self) -> None:
        """Wait until the client has gone. Its body must have been read."""
        while (await self.receive())["type"] != "http.disconnect":
            await asyncio.sleep(0)

    async def begin(self, status: int, headers: Headers) -> None:
        self.is_answered = True
        start = {"type": "http.response.start", "status": status, "headers": [*headers, *_ALWAYS]}
        await self._send(start)

    async def write(self, data: bytes, more: bool = True) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def answer(self, status: int, body: bytes, headers: Headers = (_JSON,)) -> None:
        await self.begin(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.write(body if self.method != "HEAD" else b"", more=False)

    async def refuse(self, refusal: Refusal) -> None:
        """Send the error. Once other data than events has begun, the connection is just closed."""
        if self.gets_events:
            named_events = self.path not in routes.COMPLETIONS
            await self.write(refusal.as_event(self.dialect, named_events), more=False)
        elif not self.is_answered:
            headers = [_JSON]
            if refusal.retry_after:
                headers.append((b"retry-after", b"%d" % refusal.retry_after))
            if refusal.retry_after > LONGEST_RETRY_SECONDS:
                headers.append((b"x-should-retry", b"false"))
            if refusal.status == 401:
                headers.append((b"www-authenticate", b"Bearer"))
            await self.answer(refusal.status, refusal.as_body(self.dialect), headers)

    async def allow_browser(self) -> None:
        """Answer the question that a browser asks, without a key, before it calls another site."""
        asked = self.headers.get("access-control-request-headers", "")
        allowed = [
            (b"access-control-allow-methods", b"GET, POST"),
            (b"access-control-allow-headers", asked.encode("latin-1")),
            (b"access-control-max-age", b"3600"),
        ]
        await self.answer(200, b"", allowed)
