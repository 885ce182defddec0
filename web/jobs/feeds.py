"""Reads each watched job's events once, and shares them among that job's sockets."""

import asyncio
import json
import logging
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cluster import pubsub
from cluster.models.jobs import Event
from tasks.jobs.log import reader
from web.jobs.readers import read

logger = logging.getLogger(__name__)

QUIET_SECONDS = 1
KEPT_PIECES = 40  # a second of a busy job. A socket that is further behind reads for itself


class Piece(NamedTuple):
    after: int
    last: int
    ends: bool
    message: str


class Feed:
    def __init__(self, job_id: int, cursor: int) -> None:
        self.job_id, self._cursor = job_id, cursor
        self._pieces: deque[Piece] = deque(maxlen=KEPT_PIECES)
        self._grown = asyncio.Event()

    async def after(self, cursor: int) -> Piece:
        """Return the events that follow the cursor, and wait for some if there are none."""
        while cursor >= self._cursor:
            await self._grown.wait()
        edge = self._cursor
        for piece in reversed(self._pieces):
            if piece.after == cursor:
                return piece
            if piece.after > cursor:
                edge = piece.after
        # No further than the next shared piece, so that it falls in with the others.
        own = await read(_piece, self.job_id, cursor, min(edge - cursor, reader.BATCH))
        if own:
            return own
        raise LogRemoved

    async def follow(self) -> None:
        with pubsub.listening(pubsub.job_topic(self.job_id)) as wakeup:
            while True:
                try:
                    piece = await read(_piece, self.job_id, self._cursor, reader.BATCH)
                except Exception:
                    logger.exception("could not read the events of job %s", self.job_id)
                    piece = None
                if piece:
                    self._pieces.append(piece)
                    self._cursor = piece.last
                    self._grown.set()
                    self._grown.clear()
                if not piece or piece.last - piece.after < reader.BATCH:
                    await pubsub.wait(wakeup, QUIET_SECONDS)


class LogRemoved(Exception):
    """The log was pruned or deleted while it was being sent."""


_feeds: dict[int, tuple[Feed, asyncio.Task[None]]] = {}
_sockets: Counter[int] = Counter()


@contextmanager
def joined(job_id: int, last_number: int) -> Iterator[Feed]:
    if job_id not in _feeds:
        feed = Feed(job_id, last_number)
        _feeds[job_id] = feed, asyncio.create_task(feed.follow())
    _sockets[job_id] += 1
    try:
        yield _feeds[job_id][0]
    finally:
        _sockets[job_id] -= 1
        if not _sockets[job_id]:
            del _sockets[job_id]
            _feeds.pop(job_id)[1].cancel()


def _piece(job_id: int, cursor: int, most: int) -> Piece | None:
    events = reader.after(job_id, cursor, most)
    if not events:
        return None
    message = json.dumps({"events": events}, separators=(",", ":"))
    return Piece(cursor, events[-1]["number"], events[-1]["kind"] == Event.Kind.END, message)
