"""What holds for every page.

tests/routes/test_route_walk.py fails for a page that is not listed in tests/routes.
"""

import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.views.defaults import server_error

from tasks.monitoring.status.cluster_status import STEPS
from tests import routes
from tests.support import world
from tests.support.world import SECRET

PAGES = sorted(
    {
        route.address
        for route in routes.declared().values()
        if not route.pattern.startswith(("/api/", "/healthz"))
    }
    | {f"/clusters/lab/setup/{step}" for step in STEPS}
)


@pytest.fixture
def hostile(db):
    return world.build()


def test_a_page_whose_login_has_ended_is_sent_to_log_in(client, db):
    answer = client.post(
        "/add-cluster", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/jobs"}
    )
    assert (answer.status_code, answer["HX-Redirect"]) == (401, "/login?next=/jobs")


def test_no_post_is_taken_without_its_token(hostile, owner):
    forger = Client(enforce_csrf_checks=True)
    forger.cookies = owner.cookies
    assert {forger.post(address).status_code for address in [*PAGES, "/healthz"]} == {403}


def test_no_get_writes(hostile, owner):
    with CaptureQueriesContext(connection) as queries:
        statuses = {address: owner.get(address).status_code for address in PAGES}
    assert not [address for address, status in statuses.items() if status == 404]
    assert set(statuses.values()) == {200, 302, 400, 405}  # 400: single sign-on is off
    # On PostgreSQL a streamed query comes wrapped in a cursor.
    statements = (re.sub(r"^DECLARE .+? FOR ", "", query["sql"]) for query in queries)
    assert {statement.split()[0] for statement in statements} == {"SELECT"}


def test_hostile_text_stays_text_and_secrets_stay_out(hostile, owner):
    showing = 0
    for address in PAGES:
        answer = owner.get(address)
        if answer.status_code == 200 and not answer["Content-Type"].startswith(
            "text/html"
        ):  # data, and no page
            assert answer["X-Content-Type-Options"] == "nosniff", address
            assert "xml" not in answer["Content-Type"], address
            assert SECRET.encode() not in b"".join(answer), address
        elif answer.status_code == 200:
            assert "<img src=x" not in answer.text, address
            assert SECRET not in answer.text, address
            if answer.get("Content-Disposition", "").startswith(
                "attachment"
            ):  # one file, so its styles are in it
                assert "<script" not in answer.text, address
                assert (
                    answer["Content-Security-Policy"]
                    == "default-src 'none'; style-src 'unsafe-inline'"
                )
            else:
                assert not re.search(r"<style|\sstyle=|<script(?![^>]* src=)", answer.text), address
                assert answer["Content-Security-Policy"].startswith("default-src 'self';")
            showing += "&lt;img src=x&gt;{{7*7}}" in answer.text
    assert showing >= 20


def test_error_pages_lead_back(owner):
    missing = owner.get("/clusters/nowhere/")
    assert missing.status_code == 404
    for answer in missing, server_error(missing.wsgi_request):
        assert "Back to the clusters" in answer.text
