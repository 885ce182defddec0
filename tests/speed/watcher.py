"""One person's browser: it asks what live.js, history.js and job.js would ask, and times each
answer.
"""

import asyncio
import html
import random
import re
import time
from contextlib import suppress

import httpx
from websockets.asyncio.client import connect

PAUSE_SECONDS = 0.15  # live.js's
SECONDS_A_PAGE = (10, 20)
ARRIVAL_SECONDS = 3


class Watcher:
    def __init__(self, url, session, pages, seat, timings):
        self.url, self.pages, self.seat, self.timings = url, pages, seat, timings
        self.cookie = {"Cookie": f"patchbay_session={session}"}
        self.client = httpx.AsyncClient(
            base_url=url, headers=self.cookie, trust_env=False, verify=False, timeout=60
        )
        self.chance = random.Random(seat)
        self.drawn = []  # when each whole page was asked for, and when it came

    async def stay(self, seconds):
        """Opens its own page, and now and then another."""
        page = self.pages[self.seat % len(self.pages)]
        async with self.client:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await asyncio.sleep(self.chance.uniform(0, ARRIVAL_SECONDS))
                    while True:
                        with suppress(TimeoutError):
                            await asyncio.wait_for(
                                self._show(page), self.chance.uniform(*SECONDS_A_PAGE)
                            )
                        page = self.chance.choice(self.pages)

    def lags(self, changes):
        """For each moment of change, the seconds until it had a page from after it."""
        shown = (
            next((came - at for asked, came in self.drawn if asked >= at), None) for at in changes
        )
        return [
            lag for at, lag in zip(changes, shown, strict=True) if lag and at > self.drawn[0][0]
        ]

    async def _show(self, page):
        text, stale, jobs = await self._get(page), asyncio.Event(), set()
        async with asyncio.TaskGroup() as open_page:
            open_page.create_task(self._listen("/ws/panel", stale.set))
            card = re.search(r'data-follow="([^"]+)" data-seconds="([\d.]+)"', text)
            if card:
                open_page.create_task(self._poll(html.unescape(card[1]), max(1, float(card[2]))))
            while True:
                for job in set(re.findall(r'data-job="(\d+)"', text)) - jobs:
                    jobs.add(job)
                    open_page.create_task(self._listen(f"/ws/jobs/{job}?tail=1000", lambda: None))
                await stale.wait()
                stale.clear()
                text = await self._get(page, in_place=True)
                await asyncio.sleep(PAUSE_SECONDS)

    async def _listen(self, path, on_message):
        address = self.url.replace("http", "ws") + path
        async with connect(
            address, origin=self.url, additional_headers=self.cookie, proxy=None
        ) as socket:
            async for _ in socket:
                on_message()

    async def _poll(self, path, seconds):
        while True:
            await asyncio.sleep(seconds)
            await self._get(path, in_place=True)

    async def _get(self, path, in_place=False):
        start = time.perf_counter()
        answer = await self.client.get(path, headers={"HX-Request": "true"} if in_place else {})
        self.timings.append((path, time.perf_counter() - start))
        if "<main" in answer.text:
            self.drawn.append((start, time.perf_counter()))
        assert answer.status_code == 200, (path, answer.status_code)
        return answer.text
