"""Names, origins, forwarded headers, sizes and rates."""

import socket
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from cluster.results import Problem
from tests.security import browsing
from tests.support.harness import ROOT, Panel
from web.panel import limits
from web.panel.gate import options, rate, request_filter

PUBLIC = "panel.example.org"


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1:7420", "192.168.1.5", "[fe80::1]:7420", "localhost:9", "spark-1a2b", "Spark-1a2b.LOCAL.:7420",
     "spark.tail1234.ts.net", "spark.lan", "spark.dept.example.edu", "a.lab.example.org"],
)  # fmt: skip
def test_an_owner_is_not_locked_out(client, db, settings, monkeypatch, host):
    monkeypatch.setattr(socket, "gethostname", lambda: "Spark.dept.example.edu")
    monkeypatch.setenv("PATCHBAY_ALLOWED_HOSTS", '"http://Other.example:80/; *.lab.example.org"')
    settings.HOST_NAMES = options.host_names()
    assert client.get("/login", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["rebound.example", "127.0.0.1.rebound.example", "a.local.example", "nots.net"]
)
def test_a_strangers_name_is_refused_with_the_setting_to_change(client, host):
    for address in ("/login", "/healthz", "/static/patchbay/core/base.css", "/api/v1/clusters"):
        answer = client.get(address, headers={"Host": host, "X-Forwarded-Host": "localhost"})
        assert answer.status_code == 400 and "PATCHBAY_ALLOWED_HOSTS" in answer.text
    assert answer.json()["results"][0]["check"] == "request.host"


@pytest.mark.parametrize(
    "typed",
    ["https://Panel.Example.org:443/", " panel.example.org\r", "'https://panel.example.org'"],
)
def test_the_public_address_is_read_as_people_write_it(monkeypatch, typed):
    monkeypatch.setenv("PATCHBAY_PUBLIC_URL", typed)
    assert options.public_url() == f"https://{PUBLIC}"


