"""Sends a request to one copy of its model, and passes that copy's answer back."""

import time
from collections.abc import Callable
from functools import partial

import aiohttp
from yarl import URL

from cluster.gateway import errors, limits, routes
from cluster.gateway.bodies import Body
from cluster.gateway.errors import Refusal, unavailable
from cluster.gateway.metering import Meter
from cluster.gateway.offers import Copy
from cluster.redaction import MASK
from cluster.results import Problem
from tasks.gateway.links import Link
from web.gateway.proxy.caller import Caller
from web.gateway.proxy.pacing import Pacer

PASSED_TO_ENGINE = ("accept", "anthropic-version", "anthropic-beta", "openai-beta", "x-request-id")
PASSED_TO_CALLER = (b"content-type", b"x-request-id", b"request-id", b"retry-after")
STALE_SECONDS = 1  # within which a connection fails that the engine had closed already
EVENTS = "text/event-stream"


class CopyFailed(Exception):
    """The copy gave no usable answer, and another may. `body` is its own error, if that will do."""

    def __init__(self, refusal: Refusal, body: bytes = b"") -> None:
        self.refusal = refusal
        self.body = body


class Attempt:
    def __init__(self, caller: Caller, copy: Copy, link: Link, body: Body | None) -> None:
        self.copy = copy
        self.heard_at = time.monotonic()
        self.status = 0  # of the engine's answer
        self._caller = caller
        self._link = link
        self._body = body
        self._headers: list[tuple[bytes, bytes]] = []
        self._rest = b""
        self._prompt_estimate = 0
        sends_usage = link.server.always_sends_usage or caller.path not in routes.COMPLETIONS
        self._asks_for_usage = bool(not sends_usage and body and body.streams_without_usage)
        self.meter = Meter(hides_usage=self._asks_for_usage)

    async def run(self, pacer: Pacer, on_stream: Callable[[], None]) -> None:
        """Pass a stream on as it comes, or read any other answer whole. `finish` sends the rest.

        So a caller gets all of an answer that is not streamed, or else an error.
        """
        try:
            async with await self._send() as answer:
                self.status = answer.status
                lowered = ((name.lower(), value) for name, value in answer.raw_headers)
                self._headers = [header for header in lowered if header[0] in PASSED_TO_CALLER]
                if answer.status >= 300:
                    self._rest = self._readable_error(await self._read_whole(answer))
                elif answer.content_type == "application/json":
                    self._rest = await self._read_whole(answer)
                    self.meter.read(self._rest)
                else:
                    self._drop_body()
                    on_stream()
                    with pacer.stream():
                        await self._stream(answer, pacer)
        except (aiohttp.ClientError, OSError, Problem) as error:
            raise CopyFailed(self._no_answer(error)) from None

    async def finish(self) -> None:
        if self._caller.is_answered:
            await self._caller.write(self._rest, more=False)
        else:
            await self._caller.answer(self.status, self._rest, self._headers)

    def cut_short(self) -> None:
        """Estimate the usage of an answer that will not end."""
        self._drop_body()
        self.meter.cut_short(self._prompt_estimate)

    def _drop_body(self) -> None:
        if self._body:
            self._prompt_estimate = self._body.estimate_tokens()
        self._body = None

    async def _send(self) -> aiohttp.ClientResponse:
        caller = self._caller
        server = self._link.server
        given = caller.headers
        headers = {name: given[name] for name in PASSED_TO_ENGINE if name in given}
        headers |= server.authorization
        data = None
        if self._body:
            headers["content-type"] = self._body.content_type
            model = self.copy.served_as(self._body.model)
            data = self._body.for_engine(model, self._asks_for_usage)
        query = f"?{caller.query}" if caller.query else ""
        url = URL(f"{server.local_url}{caller.path}{query}", encoded=True)
        request = partial(self._link.session.request, data=data, allow_redirects=False)
        began = time.monotonic()
        try:
            return await request(caller.method, url, headers=headers)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
            if time.monotonic() - began > STALE_SECONDS:  # the engine has worked on it
                raise
            return await request(caller.method, url, headers=headers)

    async def _stream(self, answer: aiohttp.ClientResponse, pacer: Pacer) -> None:
        caller = self._caller
        caller.gets_events = answer.content_type == EVENTS
        await caller.begin(answer.status, [*self._headers, (b"x-accel-buffering", b"no")])
        while piece := await answer.content.readany():
            self.heard_at = time.monotonic()
            if caller.gets_events:
                piece = self.meter.feed(piece)
                if self.meter.unfinished_bytes > limits.MAX_ANSWER_BYTES:
                    raise limits.answer_too_large(self.copy.name)
            if piece:
                await caller.write(piece)
            if answer.connection:  # else the whole answer has arrived
                await pacer.wait(answer.connection.transport)
        self._rest = self.meter.finish()

    async def _read_whole(self, answer: aiohttp.ClientResponse) -> bytes:
        pieces = []
        while piece := await answer.content.readany():
            pieces.append(piece)
            if answer.content.total_bytes > limits.MAX_ANSWER_BYTES:
                raise limits.answer_too_large(self.copy.name)
        return b"".join(pieces)

    def _readable_error(self, body: bytes) -> bytes:
        """Return the engine's error if the caller's client can read it, and else raise one."""
        api_key = self._link.server.api_key
        if api_key:
            body = body.replace(api_key.encode(), MASK.encode())
        caller = self._caller
        refusal = errors.from_engine(self.status, body, caller.dialect, self.copy.name, caller.path)
        if refusal is None and self.status >= 500:
            raise CopyFailed(Refusal(self.status, "engine_error", ""), body)
        if refusal is None:
            return body
        raise CopyFailed(refusal) if refusal.status >= 500 else refusal

    def _no_answer(self, error: Exception) -> Refusal:
        name = self.copy.name
        if isinstance(error, Problem):
            return unavailable("model_unreachable", f"{name} cannot be reached. {error}")
        what = "broke off its answer" if self._caller.is_answered else "does not answer"
        message = f"{name} {what}. It may have died: its page in Patchbay will say why."
        return unavailable("model_dead", message)
