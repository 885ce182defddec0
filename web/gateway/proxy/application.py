"""The gateway: the ASGI application behind `/v1`. It checks keys and limits, and lists models."""

import asyncio
import json
import logging
from typing import TYPE_CHECKING

from django.utils import timezone

from cluster import pubsub
from cluster.gateway import limits, offers, routes
from cluster.gateway.errors import Refusal
from cluster.models.team import digest
from tasks.gateway.table import Key, Table
from web.asgi_types import Message, Receive, Send
from web.gateway.proxy.caller import Caller, HungUp
from web.gateway.proxy.shared import Shared
from web.gateway.proxy.state import READ_SECONDS

if TYPE_CHECKING:
    from web.gateway.proxy.exchange import Exchange

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.25  # between writes, while requests come
IDLE_SECONDS = 30  # between readings, while none come


class Gateway:
    def __init__(self) -> None:
        self._shared = Shared()
        self._exchanges: set[Exchange] = set()
        self._upkeep: asyncio.Task[None] | None = None
        self._woken = asyncio.Event()

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        """Start its background work. Jobs that drain a model need that before any request comes."""
        if self._upkeep is None or self._upkeep.done():
            self._upkeep = loop.create_task(self._keep_up())

    def stop(self) -> None:
        self._shared.state.store_before_exit()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        self.start(asyncio.get_running_loop())
        caller = Caller(scope, receive, send)
        try:
            await self._serve(caller)
        except HungUp:
            pass
        except Refusal as refusal:
            await caller.refuse(refusal)
        except Exception:
            logger.exception("the gateway met a bug")
            message = "Patchbay met a bug. The panel's log has the details."
            await caller.refuse(Refusal(500, "panel_bug", message))

    async def _serve(self, caller: Caller) -> None:
        if caller.method == "OPTIONS":
            return await caller.allow_browser()
        table = await self._shared.state.current()
        key = _key_of(caller, table)
        self._woken.set()
        route = routes.route_of(caller.method, caller.path)
        if routes.is_listing(route.path):
            return await caller.answer(200, json.dumps(_listing(caller, table, key)).encode())
        self._check_limits(key)
        # Imported only now: aiohttp takes memory that a panel without callers need not spend.
        from web.gateway.proxy.exchange import Exchange

        exchange = Exchange(self._shared, caller, route, key)
        self._exchanges.add(exchange)
        self._shared.running_by_key[key.id] += 1
        try:
            await exchange.run()
        finally:
            self._exchanges.remove(exchange)
            self._shared.running_by_key[key.id] -= 1

    def _check_limits(self, key: Key) -> None:
        if key.daily_tokens is not None:
            now = timezone.now()
            spent = self._shared.state.spent[now.date(), key.id]
            if spent >= key.daily_tokens:
                raise limits.over_tokens(key.name, key.daily_tokens, spent, now)
        running = self._shared.running_by_key[key.id]
        if key.max_requests is not None and running >= key.max_requests:
            raise limits.over_requests(key.name, key.max_requests)
        if len(self._exchanges) >= limits.MAX_REQUESTS:
            raise limits.too_many()

    async def _keep_up(self) -> None:
        """Store counts and act on changes while there is work, and otherwise wait for some."""
        with pubsub.listening(pubsub.GATEWAY) as self._woken:
            while True:
                is_busy = True
                try:
                    is_busy = await self._tick()
                except Refusal:  # the database cannot be read, which is logged
                    await asyncio.sleep(READ_SECONDS)
                except Exception:
                    logger.exception("the gateway's upkeep met a bug")
                    await asyncio.sleep(IDLE_SECONDS)
                await asyncio.sleep(TICK_SECONDS)
                if not (is_busy or self._exchanges or self._shared.state.batch):
                    await pubsub.wait(self._woken, IDLE_SECONDS)

    async def _tick(self) -> bool:
        """Do one round of upkeep, and say whether a job is waiting for the next."""
        shared = self._shared
        table = await shared.state.current(READ_SECONDS)
        self._end_what_may_not_go_on(table)
        running = shared.balancer.running
        batch = shared.state.batch
        batch.used.update(+running)
        # A closed model that has stopped needs no more reports.
        live = {copy.deployment for copy in table.models.copies if copy.state != "dead"}
        batch.draining = {n: (at, running[n]) for n, at in table.closed.items() if n in live}
        is_busy = bool(batch.draining)
        shared.state.store_soon()
        await shared.end_old_links(table)
        return is_busy

    def _end_what_may_not_go_on(self, table: Table) -> None:
        """End the requests whose key is no longer good, and those that wait on a lost copy."""
        copies = {copy.deployment: copy for copy in table.models.copies}
        for exchange in self._exchanges:
            key = table.keys.get(exchange.key.digest)
            asked = exchange.attempt.copy if exchange.attempt else None
            if key is None or not _is_current(key):
                exchange.interrupt(_unknown_key())
            elif asked and not (key.may_use_models and asked.cluster in key.clusters):
                exchange.interrupt(_not_allowed(key))
            else:
                exchange.give_up_if_lost(table, copies)


def _key_of(caller: Caller, table: Table) -> Key:
    secrets = caller.secrets
    if not secrets:
        message = (
            "This needs a key, as `Authorization: Bearer KEY` or `x-api-key: KEY`."
            " Make one on Patchbay's Connect page."
        )
        raise Refusal(401, "missing_api_key", message)
    known = (table.keys.get(digest(secret)) for secret in secrets)
    key = next((key for key in known if key and _is_current(key)), None)
    if key is None:
        raise _unknown_key()
    if not key.may_use_models:
        raise _not_allowed(key)
    return key


def _is_current(key: Key) -> bool:
    return key.expires_at is None or key.expires_at > timezone.now()


def _unknown_key() -> Refusal:
    message = (
        "The panel does not know this key: it may have expired or been revoked."
        " Make one on Patchbay's Connect page. A model's own key works only at its own address."
    )
    return Refusal(401, "invalid_api_key", message)


def _not_allowed(key: Key) -> Refusal:
    message = (
        f"The key “{key.name}” may not use these models. That needs the user role on their cluster,"
        " from an admin, and a key from Patchbay's Connect page."
    )
    return Refusal(403, "key_not_allowed", message)


def _listing(caller: Caller, table: Table, key: Key) -> dict[str, object]:
    name = caller.path.removeprefix(routes.MODELS).removeprefix("/")
    if not name:
        return offers.listing(table.models.offers(key.clusters), caller.dialect)
    copy = table.models.named(name, key.clusters)[0]
    return offers.Offer(name, copy).to_json(caller.dialect)


gateway = Gateway()
