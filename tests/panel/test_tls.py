"""HTTPS of the panel's own.

Every test stays on loopback, and says that its port is published further.
"""

import asyncio
import re
import socket
import ssl
import subprocess
from datetime import timedelta

import httpx
import pytest

from cluster.results import Problem
from tests.support.harness import Panel
from tests.support.live_socket import assert_hears_of_a_change
from web.core.cli.client import Client
from web.panel.gate.https_only import HttpsOnly
from web.panel.up import server, tls

PUBLISHED = {"PATCHBAY_PUBLISHED_ON": "0.0.0.0"}
SETTINGS = (
    "PUBLISHED_ON",
    "PLAIN_HTTP",
    "PUBLIC_URL",
    "TLS_CERT",
    "TLS_KEY",
    "HSTS_SECONDS",
    "ALLOWED_HOSTS",
)


@pytest.fixture
def listen(tmp_path, monkeypatch):
    def listening(**settings):
        monkeypatch.setenv("PATCHBAY_HOME", str(tmp_path))
        for name in SETTINGS:
            monkeypatch.setenv(f"PATCHBAY_{name}", str(settings.get(name, "")))
        listener = server.listen("127.0.0.1", 0)
        with listener.socket:
            return listener, server.urls_of(listener)[1]

    return listening


def owners_files(folder, *options):
    request = "req -x509 -newkey ed25519 -subj /CN=x -addext subjectAltName=DNS:panel.example.org"
    files = ["-keyout", folder / "key.pem", "-out", folder / "chain.pem"]
    subprocess.run(
        ["openssl", *request.split(), *(options or ["-nodes"]), *files],
        check=True,
        capture_output=True,
    )
    return {"TLS_CERT": folder / "chain.pem", "TLS_KEY": folder / "key.pem"}


@pytest.mark.parametrize(
    ("settings", "scheme"),
    [
        ({}, "http"),
        ({"PUBLISHED_ON": "0.0.0.0"}, "https"),
        ({"PUBLISHED_ON": "192.168.1.5", "PUBLIC_URL": "http://localhost:7420"}, "https"),
        ({"PUBLISHED_ON": "0.0.0.0", "PUBLIC_URL": "https://panel.example.org"}, "https"),
        ({"PUBLISHED_ON": "0.0.0.0", "PUBLIC_URL": "http://panel.ts.net"}, "http"),
        ({"PUBLISHED_ON": "0.0.0.0", "PLAIN_HTTP": "1"}, "http"),
    ],
)
def test_https_is_the_default_beyond_loopback(listen, settings, scheme):
    assert listen(**settings)[1].startswith(f"{scheme}://")


def test_its_certificate_is_kept_until_it_nears_its_end(listen, tmp_path, monkeypatch):
    def fingerprint():
        return listen(PUBLISHED_ON="0.0.0.0")[0].fingerprint

    first = fingerprint()
    assert fingerprint() == first
    assert (tmp_path / tls.KEY_FILE).stat().st_mode & 0o777 == 0o600
    monkeypatch.setattr(tls, "RENEW_WITHIN", tls.LIFE + timedelta(days=1))
    assert fingerprint() != first


def test_files_that_will_not_do_are_named(listen, tmp_path):
    locked = owners_files(tmp_path, "-passout", "pass:a passphrase")
    for settings, said in (
        (locked, "key.pem is not the unencrypted key"),
        (locked | {"TLS_KEY": tmp_path / "absent"}, "Cannot read .*absent"),
        ({"TLS_CERT": locked["TLS_KEY"]}, "holds no certificate"),
        ({"TLS_KEY": locked["TLS_KEY"]}, "but no certificate"),
        (locked | {"PLAIN_HTTP": "1"}, "Both a certificate and plain HTTP"),
    ):
        with pytest.raises(Problem, match=said):
            listen(**settings)


