"""The proxy as a node runs it, before a real server that checks no key."""

import asyncio
import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from cluster.serving.launch.proxy import Proxy
from tasks.serving.runtime import key_proxy
from tests.support.harness import wait_for

KEY = "sk-0123456789"
BEARER = {"Authorization": f"Bearer {KEY}"}


class Engine:
    """Echoes each request, and remembers its path."""

    def __init__(self):
        self.heard, self.left = [], threading.Event()

    async def __call__(self, scope, receive, send):
        self.heard.append(scope["path"])
        if scope["type"] == "websocket":
            await receive()
            await send({"type": "websocket.accept"})
            await send({"type": "websocket.send", "text": (await receive())["text"].upper()})
            return
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message.get("body", b""), message.get("more_body")
        await send({"type": "http.response.start", "status": 200})
        if scope["path"] == "/endless":
            await send({"type": "http.response.body", "body": b"first\n", "more_body": True})
            await asyncio.wait_for(receive(), 60)
            self.left.set()
            return
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        echo = {
            "sha256": hashlib.sha256(body).hexdigest(),
            "headers": headers,
            "query": scope["query_string"].decode(),
        }
        await send({"type": "http.response.body", "body": json.dumps(echo).encode()})


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def proxy_before(engine_port, folder):
    front = Proxy(
        "r",
        "127.0.0.1",
        free_port(),
        "127.0.0.1",
        engine_port,
        hashlib.sha256(KEY.encode()).hexdigest(),
        False,
    )
    program = folder / "proxy.py"
    program.write_text(front.program(Path(key_proxy.__file__).read_text()))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, program.open() as stdin:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(60)
        env = os.environ | {"NOTIFY_SOCKET": str(folder / "notify")}
        with subprocess.Popen(
            [sys.executable, "-IS", "-"], stdin=stdin, stderr=subprocess.PIPE, env=env
        ) as process:
            try:
                assert systemd.recv(100) == b"READY=1"
                with httpx.Client(
                    base_url=f"http://127.0.0.1:{front.port}", trust_env=False, timeout=60
                ) as client:
                    yield client
            finally:
                process.kill()
            assert process.stderr.read() == b""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    engine, port = Engine(), free_port()
    server = uvicorn.Server(
        uvicorn.Config(engine, port=port, lifespan="off", log_config=None, interface="asgi3")
    )
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_for(lambda: server.started)
    with proxy_before(port, tmp_path_factory.mktemp("p")) as client:
        yield engine, client
    server.should_exit = True
    thread.join()


@pytest.fixture
def engine(served):
    served[0].heard.clear()
    return served[0]


@pytest.fixture
def client(served):
    return served[1]


def exchange(client, request):
    with socket.create_connection(("127.0.0.1", client.base_url.port), 60) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS"])
def test_no_request_reaches_the_engine_without_the_key(engine, client, method):
    paths = [
        "/",
        "/v1/models",
        "/invocations",
        "/tokenize",
        "/healthz",
        "/health/",
        "/metrics/x",
        "/x?/health",
    ]
    wrong = [
        {},
        {"Authorization": "Bearer"},
        {"Authorization": f"Bearer {KEY}x"},
        {"Authorization": KEY},
    ]
    statuses = {
        client.request(method, path, headers=headers).status_code
        for path in paths
        for headers in wrong
    }
    assert (statuses, engine.heard) == ({401}, [])


def test_health_and_metrics_are_open_only_for_reading(engine, client):
    assert [client.get(path).status_code for path in ("/health", "/metrics")] == [200, 200]
    assert client.post("/health").status_code == 401
    assert engine.heard == ["/health", "/metrics"]


@pytest.mark.parametrize(
    "first",
    [
        b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n",
        b"GET /health HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
        (
            b"GET /health HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\nTransfer-Encoding:"
            b" chunked\r\n\r\n0\r\n\r\n"
        ),
    ],
)
def test_nothing_follows_an_open_request_on_its_connection(engine, client, first):
    answered = exchange(client, first + b"GET /invocations HTTP/1.1\r\nHost: a\r\n\r\n")
    assert (answered.count(b"HTTP/1.1 "), engine.heard) == (1, ["/health"])


def test_a_pooled_connection_does_not_keep_the_key(engine, client):
    assert [client.get("/v1/models", headers=headers).status_code for headers in (BEARER, {})] == [
        200,
        401,
    ]


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"GET /health HTTP/1.1\r\nAccept: a\nb\r\n\r\n",
        b"GET /health HTTP/1.1\nHost: a\r\n\r\n",
        b"PRI * HTTP/2.0\r\n\r\n",
        b"\r\n\r\n",
        b"GET /health HTTP/1.1\r\nA: " + b"a" * 200_000 + b"\r\n\r\n",
    ],
    ids=range(5),
)
def test_a_malformed_request_is_refused(engine, client, request_bytes):
    assert exchange(client, request_bytes).startswith(b"HTTP/1.1 400") and engine.heard == []


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_with_the_key_arrives_whole(client, chunked):
    body = bytes(range(256)) * 20_000
    content = iter([body[:7], body[7:]]) if chunked else body
    echo = client.post(
        "/v1/audio?a=b", content=content, headers=BEARER | {"Expect": "100-continue"}
    ).json()
    assert (echo["sha256"], echo["query"]) == (hashlib.sha256(body).hexdigest(), "a=b")


def test_a_large_request_without_the_key_still_hears_why(client):
    refused = client.post("/v1/chat/completions", content=b"a" * 20_000_000)
    assert (
        refused.status_code == 401 and "Authorization: Bearer" in refused.json()["error"]["message"]
    )


def test_anthropics_header_is_passed_on_as_the_engines_take_it(client):
    echo = client.post("/v1/messages", headers={"x-api-key": KEY}).json()
    assert echo["headers"]["authorization"] == BEARER["Authorization"]


def test_tokens_stream_and_the_engine_hears_the_client_leave(engine, client):
    with client.stream("POST", "/endless", headers=BEARER) as response:
        assert next(response.iter_lines()) == "first"
    assert engine.left.wait(60)


def test_a_websocket_needs_the_key_too(client):
    url = f"ws://127.0.0.1:{client.base_url.port}/v1/realtime"
    with connect(url, additional_headers=BEARER, proxy=None) as websocket:
        websocket.send("hello")
        assert websocket.recv(60) == "HELLO"
    with pytest.raises(InvalidStatus, match="401"):
        connect(url, proxy=None)


def test_a_browsers_question_is_answered_without_the_engine(engine, client):
    asked = {"Origin": "http://chat", "Access-Control-Request-Method": "POST"}
    answer = client.options(
        "/v1/completions", headers=asked | {"Access-Control-Request-Headers": "authorization"}
    )
    assert (answer.status_code, answer.headers["Access-Control-Allow-Headers"]) == (
        204,
        "authorization",
    )
    assert engine.heard == []


def test_a_model_that_is_loading_is_closed_already(tmp_path_factory):
    with proxy_before(free_port(), tmp_path_factory.mktemp("p")) as client:
        assert [
            client.get("/v1/models", headers=headers).status_code for headers in ({}, BEARER)
        ] == [401, 503]
