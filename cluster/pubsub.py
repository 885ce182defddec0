"""Tells open pages that there is something new to read in the database.

A notification carries no data, because the channel layer may silently drop it.
"""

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
GATEWAY = "gateway"  # a model was closed to new requests, or opened again
GROUP = "pubsub"  # each web server joins it once, however many sockets it has
RETRY_SECONDS = 1
REJOIN_SECONDS = 30  # a group forgets its members after a day, and when Redis restarts

_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()
_listeners: dict[asyncio.Event, str] = {}
_panel_notified_at = float("-inf")
_changes = 0


def job_topic(job_id: int) -> str:
    return f"job-{job_id}"


def use_loop(loop: asyncio.AbstractEventLoop) -> None:
    """Publish from this loop. The web server's in-memory layer works in no loop but its own."""
    global _loop
    _loop = loop


def publish(topic: str = PANEL) -> None:
    """Notify the topic's listeners. It returns at once, and any thread may call it."""
    global _changes
    _changes += topic in (PANEL, GATEWAY)
    with _loop_lock:
        if _loop is None or _loop.is_closed():
            loop = asyncio.new_event_loop()
            use_loop(loop)
            threading.Thread(target=loop.run_forever, daemon=True, name="pubsub").start()
        assert _loop
        asyncio.run_coroutine_threadsafe(_send(topic), _loop)


@contextmanager
def listening(topic: str) -> Iterator[asyncio.Event]:
    """Yield an event that each notification of the topic sets."""
    _relay(asyncio.get_running_loop())
    event = asyncio.Event()
    _listeners[event] = topic
    try:
        yield event
    finally:
        del _listeners[event]


def panel_notified_at() -> float:
    """Return the `time.monotonic()` at which this process last received the topic PANEL."""
    return _panel_notified_at


def changes() -> int:
    """Return a number that grows with each notification of PANEL or GATEWAY.

    This process's own count as soon as they are published.
    """
    return _changes


async def wait(event: asyncio.Event, seconds: float) -> bool:
    """Wait up to `seconds`, and say whether a notification has come since the last wait."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    notified = event.is_set()
    event.clear()
    return notified


async def _send(topic: str) -> None:
    try:
        await get_channel_layer().group_send(GROUP, {"type": "notify", "topic": topic})
    except Exception as error:
        logger.debug("could not publish %s: %s", topic, error)


@lru_cache(1)
def _relay(loop: asyncio.AbstractEventLoop) -> asyncio.Task[None]:
    return loop.create_task(_receive_forever())


async def _receive_forever() -> None:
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
            logger.debug("could not receive notifications: %s", error)
            await asyncio.sleep(RETRY_SECONDS)


def _wake(topic: str) -> None:
    global _panel_notified_at, _changes
    _changes += topic in (PANEL, GATEWAY)
    if topic == PANEL:
        _panel_notified_at = time.monotonic()
    for event, wanted in _listeners.items():
        if wanted == topic:
            event.set()
