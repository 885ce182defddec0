"""The sockets of a real panel. Rows are written behind its back, so no bell rings for them."""

import json

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tasks.jobs.log import reader
from tests.support.behind import add_events, add_job, write
from web.jobs import consumers

SOCKETS = ["/" + str(route.pattern).replace("<int:pk>", "1") for route in consumers.routes]

pytestmark = pytest.mark.database  # the panel reads while another connection writes


@pytest.fixture
def browser(panel):
    with httpx.Client(base_url=panel.url, trust_env=False) as client:
        client.get(panel.setup_link)
        form = {"username": "owner", "password": "a long phrase", "again": "a long phrase"}
        client.post(
            panel.setup_link, data=form | {"csrfmiddlewaretoken": client.cookies["patchbay_csrf"]}
        )
        add_job(panel)
        yield client


def open_socket(panel, path, session, origin="own"):
    headers = {"Cookie": f"patchbay_session={session}"} if session else {}
    origin = panel.url if origin == "own" else origin
    return connect(
        panel.url.replace("http", "ws") + path,
        origin=origin,
        additional_headers=headers,
        proxy=None,
    )


def numbers(socket):
    return [event["number"] for event in json.loads(socket.recv(30))["events"]]


def test_only_a_logged_in_page_of_this_panel_gets_in(panel, browser):
    session = browser.cookies["patchbay_session"]
    callers = [
        (None, "own"),
        ("x" * 32, "own"),
        (session, None),
        (session, "http://127.0.0.1:1"),
        (session, "null"),
    ]
    for path in SOCKETS:
        for cookie, origin in callers:
            with (
                pytest.raises(InvalidStatus, match="403"),
                open_socket(panel, path, cookie, origin),
            ):
                pass


def test_a_job_is_sent_whole_from_any_cursor(panel, browser):
    session, count = browser.cookies["patchbay_session"], reader.BATCH + 5
    add_events(panel, range(1, count + 1))
    with open_socket(panel, "/ws/jobs/1", session) as socket:
        assert numbers(socket) + numbers(socket) == list(range(1, count + 1))
        add_events(panel, [count + 1], kind="end")
        assert numbers(socket) == [count + 1]
        assert list(socket) == []
        assert socket.close_code == consumers.FINISHED
    with open_socket(panel, f"/ws/jobs/1?after={count - 1}", session) as socket:
        assert numbers(socket) == [count, count + 1]


def test_a_tail_leaves_out_only_lines(panel, browser):
    session = browser.cookies["patchbay_session"]
    add_events(panel, [1, *range(3, 10)])
    add_events(panel, [2], kind="step")
    add_events(panel, [10], kind="end")
    with open_socket(panel, "/ws/jobs/1?tail=3", session) as socket:
        first = json.loads(socket.recv(30))
        assert (first["skipped"], [event["number"] for event in first["events"]]) == (7, [2])
        assert numbers(socket) == [8, 9, 10]
    with open_socket(panel, "/ws/jobs/1?tail=3&after=7", session) as socket:
        assert numbers(socket) == [8, 9, 10]
    with open_socket(panel, "/ws/jobs/1?tail=3&after=10", session) as socket:
        assert (list(socket), socket.close_code) == ([], consumers.FINISHED)


def test_the_panel_socket_needs_no_ring_and_ends_with_the_login(panel, browser):
    with open_socket(panel, "/ws/panel", browser.cookies["patchbay_session"]) as socket:
        first = socket.recv(30)
        write(panel, "UPDATE cluster_cluster SET description = 'new'")
        assert socket.recv(30) != first
        browser.post("/logout", data={"csrfmiddlewaretoken": browser.cookies["patchbay_csrf"]})
        with pytest.raises(ConnectionClosed, match=str(consumers.REFUSED)):
            socket.recv(30)
