"""Loading on request, unloading and schedules, through a real panel and its gateway."""

import time
from datetime import datetime
from itertools import pairwise

import openai
import pytest

from tests.serving.swapping.callers import Caller, asking, await_hearing
from tests.support import behind
from tests.support.harness import wait_for

# At the fixture's interval, a model counts as idle after 1.2 s, and stays loaded for 2.4 s.
STAY_SECONDS = 2.4
PAST_IDLE_SECONDS = 4.5  # napper unloads after 3


def test_an_idle_model_is_unloaded_and_a_request_loads_it_until_somebody_stops_it(pair):
    old = pair.serve("napper")
    with pair.slow_stream("default"):
        time.sleep(PAST_IDLE_SECONDS)
        assert pair.running() == {"napper": "ready"}
    wait_for(lambda: not pair.running(), "the unload")
    assert pair.containers() == []
    assert "napper" in [model.id for model in pair.client.models.list()]
    await_hearing(pair, "default", "acme/napper")
    assert pair.deployment()["api_key"] == old["api_key"]

    wait_for(lambda: not pair.running(), "the second unload")
    pair.settle()
    assert pair.panel.cli("stop", "lab", "napper")[0] == 0
    with pytest.raises(openai.NotFoundError):
        pair.ask("napper")


def test_a_pin_a_reservation_or_a_direct_caller_holds_off_an_unload(pair):
    def assert_it_stays():
        time.sleep(PAST_IDLE_SECONDS)
        assert pair.running() == {"napper": "ready"}

    pair.launch("napper", pin=True)
    assert_it_stays()
    held = pair.panel.cli("reserve", "lab", "--nodes", "b", "--for", "1h")[1]["reservation"]
    assert pair.panel.cli("unpin", "lab", "napper")[0] == 0
    assert_it_stays()
    with pair.direct_request():
        assert pair.panel.cli("release", "lab", held["id"])[0] == 0
        assert_it_stays()
    wait_for(lambda: not pair.running(), "the unload")


def test_a_pin_a_reservation_or_a_direct_caller_holds_off_a_load(pair):
    pair.launch("coder")
    pair.launch("writer", replace=True, pin=True)
    await_hearing(pair, "coder", "writer holds its nodes, and is pinned")
    held = pair.panel.cli("reserve", "lab", "--nodes", "b", "--for", "1h")[1]["reservation"]
    assert pair.panel.cli("unpin", "lab", "writer")[0] == 0
    await_hearing(pair, "coder", "reserved b")
    with pair.direct_request():
        assert pair.panel.cli("release", "lab", held["id"])[0] == 0
        await_hearing(pair, "coder", "in use at its own address")
        assert pair.running() == {"writer": "ready"}
    await_hearing(pair, "coder", "acme/coder")
    assert pair.running() == {"coder": "ready"}


def test_two_callers_take_turns_and_lose_no_answer(pair):
    pair.launch("coder")
    first = pair.launch("writer", replace=True)["output"]["deployment"]
    coder, writer = Caller(pair.client, "coder", True), Caller(pair.client, "writer", True)
    with asking(coder, writer):
        wait_for(lambda: len(writer.story) >= 3, "the writer's second turn", seconds=120)
    assert writer.story == ["acme/writer", 503, "acme/writer"]
    assert coder.story == [503, "acme/coder", 503]
    turns = [row for row in reversed(pair.deployments()) if row["id"] >= first]
    assert [row["recipe"] for row in turns] == ["writer", "coder", "writer"]
    starts = (datetime.fromisoformat(row["created_at"]) for row in turns)
    assert all((b - a).total_seconds() > 5 * STAY_SECONDS for a, b in pairwise(starts))


def test_a_schedule_replaces_the_model_and_moves_its_alias(pair):
    pair.serve("day")
    code, added = pair.panel.cli("schedule", "add", "lab", "night", "--at", "22:00")
    assert code == 0
    behind.write(pair.panel, "UPDATE cluster_schedule SET due_at = '2020-01-01 22:00:00'")
    await_hearing(pair, "default", "acme/night")
    wait_for(lambda: "It launched night." in pair.panel.run("schedule", "list", "lab").stdout)
    assert pair.panel.cli("schedule", "remove", "lab", added["schedule"]["id"])[0] == 0


def test_a_replace_that_ends_the_turns_moves_the_alias_of_an_unloaded_model(pair):
    pair.launch("writer")
    pair.serve("coder", replace=True)
    await_hearing(pair, "writer", "acme/writer")
    pair.settle()
    pair.launch("night", replace=True)
    assert pair.ask("default") == "acme/night"
