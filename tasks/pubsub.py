"""Tells open pages that there is something new to read. It carries no news: a ring may be lost without a word."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from channels.layers import get_channel_layer

logger = logging.getLogger(__name__)

PANEL = "panel"  # anything but a job's events has changed
GROUP = "bell"  # each web server joins it once, however many sockets it has
RETRY_SECONDS = 1
REJOIN_SECONDS = 30  # a group forgets its members after a day, and when Redis restarts

_loop: asyncio.AbstractEventLoop | None = None
_choosing = threading.Lock()
_listeners: dict[asyncio.Event, str] = {}
_panel_rung_at = float("-inf")


def job_topic(job_id: int) -> str:
    return f"job-{job_id}"


def use_loop(loop: asyncio.AbstractEventLoop) -> None:
    """The web server offers its own loop, since the in-memory layer works in no other."""
    global _loop
    _loop = loop


def publish(topic: str = PANEL) -> None:
    """Returns at once, from any thread."""
    with _choosing:
        if _loop is None or _loop.is_closed():
            loop = asyncio.new_event_loop()
            use_loop(loop)
            threading.Thread(target=loop.run_forever, daemon=True, name="bell").start()
        assert _loop
        asyncio.run_coroutine_threadsafe(_send(topic), _loop)


@contextmanager
def listening(topic: str) -> Iterator[asyncio.Event]:
    """Each ring sets the event."""
    _relay(asyncio.get_running_loop())
    _listeners[rung := asyncio.Event()] = topic
    try:
        yield rung
    finally:
        del _listeners[rung]


def panel_rung_at() -> float:
    """The `time.monotonic()` of the last such ring that was heard here."""
    return _panel_rung_at


async def wait(rung: asyncio.Event, seconds: float) -> bool:
    """Whether it rang, since the last wait or within this time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await rung.wait()
    rang = rung.is_set()
    rung.clear()
    return rang


async def _send(topic: str) -> None:
    try:
        await get_channel_layer().group_send(GROUP, {"type": "ring", "topic": topic})
    except Exception as error:
        logger.debug("could not ring %s: %s", topic, error)


@lru_cache(1)
def _relay(loop: asyncio.AbstractEventLoop) -> asyncio.Task[None]:
    return loop.create_task(_pass_rings_on())


async def _pass_rings_on() -> None:
    layer = get_channel_layer()
    channel = await layer.new_channel()
    while True:
        try:
            await layer.group_add(GROUP, channel)
            with suppress(TimeoutError):
                async with asyncio.timeout(REJOIN_SECONDS):
                    while True:
                        _wake((await layer.receive(channel))["topic"])
        except Exception as error:
            logger.debug("could not hear the bell: %s", error)
            await asyncio.sleep(RETRY_SECONDS)


def _wake(topic: str) -> None:
    global _panel_rung_at
    if topic == PANEL:
        _panel_rung_at = time.monotonic()
    for rung, wanted in _listeners.items():
        if wanted == topic:
            rung.set()
