"""A real panel in front of engines on real ports: what passes, what is counted, and what is cut off."""

import asyncio
import concurrent.futures.thread
import json
import socket
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import anthropic
import httpx
import openai
import pytest
from aiohttp import web

from cluster.gateway import limits
from cluster.gateway.errors import Refusal
from cluster.gateway.routes import Route
from tasks.demo.lab import Lab
from tests.gateway import clients, stand_in
from tests.support import nginx, postgres
from tests.support.driving import enrol
from tests.support.harness import HTTP, Panel, wait_for
from web.database_settings import SQLITE_FILE
from web.gateway.proxy import pacing
from web.gateway.proxy.attempt import STALE_SECONDS
from web.gateway.proxy.caller import Caller
from web.gateway.proxy.exchange import Exchange
from web.gateway.proxy.shared import Shared

CHAT = "/v1/chat/completions"
ENDLESS = {"stream": True, "max_tokens": 10**6, "interval": 0.02}
ADD_PERSON = """
from django.contrib.auth.models import User
from cluster.models.nodes import Cluster
from cluster.models.team import Membership
from tasks.team.people import tokens
user = User.objects.create_user({name!r})
Membership.objects.create(user=user, cluster=Cluster.objects.get(name={cluster!r}), role="user")
print(tokens.create(user, "laptop", None, None, 30, inference=True)[1])
"""
ROTATE = """
from django.contrib.auth.models import User
from django.db import transaction
from tasks.team.people import tokens
user = User.objects.get(username="rotator")
with transaction.atomic():
    tokens.revoke(user, user.tokens.get())
    print(tokens.create(user, "next", None, None, 30, inference=True)[1])
"""


class Site:
    """`solo` runs on a. `twin` runs on a and on b. The cluster `other` runs nothing."""

    def __init__(self, panel, lab):
        self.panel, self.lab = panel, lab
        self.solo, *self.twins = self.engines = [stand_in.Engine() for _ in range(3)]
        self.key = self.key_id = self.key_name = None

    def make_key(self, name):
        body = {"name": name, "inference": True}
        made = self.panel.api("POST", "tokens", json=body).raise_for_status().json()
        self.key, self.key_id, self.key_name = made["secret"], made["id"], name

    def run(self, script):
        done = self.panel.run("django", "shell", "--no-imports", "-c", script)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def add_person(self, name, cluster):
        self.key = self.run(ADD_PERSON.format(name=name, cluster=cluster))
        wait_for(lambda: self.get("/v1/models").status_code == 200, "the key")

    def limit(self, **limits):
        self.panel.api("PATCH", f"tokens/{self.key_id}", json=limits).raise_for_status()

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.key}"}

    def get(self, path):
        return HTTP.get(self.panel.url + path, headers=self.headers)

    def post(self, path=CHAT, **options):
        return HTTP.post(self.panel.url + path, headers=self.headers, timeout=30, **options)

    def ask(self, model="solo", path=CHAT, say="Hi", **fields):
        messages = [{"role": "user", "content": say}]
        return self.post(path, json={"model": model, "messages": messages} | fields)

    @contextmanager
    def streaming(self, model="solo", **fields):
        """Gives the lines of a stream that has begun, and would not end."""
        body = {"model": model} | ENDLESS | fields
        with HTTP.stream("POST", self.panel.url + CHAT, json=body, headers=self.headers) as answer:
            lines = filter(None, answer.iter_lines())
            assert '"0 "' in next(lines)
            yield lines

    def used(self):
        rows = self.panel.api("GET", "usage").json()["usage"]
        names = "requests", "prompt_tokens", "completion_tokens"
        return [sum(row[name] for row in rows if row["token"] == self.key_name) for name in names]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    with (
        stand_in.units_on_loopback(),
        Lab(folder / "lab", pace=0.05) as lab,
        Panel(folder / "home") as panel,
    ):
        site = Site(panel, lab)
        enrol(panel, lab, "a", "b", layout="pair")
        panel.api("POST", "clusters", json={"name": "other"}).raise_for_status()
        for name in ("solo", "twin"):
            recipe = f"model: acme/{name}\nruntime: vllm\ncontainer: acme/vllm:1\n"
            (folder / f"{name}.yaml").write_text(recipe + "defaults: {gpu_memory_utilization: 0.3}")
        assert panel.cli("recipe", "add", *folder.glob("*.yaml"))[0] == 0
        for name, node, engine in zip(("solo", "twin", "twin"), "aab", site.engines, strict=True):
            port = f"port={engine.port}"
            code, launched = panel.cli("launch", "lab", name, "--nodes", node, "--set", port)
            assert code == 0, launched
            assert launched["gateway"] == f"{panel.url}/v1"
            engine.key = launched["api_key"]
        yield site
        assert "Traceback" not in panel.output


@pytest.fixture
def site(shared, request):
    shared.make_key(request.node.name[:90])
    for engine in shared.engines:
        engine.handle, engine.seen = stand_in.chat, []
    return shared


def answering(status, body):
    async def handle(request):
        return web.json_response(body, status=status)

    return handle


async def silent(request):
    await asyncio.sleep(1000)


def error_in(lines):
    return json.loads(list(lines)[-1].removeprefix("data: "))["error"]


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


def test_hanging_up_does_not_escape_the_limit_of_tokens(site):
    site.limit(daily_tokens=1000)
    with site.streaming(prompt="word " * 1000):
        pass
    wait_for(lambda: 1250 <= site.used()[1] < 1300, "the estimate")
    assert site.ask().status_code == 429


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


