"""Keeps the gateway's copy of the database current, and hands its counts to the database.

Everything here runs in the web server's event loop, apart from the queries, which have two threads.
"""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import TypeVar

from django.db import DatabaseError, InterfaceError, connection

from cluster import pubsub
from cluster.gateway.errors import unavailable
from tasks.gateway import ledger
from tasks.gateway.table import Table, read_table
from tasks.health import monitor

READ_SECONDS = 1  # between readings, while requests come
STALE_SECONDS = 2  # a request waits for a new reading if the last one is older
STOP_SECONDS = 3

Value = TypeVar("Value")


class State:
    def __init__(self) -> None:
        self.batch = ledger.Batch()
        self.spent: Counter[tuple[date, int]] = Counter()  # tokens, by day and key
        self.table: Table | None = None
        self._read_at = float("-inf")
        self._changes = -1
        self._reading = asyncio.Lock()
        self._reader = ThreadPoolExecutor(1, "gateway-read")
        self._writer = ThreadPoolExecutor(1, "gateway-write")
        self._writing = threading.Lock()
        self._storing: asyncio.Task[None] | None = None

    async def current(self, max_age: float = STALE_SECONDS) -> Table:
        """Return the table, with every change that was announced before this call."""
        oldest = time.monotonic() - max_age
        changes = pubsub.changes()
        if self._changes < changes or self._read_at < oldest:
            async with self._reading:
                if self._changes < changes or self._read_at < oldest:
                    await self._read()
        if self.table is None:
            message = "The panel cannot read its database. Its pages and its log say why."
            raise unavailable("panel_fault", message)
        return self.table

    async def _read(self) -> None:
        """Read the table. While the database fails, nobody can change it, so the last one stays."""
        began = time.monotonic()
        changes = pubsub.changes()
        try:
            if self.table is None:
                self.spent = await _query(self._reader, ledger.spent_today)
            self.table = await _query(self._reader, read_table)
        except (DatabaseError, InterfaceError) as error:
            monitor.log_failure("the gateway could not read the database", error)
            began = time.monotonic()
        self._read_at = began
        self._changes = changes

    def store_soon(self) -> None:
        """Begin to store the batch, unless the last one still waits for the database."""
        if self.batch and (self._storing is None or self._storing.done()):
            self._storing = asyncio.create_task(self._store())

    async def _store(self) -> None:
        batch = self.batch
        self.batch = ledger.Batch()
        try:
            await _query(self._writer, lambda: self._write(batch))
        except Exception as error:
            self.batch.take_back(batch)
            monitor.log_failure("the gateway could not store its counts", error)
            await asyncio.sleep(STOP_SECONDS)

    def store_before_exit(self) -> None:
        """Store what is left. A signal's handler calls it, so the event loop stands still.

        It uses no thread pool: the signal may have come while the loop held the lock of all pools.
        """
        batch = self.batch
        self.batch = ledger.Batch()
        writer = threading.Thread(target=self._write, args=(batch,), daemon=True)
        writer.start()
        writer.join(STOP_SECONDS)

    def _write(self, batch: ledger.Batch) -> None:
        with self._writing:  # an empty batch still waits for the one before it
            if batch:
                ledger.store(batch)


async def _query(thread: ThreadPoolExecutor, function: Callable[[], Value]) -> Value:
    def run() -> Value:
        # The database may have closed the connection since it was last used.
        if connection.connection is not None and not connection.is_usable():
            connection.close()
        try:
            return function()
        except (DatabaseError, InterfaceError):
            connection.close()
            raise

    return await asyncio.get_running_loop().run_in_executor(thread, run)
