"""Serves one request: reads its body, and asks one copy of its model after another."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import partial

from cluster.gateway import limits, routes
from cluster.gateway.bodies import Body, read_body
from cluster.gateway.errors import Refusal, unavailable
from cluster.gateway.offers import Copy
from cluster.gateway.routes import Route
from tasks.gateway.table import Key, Server, Table
from web.asgi_types import Message
from web.gateway.proxy.attempt import Attempt, CopyFailed
from web.gateway.proxy.caller import Caller, HungUp
from web.gateway.proxy.shared import Shared, StoredResponse

RECHECK_SECONDS = 0.2  # a refusal rests on no older reading of the database
SILENT_SECONDS = 5  # for which a request waits on a copy that is known to be lost


class Exchange:
    def __init__(self, shared: Shared, caller: Caller, route: Route, key: Key) -> None:
        self.key = key
        self.attempt: Attempt | None = None  # that is under way
        self._shared = shared
        self._caller = caller
        self._route = route
        self._body: Body | None = None
        self._held_bytes = 0
        self._scope: asyncio.Timeout | None = None
        self._ending: Exception | None = None

    def interrupt(self, reason: Exception) -> None:
        """Make whatever it is waiting for raise `reason`."""
        if self._ending is None or isinstance(self._ending, CopyFailed):
            self._ending = reason
        if self._scope and not self._scope.expired():
            self._scope.reschedule(0)

    def give_up_if_lost(self, table: Table, copies: dict[int, Copy]) -> None:
        """Stop waiting on a silent copy that has died or is cut off, by the latest table."""
        if not self.attempt or time.monotonic() - self.attempt.heard_at < SILENT_SECONDS:
            return
        asked = self.attempt.copy
        now = copies.get(asked.deployment)
        if now is None:
            self.interrupt(CopyFailed(unavailable("model_stopped", f"{asked.name} was stopped.")))
        elif now.state in ("unreachable", "dead"):
            server = table.servers.get(now.deployment)
            if server is None or self._shared.probe(now, server).has_failed:
                self.interrupt(CopyFailed(now.refusal))

    @asynccontextmanager
    async def _interruptible(self) -> AsyncIterator[None]:
        if self._ending and not isinstance(self._ending, CopyFailed):
            raise self._ending
        self._ending = None
        try:
            async with asyncio.timeout(None) as self._scope:
                yield
        except TimeoutError as error:
            raise self._ending or error from None
        finally:
            self._scope = None

    async def run(self) -> None:
        """Answer the caller, or raise `Refusal` or `HungUp`."""
        listener = None
        try:
            async with self._interruptible():
                await self._read_body()
            listener = asyncio.create_task(self._listen())
            await self._ask_copies()
        finally:
            self._drop_body()
            if listener:
                listener.cancel()

    async def _listen(self) -> None:
        await self._caller.hang_up()
        self.interrupt(HungUp())

    async def _read_body(self) -> None:
        headers = self._caller.headers
        if float(headers.get("content-length") or 0) > limits.MAX_BODY_BYTES:
            raise limits.too_large()
        if headers.get("content-encoding", "identity").lower() != "identity":
            summary = "The gateway takes no compressed requests. Turn that off in the client."
            raise Refusal(415, "compressed_request", summary)
        pieces = []
        while True:
            message = await self._next_piece()
            if message["type"] == "http.disconnect":
                raise HungUp
            pieces.append(message["body"])
            self._held_bytes += len(message["body"])
            self._shared.waiting_bytes += len(message["body"])
            if self._held_bytes > limits.MAX_BODY_BYTES:
                raise limits.too_large()
            if self._shared.waiting_bytes > limits.MAX_WAITING_BYTES:
                raise limits.too_much_waiting()
            if not message.get("more_body"):
                break
        if not self._route.response_id:
            self._body = read_body(b"".join(pieces), headers.get("content-type", ""))

    async def _next_piece(self) -> Message:
        try:
            async with asyncio.timeout(limits.STALLED_SECONDS):
                return await self._caller.receive()
        except TimeoutError:
            raise limits.stalled() from None

    def _drop_body(self) -> None:
        self._body = None
        self._shared.waiting_bytes -= self._held_bytes
        self._held_bytes = 0

    async def _ask_copies(self) -> None:
        """Ask one copy after another, until one answers."""
        shared = self._shared
        tried: set[int] = set()
        failure: CopyFailed | None = None
        while True:
            table, ready = await self._ready_copies()
            # Nothing is awaited from here until it counts as running, so a drain cannot miss it.
            untried = [copy for copy in ready if copy.deployment not in tried]
            if failure and not untried:
                break
            conversation = self._body.conversation() if self._body and len(ready) > 1 else None
            copy = shared.balancer.choose(untried, conversation, time.monotonic())
            tried.add(copy.deployment)
            try:
                await self._ask(copy, table.servers[copy.deployment])
                return
            except CopyFailed as failed:
                shared.balancer.note_failure(copy, time.monotonic())
                if self._caller.is_answered:
                    raise failed.refusal from None
                failure = failed
        if not failure.body:
            raise failure.refusal
        await self._caller.answer(failure.refusal.status, failure.body)

    async def _ready_copies(self) -> tuple[Table, list[Copy]]:
        table = await self._shared.state.current()
        try:
            return table, self._ready_in(table)
        except Refusal:  # a launch may just have ended
            table = await self._shared.state.current(RECHECK_SECONDS)
        working = await self._unreachable_but_working(table)
        table = await self._shared.state.current()
        return table, self._ready_in(table, working)

    async def _unreachable_but_working(self, table: Table) -> list[int]:
        probes = {
            copy.deployment: self._shared.probe(copy, table.servers[copy.deployment])
            for copy in self._named_in(table)
            if copy.state == "unreachable" and copy.deployment in table.servers
        }
        return [deployment for deployment, probe in probes.items() if await probe.passes()]

    def _ready_in(self, table: Table, working: Collection[int] = ()) -> list[Copy]:
        copies = self._named_in(table)
        ready = [
            copy
            for copy in copies
            if copy.state == "ready"
            or (copy.deployment in working and copy.deployment in table.servers)
        ]
        if not ready:
            if copies[0].state == "on_request" and self._body:
                self._shared.state.batch.demanded.add(copies[0].deployment)
            raise copies[0].refusal
        stored = self._stored_response()
        return [copy for copy in ready if stored and copy.deployment == stored.deployment] or ready

    def _named_in(self, table: Table) -> list[Copy]:
        """Return the copies that the request names, the nearest to answering first."""
        stored = self._stored_response()
        if self._body:
            copies = table.models.named(self._body.model, self.key.clusters)
        else:
            visible = (copy for copy in table.models.copies if copy.cluster in self.key.clusters)
            copies = [copy for copy in visible if stored and copy.deployment == stored.deployment]
        if not copies:
            raise _unknown_response()
        return copies

    def _stored_response(self) -> StoredResponse | None:
        """Return the earlier response that the request names. It must be the caller's own."""
        named = self._body.previous_response if self._body else self._route.response_id
        stored = self._shared.responses.get(named) if named else None
        if named and not (stored and stored.user == self.key.user):
            raise _unknown_response()
        return stored

    async def _ask(self, copy: Copy, server: Server) -> None:
        shared = self._shared
        link = shared.link_to(copy.deployment, server)
        attempt = self.attempt = Attempt(self._caller, copy, link, self._body)
        if self._route.path == routes.RESPONSES:
            attempt.meter.on_response_id = partial(shared.note_response, self.key, copy)
        shared.balancer.running[copy.deployment] += 1
        try:
            async with self._interruptible():
                await attempt.run(shared.pacer, on_stream=self._drop_body)
        except BaseException as error:
            if self._caller.is_answered or isinstance(error, HungUp):
                attempt.cut_short()
                shared.count(self.key, self._route, copy, attempt.meter)
            raise
        finally:
            self.attempt = None
            shared.balancer.running[copy.deployment] -= 1
            shared.state.batch.used.add(copy.deployment)
        if attempt.status < 300:
            shared.count(self.key, self._route, copy, attempt.meter)
        await attempt.finish()


def _unknown_response() -> Refusal:
    message = (
        "The gateway knows no such response of yours. It forgets them when the panel or the model"
        " restarts. Send the whole conversation instead."
    )
    return Refusal(404, "response_not_found", message)
