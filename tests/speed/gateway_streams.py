"""Holds many streams open through the gateway, and watches the panel's memory and pages meanwhile."""

import asyncio
import json
import re
import statistics
import time
from pathlib import Path

import aiohttp

from tests.speed.setting import percentile

STREAMS = 256
TOKENS_A_SECOND = 50
PAGES = ("/", "/clusters/lab/", "/clusters/lab/deployments", "/jobs")
PAUSE_SECONDS = 0.2  # between pages
NUMBER = re.compile(rb'"content": "(\d+) "')


def hold(panel, key, model, session, seconds):
    return asyncio.run(_hold(panel, key, model, session, seconds))


async def _hold(panel, key, model, session, seconds):
    count = seconds * TOKENS_A_SECOND
    body = {"model": model, "messages": [], "stream": True}
    body |= {"max_tokens": count, "interval": 1 / TOKENS_A_SECOND}
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(panel.url, connector=connector) as client:
        for page in PAGES:
            await _time_page(client, page, session)
        at_rest = []
        for page in PAGES * 10:
            await asyncio.sleep(PAUSE_SECONDS)
            at_rest.append(await _time_page(client, page, session))
        streams = asyncio.gather(*(_stream(client, key, body) for _ in range(STREAMS)))
        pages, memory = [], []
        while not streams.done():
            await asyncio.sleep(PAUSE_SECONDS)
            pages.append(await _time_page(client, PAGES[len(pages) % len(PAGES)], session))
            memory.append(_resident_mb(panel.process.pid))
    ends = streams.result()
    return {
        "streams": STREAMS,
        "seconds": seconds,
        "tokens": STREAMS * count,
        "tokens_lost": STREAMS * count - sum(received for received, _ in ends),
        "slowest_stream_seconds": round(max(took for _, took in ends), 2),
        "memory_mb_after_a_quarter": memory[len(memory) // 4],
        "memory_mb_at_the_end": memory[-1],
        "page_ms_median_at_rest": round(statistics.median(at_rest)),
        "page_ms_median": round(statistics.median(pages)),
        "page_ms_95th": round(percentile(pages, 0.95)),
    }


async def _stream(client, key, body):
    """Returns how many tokens came in their order, and how long all took."""
    began, received, rest = time.monotonic(), 0, b""
    headers = {"Authorization": f"Bearer {key}"}
    async with client.post(
        "/v1/chat/completions", data=json.dumps(body), headers=headers
    ) as answer:
        async for piece in answer.content.iter_any():
            whole, _, rest = (rest + piece).rpartition(b"\n\n")
            for number in NUMBER.findall(whole):
                received += int(number) == received
    return received, time.monotonic() - began


async def _time_page(client, page, session):
    began = time.perf_counter()
    headers = {"Cookie": f"patchbay_session={session}"}
    async with client.get(page, headers=headers, allow_redirects=False) as answer:
        await answer.read()
        assert answer.status == 200, (page, answer.status)
    return 1000 * (time.perf_counter() - began)


def _resident_mb(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024
