"""Keeps very many streams from taking the whole web server, so that pages stay quick.

Passing on a piece costs about the same, however many tokens it holds.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

UNPACED_STREAMS = 64
PIECES_A_SECOND = 3000  # of all streams together, when there are more than that


class Pacer:
    def __init__(self) -> None:
        self._streams = 0

    @contextmanager
    def stream(self) -> Iterator[None]:
        self._streams += 1
        try:
            yield
        finally:
            self._streams -= 1

    async def wait(self, from_engine: asyncio.Transport | None) -> None:
        """Leave a stream's next tokens in its socket for a while, if there are many streams."""
        if self._streams <= UNPACED_STREAMS or not (from_engine and from_engine.is_reading()):
            return
        from_engine.pause_reading()
        try:
            await asyncio.sleep(self._streams / PIECES_A_SECOND)
        finally:
            from_engine.resume_reading()
