"""Whom a key lets in, its limits, and what is stored of its requests."""

import concurrent.futures.thread
import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import anthropic
import pytest

from tests.gateway import clients
from tests.gateway.proxy.proxy_site import error_in
from tests.support import postgres
from tests.support.harness import wait_for
from web.database_settings import SQLITE_FILE
from web.gateway.proxy.shared import Shared

ROTATE = """
from django.contrib.auth.models import User
from django.db import transaction
from tasks.team.people import tokens
user = User.objects.get(username="rotator")
with transaction.atomic():
    tokens.revoke(user, user.tokens.get())
    print(tokens.create(user, "next", None, None, 30, inference=True)[1])
"""


def test_hanging_up_does_not_escape_the_limit_of_tokens(site):
    site.limit(daily_tokens=1000)
    with site.streaming(prompt="word " * 1000):
        pass
    wait_for(lambda: 1250 <= site.used()[1] < 1300, "the estimate")
    assert site.ask().status_code == 429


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


def test_no_prompt_answer_or_key_is_stored_or_logged(site):
    assert "Paris" in site.ask(say="A private question").text
    assert site.ask("A private question").status_code == 404
    wait_for(lambda: site.used()[0] == 1)
    files = [site.panel.log, *filter(lambda path: path.is_file(), site.panel.home.rglob("*"))]
    for secret in ("A private question", "It is Paris", site.key):
        assert [path for path in files if secret.encode() in path.read_bytes()] == []