@pytest.mark.parametrize(
    ("peer", "method", "path", "headers", "status"),
    [
        ("192.168.1.9", "GET", "/login?next=/x", {}, 302),
        ("192.168.1.9", "POST", "/login", {}, 400),
        ("192.168.1.9", "GET", "/api/v1/clusters", {"Authorization": "Bearer x"}, 400),
        (
            "192.168.1.9",
            "GET",
            "/login",
            {"X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": "https"},
            400,
        ),
        ("192.168.1.9", "GET", "/login", {"Host": "elsewhere.example.org"}, 400),
        ("192.168.1.9", "GET", "/healthz", {}, 204),
        ("10.0.0.5", "POST", "/login", {}, 204),
        ("::ffff:127.0.0.1", "POST", "/login", {}, 204),
    ],
)
def test_plain_http_is_for_this_machine_and_named_proxies(
    settings, peer, method, path, headers, status
):
    async def panel(scope, receive, send):
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    settings.TRUSTED_PROXIES = ["10.0.0.5/32"]
    client = httpx.AsyncClient(transport=httpx.ASGITransport(HttpsOnly(panel), client=(peer, 1)))
    answer = asyncio.run(client.request(method, f"http://spark.local:7420{path}", headers=headers))
    assert answer.status_code == status
    assert answer.headers.get("location") == (
        f"https://spark.local:7420{path}" if status == 302 else None
    )


def test_people_and_commands_get_in_under_its_own_certificate(tmp_path):
    with (
        Panel(tmp_path / "home", env=PUBLISHED) as panel,
        socket.create_connection(("127.0.0.1", panel.port)),
    ):
        url, trust = (
            f"https://127.0.0.1:{panel.port}",
            ssl.create_default_context(cafile=panel.home / "tls.crt"),
        )
        trust.verify_flags |= ssl.VERIFY_X509_STRICT  # as in Python 3.13
        browser = httpx.Client(verify=trust, trust_env=False, headers={"Origin": url}, timeout=60)
        assert panel.setup_link.startswith(url)
        token = re.search(
            r'csrfmiddlewaretoken" value="(\w+)"', browser.get(panel.setup_link).text
        )[1]
        form = {
            "csrfmiddlewaretoken": token,
            "username": "owner",
            "password": "a long phrase",
            "again": "a long phrase",
        }
        page = browser.post(panel.setup_link, data=form, follow_redirects=True)
        assert (str(page.url), page.headers["Strict-Transport-Security"]) == (
            f"{url}/",
            "max-age=0",
        )
        assert all(cookie.secure for cookie in browser.cookies.jar)
        assert_hears_of_a_change(panel, browser, url, trust)
        assert panel.run("status").returncode == 0

        printed = re.search(r"(\w\w:){31}\w\w", panel.output)[0]
        panel.env |= {"PATCHBAY_URL": url, "PATCHBAY_TOKEN": panel.token}
        for fingerprint, said in (
            ("", "does not trust"),
            ("00" * 32, "No token was sent"),
            (printed, "lab"),
        ):
            panel.env["PATCHBAY_FINGERPRINT"] = fingerprint
            done = panel.run("status")
            assert said in done.stdout + done.stderr
        assert done.returncode == 0
    assert "Traceback" not in panel.output


def test_an_owners_certificate_gives_the_panel_its_name(tmp_path):
    files = owners_files(tmp_path)
    with Panel(
        tmp_path / "home", flags=["--tls-cert", files["TLS_CERT"], "--tls-key", files["TLS_KEY"]]
    ) as panel:
        assert panel.setup_link.startswith(f"https://panel.example.org:{panel.port}/")
        client = httpx.Client(
            verify=ssl.create_default_context(cafile=files["TLS_CERT"]), trust_env=False, timeout=60
        )
        naming = {
            "headers": {"Host": "panel.example.org"},
            "extensions": {"sni_hostname": "panel.example.org"},
        }
        assert client.get(f"https://127.0.0.1:{panel.port}/healthz", **naming).status_code == 200
        assert "--tls-cert" in panel.run("service", "install", "--print", *panel.flags).stdout


def test_a_fingerprint_keeps_the_token_off_plain_http(monkeypatch):
    for name, value in {
        "URL": "http://127.0.0.1:9",
        "TOKEN": "pbt_x",
        "FINGERPRINT": "00" * 32,
    }.items():
        monkeypatch.setenv(f"PATCHBAY_{name}", value)
    with pytest.raises(Problem, match="No token was sent"):
        Client()
