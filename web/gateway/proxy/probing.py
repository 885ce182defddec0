"""Asks a model itself whether it works, while the watcher cannot reach one of its nodes.

Only SSH may be broken. It takes a real request, since an engine answers `/health` without a rank.
"""

import asyncio
import time

import aiohttp

from cluster.gateway.offers import Copy
from cluster.gateway.routes import COMPLETIONS
from cluster.results import Problem
from tasks.gateway.links import Link

ANSWER_SECONDS = 4
KEPT_SECONDS = 5  # for which its result stands


class Probe:
    def __init__(self, copy: Copy, link: Link) -> None:
        self._ended_at = float("inf")
        self._task = asyncio.create_task(self._ask(copy, link))

    @property
    def is_old(self) -> bool:
        return time.monotonic() - self._ended_at > KEPT_SECONDS

    @property
    def has_failed(self) -> bool:
        return self._task.done() and not self._task.result()

    async def passes(self) -> bool:
        return await asyncio.shield(self._task)

    async def _ask(self, copy: Copy, link: Link) -> bool:
        server = link.server
        question = [{"role": "user", "content": "Hi"}]
        body = {"model": copy.served_as(copy.name), "messages": question, "max_tokens": 1}
        url = f"{server.local_url}{COMPLETIONS[0]}"
        try:
            async with (
                asyncio.timeout(ANSWER_SECONDS),
                link.session.post(
                    url, json=body, headers=server.authorization, allow_redirects=False
                ) as answer,
            ):
                return answer.status < 500  # a model for embeddings refuses a chat
        except (aiohttp.ClientError, OSError, Problem):
            return False
        finally:
            self._ended_at = time.monotonic()
