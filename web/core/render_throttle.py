"""Open pages are told of a change in turn. Told at once, they would all ask at once, and everybody would wait."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache

from django.http import HttpRequest, HttpResponse

from web.core.middleware import API_PREFIX

SHORTEST_SECONDS = (
    0.03  # time for the page that was told last to ask, and room for a click after each drawing
)
LONGEST_SECONDS = 0.25
LOOK_SECONDS = 0.01

_drawing: set[object] = set()
_easel = threading.Lock()
_last_turn = _last_drawn = float("-inf")


def note_drawing(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Pages are drawn one at a time, as Python's threads only slow each other down; but none waits long for that.

    Forms and the API are left out, since they may only be waiting.
    """

    def respond(request: HttpRequest) -> HttpResponse:
        global _last_drawn
        if request.method != "GET" or request.path_info.startswith(f"/{API_PREFIX}"):
            return get_response(request)
        _drawing.add(request)
        alone = _easel.acquire(timeout=LONGEST_SECONDS)
        try:
            return get_response(request)
        finally:
            _last_drawn = time.monotonic()
            _drawing.discard(request)
            if alone:
                _easel.release()

    return respond


@asynccontextmanager
async def turn() -> AsyncIterator[None]:
    """Begins once no page is being drawn, so a busy panel is a little behind rather than slow to a click."""
    global _last_turn
    async with _queue(asyncio.get_running_loop()):
        while time.monotonic() - _last_turn < LONGEST_SECONDS and _is_busy():
            await asyncio.sleep(LOOK_SECONDS)
        yield
        _last_turn = time.monotonic()


def _is_busy() -> bool:
    return bool(_drawing) or time.monotonic() - max(_last_turn, _last_drawn) < SHORTEST_SECONDS


@lru_cache(1)
def _queue(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