def test_a_revoked_key_loses_its_running_stream_and_its_next_request(site):
    with site.streaming() as lines:
        site.panel.api("DELETE", f"tokens/{site.key_id}").raise_for_status()
        assert site.ask().status_code == 401
        assert error_in(lines)["code"] == "invalid_api_key"
    wait_for(lambda: site.solo.running == 0)


@pytest.mark.parametrize(
    ("name", "method", "route", "body"),
    [
        ("leaver", "PATCH", "people/leaver", {"active": False}),
        ("demoted", "PUT", "clusters/lab/members/demoted", {"role": "viewer"}),
    ],
)
def test_a_person_who_loses_access_is_cut_off(site, name, method, route, body):
    site.add_person(name, "lab")
    with site.streaming() as lines:
        site.panel.api(method, route, json=body).raise_for_status()
        assert site.ask().status_code in (401, 403)
        assert error_in(lines)["code"] in ("invalid_api_key", "key_not_allowed")


def test_the_successor_of_a_limited_key_has_neither_its_streams_nor_its_name(site):
    site.add_person("rotator", "lab")
    tokens = site.panel.api("GET", "tokens").json()["tokens"]
    site.key_id = max(token["id"] for token in tokens)
    site.limit(daily_tokens=10**6)
    with site.streaming() as lines:
        site.key = site.run(ROTATE)
        assert error_in(lines)["code"] == "invalid_api_key"
    site.key_name = "next"
    assert site.ask().status_code == 200
    wait_for(lambda: site.used() == [1, 7, 3])


def test_a_key_neither_reaches_nor_learns_the_models_of_another_cluster(site):
    assert site.panel.cli("alias", "best", "solo")[0] == 0
    site.add_person("outsider", "other")
    assert site.get("/v1/models").json()["data"] == []
    for name in ("solo", "acme/solo", "best", "nothing"):
        error = site.ask(name).json()["error"]
        assert error["message"].replace(name, "X") == (
            "No model named “X” is running for this key. None is on offer now."
        )
    assert site.solo.seen == []


@pytest.mark.parametrize(
    ("scope", "status"),
    [
        ({"inference": True, "cluster": "lab"}, 200),
        ({"inference": True, "cluster": "other"}, 404),
        ({"role": "user"}, 200),
        ({"role": "viewer"}, 403),
    ],
)
def test_even_an_admins_key_keeps_to_its_own_cluster_and_role(site, scope, status):
    site.key = site.panel.api("POST", "tokens", json={"name": "narrow"} | scope).json()["secret"]
    assert site.ask().status_code == status


def test_the_limit_of_requests_at_once(site):
    site.limit(max_requests=1)
    client = clients.anthropic_client(site.panel.url, site.key)
    with site.streaming(), pytest.raises(anthropic.RateLimitError, match="at once, which is 1"):
        client.messages.create(model="solo", messages=[], max_tokens=1)
    wait_for(lambda: site.ask().status_code == 200)


def test_the_limit_of_tokens_and_the_counts_outlast_a_killed_panel(site):
    site.limit(daily_tokens=15)
    assert [site.ask().status_code for _ in range(3)] == [200, 200, 429]
    wait_for(lambda: site.used() == [2, 14, 6], seconds=5)
    site.panel.kill()
    site.panel.start()
    refused = site.ask()
    assert "has used 20 tokens today, and its limit is 15" in refused.json()["error"]["message"]
    assert int(refused.headers["Retry-After"]) > 0


def test_a_panel_that_is_stopped_stores_its_last_counts(site):
    assert site.ask().status_code == 200
    site.panel.stop()
    site.panel.start()
    assert site.used() == [1, 7, 3]


def test_a_stop_signal_may_come_while_work_is_handed_to_a_thread():
    stopping = threading.Thread(target=Shared().state.store_before_exit)
    with concurrent.futures.thread._global_shutdown_lock:
        stopping.start()
        stopping.join(10)
        assert not stopping.is_alive()


def test_requests_are_answered_while_nothing_can_be_written_and_are_counted_later(site):
    with locked_database(site.panel):
        for _ in range(15):
            assert site.ask().status_code == 200
            time.sleep(0.1)  # so that the gateway reads and tries to write meanwhile
    wait_for(lambda: site.used() == [15, 105, 45])


@contextmanager
def locked_database(panel):
    if postgres.EVERYWHERE:
        import psycopg

        with psycopg.connect(panel.env["PATCHBAY_DATABASE_URL"]) as connection:
            connection.execute("LOCK cluster_usage IN EXCLUSIVE MODE")
            yield
        return
    with closing(sqlite3.connect(panel.home / SQLITE_FILE, timeout=30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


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


def test_an_engines_error_does_not_show_its_key_nor_blame_the_callers(site):
    site.solo.handle = answering(400, {"error": {"message": f"Bad: Bearer {site.solo.key}"}})
    answer = site.ask()
    assert answer.status_code == 400 and site.solo.key not in answer.text
    site.solo.handle = answering(401, {"error": "Unauthorized"})
    assert site.ask().json()["error"]["code"] == "model_key_refused"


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


def test_no_prompt_answer_or_key_is_stored_or_logged(site):
    assert "Paris" in site.ask(say="A private question").text
    assert site.ask("A private question").status_code == 404
    wait_for(lambda: site.used()[0] == 1)
    files = [site.panel.log, *filter(lambda path: path.is_file(), site.panel.home.rglob("*"))]
    for secret in ("A private question", "It is Paris", site.key):
        assert [path for path in files if secret.encode() in path.read_bytes()] == []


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
