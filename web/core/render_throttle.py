"""Renders one page at a time, and tells open pages of a change one after another.

If all were told at once, they would all reload at once, and everybody would wait.
"""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache

from django.http import HttpRequest, HttpResponse

from web.core.middleware import Respond, is_api

# Time for the page that was told last to reload, and room for a click after each rendering.
SHORTEST_SECONDS = 0.03
LONGEST_SECONDS = 0.25
POLL_SECONDS = 0.01

_rendering: set[object] = set()
_render_lock = threading.Lock()
_last_turn = _last_rendered = float("-inf")


def one_page_at_a_time(get_response: Respond) -> Respond:
    """Render pages in turn, as Python's threads only slow each other down. None waits long.

    Forms and the API are left out, since they may only be waiting.
    """

    def respond(request: HttpRequest) -> HttpResponse:
        global _last_rendered
        if request.method != "GET" or is_api(request):
            return get_response(request)
        _rendering.add(request)
        locked = _render_lock.acquire(timeout=LONGEST_SECONDS)
        try:
            return get_response(request)
        finally:
            _last_rendered = time.monotonic()
            _rendering.discard(request)
            if locked:
                _render_lock.release()

    return respond


@asynccontextmanager
async def turn() -> AsyncIterator[None]:
    """Wait until no page is being rendered, so that a busy panel stays quick to a click."""
    global _last_turn
    async with _queue(asyncio.get_running_loop()):
        while time.monotonic() - _last_turn < LONGEST_SECONDS and _is_busy():
            await asyncio.sleep(POLL_SECONDS)
        yield
        _last_turn = time.monotonic()


def _is_busy() -> bool:
    return bool(_rendering) or time.monotonic() - max(_last_turn, _last_rendered) < SHORTEST_SECONDS


@lru_cache(1)
def _queue(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
