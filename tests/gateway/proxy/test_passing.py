"""What passes through the gateway, in both directions."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from aiohttp import web

from cluster.gateway import limits
from cluster.gateway.errors import Refusal
from cluster.gateway.routes import Route
from tests.gateway import clients, stand_in
from tests.gateway.proxy.proxy_site import CHAT, ENDLESS, answering, silent
from tests.support import nginx
from tests.support.harness import HTTP, wait_for
from web.gateway.proxy import pacing
from web.gateway.proxy.caller import Caller
from web.gateway.proxy.exchange import Exchange
from web.gateway.proxy.shared import Shared


def test_the_engine_gets_its_own_key_and_name_and_nothing_of_the_callers(site):
    body = (
        '{"model": "SOLO", "seed": 123456789012345678901234567890, "top_p": 1.10, "x": "\\u00e9"}'
    )
    extras = {"x-api-key": site.key, "Cookie": "patchbay_session=1", "anthropic-beta": "tools"}
    answer = HTTP.post(f"{site.panel.url}{CHAT}?beta=true", content=body, headers=extras)
    assert answer.text == stand_in.WHOLE
    [(path, headers, passed)] = site.solo.seen
    assert path == f"{CHAT}?beta=true" and headers["anthropic-beta"] == "tools"
    assert headers["Authorization"] == f"Bearer {site.solo.key}"
    assert site.key not in str(headers) and "Cookie" not in headers
    assert passed.decode() == body.replace("SOLO", "acme/solo").replace(" ", "")


@pytest.mark.parametrize("options", [{}, {"stream_options": {"include_usage": True}}])
def test_a_stream_is_counted_and_is_what_the_engine_would_have_sent(site, options):
    body = {"model": "acme/solo", "stream": True, "max_tokens": 5} | options
    direct = HTTP.post(f"http://127.0.0.1:{site.solo.port}{CHAT}", json=body)
    assert site.post(json=body).content == direct.content
    wait_for(lambda: site.used() == [1, 7, 5])


def test_streams_that_are_paced_arrive_whole_and_leave_their_connections_usable(site):
    count = pacing.UNPACED_STREAMS + 6
    body = {"model": "solo", "stream": True, "max_tokens": 20, "interval": 0.005}
    all_have_come = asyncio.Barrier(count)

    async def together(request):
        await all_have_come.wait()
        return await stand_in.chat(request)

    expected = HTTP.post(f"http://127.0.0.1:{site.solo.port}{CHAT}", json=body).text
    site.solo.handle = together
    with ThreadPoolExecutor(count) as pool:
        assert set(pool.map(lambda _: site.post(json=body).text, range(2 * count))) == {expected}
    wait_for(lambda: site.used() == [2 * count, 14 * count, 40 * count], "the counts")


def test_hanging_up_on_a_stream_frees_the_engine_and_counts_what_came(site):
    with site.streaming() as lines:
        next(lines), next(lines)
        assert site.solo.running == 1
    wait_for(lambda: site.solo.running == 0)
    wait_for(lambda: site.used()[2] >= 3)


def test_hanging_up_before_any_answer_frees_the_engine(site):
    site.solo.handle = silent
    request = f"POST {CHAT} HTTP/1.1\r\nHost: a\r\nx-api-key: {site.key}\r\nContent-Length: 16\r\n"
    with socket.create_connection(("127.0.0.1", site.panel.port)) as client:
        client.sendall(request.encode() + b'\r\n{"model":"solo"}')
        wait_for(lambda: site.solo.running == 1)
    wait_for(lambda: site.solo.running == 0)


@nginx.needed
def test_the_manuals_nginx_passes_a_large_body_each_token_and_a_hang_up(site, tmp_path):
    port = nginx.free_port()
    body = {"model": "solo", "prompt": "x" * 25 * 2**20} | ENDLESS | {"interval": 1000}
    with (
        nginx.in_front_of(site.panel, port, tmp_path) as trust,
        httpx.Client(verify=trust, trust_env=False, headers=site.headers, timeout=30) as client,
    ):
        with client.stream("POST", f"https://localhost:{port}{CHAT}", json=body) as answer:
            assert '"0 "' in next(answer.iter_lines())
        wait_for(lambda: site.solo.running == 0)


def test_a_body_that_stops_arriving_ends_its_request(monkeypatch):
    monkeypatch.setattr(limits, "STALLED_SECONDS", 0.01)
    shared, pieces = Shared(), asyncio.Queue()
    pieces.put_nowait({"type": "http.request", "body": b"{", "more_body": True})
    scope = {"method": "POST", "path": CHAT, "query_string": b"", "headers": []}
    with pytest.raises(Refusal, match="stopped arriving"):
        asyncio.run(Exchange(shared, Caller(scope, pieces.get, None), Route(CHAT), None).run())
    assert shared.waiting_bytes == 0


def test_a_response_can_be_cancelled_while_it_streams(site):
    async def handle(request):
        if request.path.endswith("cancel"):
            return web.json_response({"id": "resp_live", "status": "cancelled"})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(
            b'data: {"type": "response.created", "response": {"id": "resp_live"}}\n\n'
        )
        return await silent(request)

    site.solo.handle = handle
    client = clients.openai_client(site.panel.url, site.key)
    with client.responses.create(model="solo", input="", stream=True) as stream:
        assert client.responses.cancel(next(stream).response.id).status == "cancelled"


def test_a_stored_response_is_its_owners_alone_and_is_counted_once(site):
    for number, engine in enumerate(site.twins):
        usage = {"input_tokens": 2, "output_tokens": 1}
        engine.handle = answering(200, {"id": f"resp_{number}", "usage": usage})
    made = site.ask("twin", "/v1/responses").json()["id"]
    for _ in range(2):
        assert site.get(f"/v1/responses/{made}").json()["id"] == made
        assert site.ask("twin", "/v1/responses", previous_response_id=made).json()["id"] == made
    wait_for(lambda: site.used() == [3, 6, 3])
    site.add_person("curious", "lab")
    assert site.get(f"/v1/responses/{made}").status_code == 404
    assert site.ask("twin", "/v1/responses", previous_response_id=made).status_code == 404


def test_a_large_body_passes_and_one_over_the_limit_is_refused_unread(site):
    assert site.ask(say="x" * 30 * 2**20).status_code == 200
    request = f"POST {CHAT} HTTP/1.1\r\nHost: a\r\nx-api-key: {site.key}\r\n"
    with socket.create_connection(("127.0.0.1", site.panel.port), 30) as client:
        client.sendall(f"{request}Content-Length: {limits.MAX_BODY_BYTES + 1}\r\n\r\n".encode())
        assert client.recv(1000).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    ("path", "content", "status", "words"),
    [
        (CHAT, "", 400, "not a JSON object"),
        (CHAT, "[]", 400, "not a JSON object"),
        (CHAT, '{"model": 5}', 400, "names no model. On offer"),
        (CHAT, '{"model": "solo", "x": ' + "[" * 100_000, 400, "nested too deeply"),
        (CHAT, '{"x": "\\ud800 is half of a pair", "model": "solo"}', 400, "surrogate"),
        ("/v1/v1/messages", "{}", 404, "take /v1 off its base URL"),
        ("/v1/load_lora_adapter", '{"model": "solo"}', 404, "no route"),
        ("/v1/responses/%2e%2e/%2e%2e/sleep", '{"model": "solo"}', 404, "no route"),
        ("/v1/models", "{}", 405, "takes GET"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_explained_and_reaches_no_engine(site, path, content, status, words):
    answer = site.post(path, content=content)
    assert answer.status_code == status and words in answer.json()["error"]["message"]
    assert site.solo.seen == []
