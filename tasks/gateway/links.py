"""Connects the gateway to one model's server: directly if it can, and else through SSH."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from aiohttp.client_proto import ResponseHandler

from tasks.gateway.table import Server
from tasks.remote.tunnel import Tunnel

DIRECT_SECONDS = 1.5  # enough for one lost packet
TRY_DIRECT_AGAIN_SECONDS = 300
IDLE_SECONDS = 2  # engines close an idle connection after 5
OPENING_THREADS = 8


class Link(aiohttp.BaseConnector):
    def __init__(self, server: Server) -> None:
        super().__init__(limit=0, keepalive_timeout=IDLE_SECONDS)
        self.server = server
        self.session = aiohttp.ClientSession(
            connector=self,
            connector_owner=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),  # none: an answer may take an hour
            auto_decompress=False,
            skip_auto_headers=("Accept-Encoding", "User-Agent"),
        )
        self._tunnel = Tunnel(server.head)
        self._threads = ThreadPoolExecutor(OPENING_THREADS, "gateway-ssh")
        self._local = urlsplit(server.local_url)
        self._direct: str | None = None  # the address to call; empty for none, None until known
        self._blocked_until = 0.0

    async def end(self) -> None:
        await self.session.close()
        await self.close()
        self._threads.submit(self._tunnel.close)
        self._threads.shutdown(wait=False)

    async def _create_connection(self, req: Any, traces: Any, timeout: Any) -> ResponseHandler:
        host = self._local.hostname or ""
        port = self._local.port or 80
        if self._direct is None:
            self._direct = await self._in_thread(self._direct_address)
        tries_direct = bool(self._direct) and time.monotonic() > self._blocked_until
        if tries_direct:
            with suppress(OSError):
                async with asyncio.timeout(DIRECT_SECONDS):
                    return (await self._loop.create_connection(self._factory, self._direct, port))[
                        1
                    ]
        joined = await self._in_thread(self._tunnel.connect, host, port)
        if tries_direct:  # the server runs, so a firewall is in the way
            self._blocked_until = time.monotonic() + TRY_DIRECT_AGAIN_SECONDS
        return (await self._loop.create_connection(self._factory, sock=joined))[1]

    def _direct_address(self) -> str:
        """Return the node's own address, if the server listens there."""
        address = self._tunnel.own_address()
        listens_everywhere = urlsplit(self.server.endpoint).hostname != self._local.hostname
        return address if listens_everywhere or address == self._local.hostname else ""

    def _in_thread(self, function: Callable[..., Any], *arguments: object) -> "asyncio.Future[Any]":
        return self._loop.run_in_executor(self._threads, function, *arguments)