@pytest.mark.parametrize(
    ("name", "typed", "read"),
    [
        ("PATCHBAY_PUBLIC_URL", "https://example.org/panel", options.public_url),
        ("PATCHBAY_PUBLIC_URL", "https://example.org:port", options.public_url),
        ("PATCHBAY_TRUSTED_PROXIES", "*", options.trusted_proxies),
        ("PATCHBAY_RATE_LIMIT", "fast", lambda: options.number("PATCHBAY_RATE_LIMIT", 1)),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, typed, read):
    monkeypatch.setenv(name, typed)
    with pytest.raises(Problem, match=name):
        read()


def test_a_flood_costs_only_its_sender_and_passes():
    now = [0.0]
    limiter = rate.Limiter(10, lambda: now[0])
    assert sum(limiter.admits("a", "greedy") for _ in range(1000)) == 100
    assert limiter.admits("a", "neighbour") and limiter.admits("b", "greedy")
    assert sum(limiter.admits("c", f"made up {number}") for number in range(1000)) == 300
    now[0] += 1
    assert sum(limiter.admits("a", "greedy") for _ in range(1000)) == 10


def test_twenty_busy_pages_and_a_command_fit_behind_one_address(settings):
    now = [0.0]
    limiter = rate.Limiter(settings.RATE_LIMIT, lambda: now[0])
    for _ in range(2000):  # a page refreshes at most every 150 ms, and a command polls every 25
        now[0] += 0.15
        assert all(
            limiter.admits("office", caller) for caller in [*map(str, range(20)), *["token"] * 6]
        )


def test_the_manual_states_the_limits_that_are_enforced():
    manual = Path(ROOT, "docs/security.md").read_text()
    assert (
        "".join(f"| {row.what} | {row.limit} | {row.beyond} |\n" for row in limits.table())
        in manual
    )


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """A panel behind a proxy on its own machine, and its admin."""
    panel = Panel(
        tmp_path_factory.mktemp("proxied") / "home",
        env={"PATCHBAY_PUBLIC_URL": f"https://{PUBLIC}"},
    )
    with panel, browsing.owner_of(panel) as owner:
        yield panel, owner


@pytest.mark.parametrize("headers", [{"Host": PUBLIC}, {"X-Forwarded-Proto": "https"}])
def test_under_tls_cookies_are_secure_and_forms_work(proxied, headers):
    url = f"{proxied[0].url}/login"
    page = httpx.get(url, headers=headers, trust_env=False)
    assert page.headers["Strict-Transport-Security"] == "max-age=15552000"
    form = {
        "username": "owner",
        "password": browsing.PASSWORD,
        "csrfmiddlewaretoken": browsing.token_in(page),
    }
    headers = headers | {"Cookie": page.headers["Set-Cookie"].partition(";")[0]}
    forged, done = (
        httpx.post(url, data=form, headers=headers | {"Origin": origin}, trust_env=False)
        for origin in ("https://other.example.org", f"https://{PUBLIC}")
    )
    assert (forged.status_code, done.status_code) == (403, 302)
    cookies = done.headers.get_list("Set-Cookie")
    assert len(cookies) == 2 and all(
        word in cookie for cookie in cookies for word in ("Secure", "HttpOnly", "Lax")
    )


def test_plain_http_beside_the_proxy_still_logs_in(proxied):
    page = proxied[1].get("/security")
    assert "Plain HTTP" in page.text and "Strict-Transport-Security" not in page.headers
    assert "Secure" not in page.headers["Set-Cookie"]


def test_only_what_the_proxy_added_is_believed(proxied):
    page = proxied[1].get("/security", headers={"X-Forwarded-For": "192.0.2.66, 198.51.100.7"})
    assert "<dd>198.51.100.7</dd>" in page.text


@pytest.mark.parametrize(
    ("host", "origin", "admitted"),
    [
        ("localhost:1", "http://localhost:1", True),
        (PUBLIC, f"https://{PUBLIC}", True),
        ("localhost:1", f"https://{PUBLIC}", True),  # the proxy has rewritten the host
        (PUBLIC, f"http://{PUBLIC}", False),
        ("localhost:1", "http://localhost:8000", False),
        ("localhost:1", "null", False),
        ("localhost:1", None, False),
        ("rebound.example", "http://rebound.example", False),
    ],
)
def test_a_socket_opens_only_for_the_panels_own_pages(proxied, host, origin, admitted):
    panel, owner = proxied
    headers = {"Cookie": f"patchbay_session={owner.cookies['patchbay_session']}"}
    with socket.create_connection(("127.0.0.1", panel.port)) as wire:
        try:
            with connect(
                f"ws://{host}/ws/panel", sock=wire, origin=origin, additional_headers=headers
            ) as opened:
                heard = opened.recv(30)
        except InvalidStatus:
            heard = ""
    assert ("revision" in heard) == admitted


def test_the_gateway_answers_any_host_and_origin_but_only_to_a_key(proxied):
    panel, owner = proxied
    foreign = {"Host": "rebound.example", "Origin": "http://other.example"}
    cookie = {"Cookie": f"patchbay_session={owner.cookies['patchbay_session']}"}
    assert owner.get("/v1/models", headers=foreign | cookie).status_code == 401
    key = panel.api("POST", "tokens", json={"name": "a", "inference": True}).json()["secret"]
    answer = owner.get("/v1/models", headers=foreign | {"x-api-key": key})
    assert (answer.status_code, answer.headers["Access-Control-Allow-Origin"]) == (200, "*")
    assert "Access-Control-Allow-Origin" not in owner.get("/api/v1/me").headers


def test_too_much_is_refused_before_it_is_sent_and_when_it_comes_in_chunks(proxied):
    panel = proxied[0]
    with socket.create_connection(("127.0.0.1", panel.port), 30) as wire:
        head = (
            "POST /explain HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data;"
            " boundary=x\r\n"
        )
        wire.sendall(
            f"{head}Content-Length: {request_filter.MAX_UPLOAD_BYTES + 1}\r\n\r\n".encode()
        )
        assert wire.recv(100).startswith(b"HTTP/1.1 413")
    answer = panel.api("POST", "explain", content=iter([b" " * 2**20] * 5))
    assert (answer.status_code, answer.json()["results"][0]["summary"]) == (
        413,
        "A request may hold at most 4 MB.",
    )


def test_without_a_proxy_no_forwarded_header_counts_and_a_flood_is_told_to_wait(tmp_path):
    with (
        Panel(tmp_path / "home", env={"PATCHBAY_RATE_LIMIT": 1}) as panel,
        browsing.owner_of(panel) as owner,
    ):
        claims = {"X-Forwarded-For": "192.0.2.66", "X-Forwarded-Proto": "https"}
        page = owner.get("/security", headers=claims)
        assert "<dd>127.0.0.1</dd>" in page.text and "Plain HTTP" in page.text
        assert (
            "PATCHBAY_PUBLIC_URL"
            in owner.post("/security/rotate", headers={"Origin": "https://a.ts.net"}).text
        )
        refused = next(
            answer for _ in range(500) if (answer := owner.get("/api/v1/limits")).status_code != 200
        )
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert "PATCHBAY_RATE_LIMIT" in refused.json()["results"][0]["fix"]
        assert panel.api("GET", "limits").status_code == 200
        key = {"x-api-key": panel.token}
        assert {owner.get("/v1/models", headers=key).status_code for _ in range(40)} == {200}
