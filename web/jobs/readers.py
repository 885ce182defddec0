"""Reads the database for sockets, on threads that keep their connections.

Opening a connection costs more than a read.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import Error, connection

T = TypeVar("T")

_threads = ThreadPoolExecutor(3, "reader")


async def read(function: Callable[..., T], *args: object) -> T:
    def attempt() -> T:
        try:
            return function(*args)
        except Error:  # the database may have restarted since this thread last read
            connection.close()
            return function(*args)

    return await asyncio.get_running_loop().run_in_executor(_threads, attempt)
