"""How copies share the requests, and what callers get when one fails."""

import asyncio
import json
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from aiohttp import web

from tests.gateway import clients, stand_in
from tests.gateway.proxy.proxy_site import answering
from tests.support.harness import wait_for
from web.gateway.proxy.attempt import STALE_SECONDS


def test_copies_share_conversations_and_each_stays_with_its_copy(site):
    for turn in range(3):
        for topic in range(6):
            messages = [{"role": "user", "content": f"Topic {topic}"}] * (1 + turn)
            assert site.post(json={"model": "twin", "messages": messages}).status_code == 200
    for engine in site.twins:
        topics = Counter(json.loads(body)["messages"][0]["content"] for *_, body in engine.seen)
        assert list(topics.values()) == [3, 3, 3]


def test_a_copy_that_fails_is_passed_over(site):
    first, second = site.twins
    second.handle = answering(500, {"error": {"message": "The engine has died."}})
    assert [site.ask("twin", say=str(n)).text for n in range(4)] == [stand_in.WHOLE] * 4
    assert len(second.seen) == 1
    first.handle = second.handle
    failed = site.ask("twin")
    assert (failed.status_code, failed.json()["error"]["message"]) == (500, "The engine has died.")
    wait_for(lambda: site.used()[0] == 4)


def test_an_answer_that_breaks_off_is_an_error_and_never_looks_whole(site):
    async def break_off(request):
        streams = (await request.json()).get("stream")
        kind = "text/event-stream" if streams else "application/json"
        response = web.StreamResponse(headers={"Content-Type": kind})
        await response.prepare(request)
        await response.write(b'data: {"type": "ping", "choices": []}\n\ndata: {"half')
        await asyncio.sleep(0.1)
        request.transport.abort()
        return response

    site.solo.handle = break_off
    assert site.ask().status_code == 503
    client = clients.openai_client(site.panel.url, site.key)
    with pytest.raises(openai.APIError, match="solo broke off its answer"):
        list(client.chat.completions.create(model="solo", messages=[], stream=True))
    with pytest.raises(openai.APIError, match="solo broke off its answer"):
        list(client.responses.create(model="solo", input="", stream=True))
    client = clients.anthropic_client(site.panel.url, site.key)
    with pytest.raises(anthropic.APIError, match="solo broke off its answer"):
        list(client.messages.create(model="solo", messages=[], max_tokens=1, stream=True))


def test_a_request_that_the_engine_has_worked_on_is_not_sent_to_it_again(site):
    async def work_and_close(request):
        await asyncio.sleep(STALE_SECONDS + 0.2)
        request.transport.close()
        return web.Response()

    site.solo.handle = work_and_close
    assert site.ask().status_code == 503 and len(site.solo.seen) == 1


def test_an_engines_error_does_not_show_its_key_nor_blame_the_callers(site):
    site.solo.handle = answering(400, {"error": {"message": f"Bad: Bearer {site.solo.key}"}})
    answer = site.ask()
    assert answer.status_code == 400 and site.solo.key not in answer.text
    site.solo.handle = answering(401, {"error": "Unauthorized"})
    assert site.ask().json()["error"]["code"] == "model_key_refused"


def test_a_model_whose_node_has_lost_only_ssh_serves_for_as_long_as_it_answers(site):
    def is_away():
        return "solo" not in [model["id"] for model in site.get("/v1/models").json()["data"]]

    def is_tested():
        site.lab["a"].server.drop_connections()
        return is_away() and len(site.solo.seen) > 1

    async def slow_for_one(request):
        if b"slow" in await request.read():
            await asyncio.to_thread(may_answer.wait, 60)
        return await stand_in.chat(request)

    may_answer = threading.Event()
    site.solo.handle = slow_for_one
    with ThreadPoolExecutor(1) as pool, pytest.MonkeyPatch.context() as patch:
        running = pool.submit(site.ask, say="slow")
        wait_for(lambda: site.solo.running == 1)
        patch.setattr(site.lab["a"].server, "take", socket.socket.close)
        wait_for(is_tested, "a test request", seconds=25)
        assert site.ask().status_code == 200
        may_answer.set()
        assert running.result().status_code == 200

        site.solo.handle = answering(500, {"error": {"message": "A rank is missing."}})
        wait_for(lambda: site.ask().json()["error"].get("code") == "model_unreachable")
    wait_for(lambda: not is_away(), "the node to be back", seconds=60)


def test_a_dead_copy_is_passed_over_and_the_last_one_is_explained(site):
    """It leaves `twin` dead, so it comes last."""

    def kill(node, engine):
        engine.stop()
        site.lab[node].containers["patchbay-twin-rank0"].end(137)

    kill("a", site.twins[0])
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda number: site.ask("twin", say=str(number)), range(8))
        assert [answer.text for answer in answers] == [stand_in.WHOLE] * 8
    kill("b", site.twins[1])
    refused = site.ask("twin")
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
    wait_for(lambda: "twin has stopped" in site.ask("twin").json()["error"]["message"])
