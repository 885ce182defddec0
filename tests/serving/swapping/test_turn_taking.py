"""Whose turn it is, by single cases and by a simulation of callers who want the same nodes."""

import random
from dataclasses import dataclass, replace

import pytest

from cluster.serving.swapping.turn_taking import Loaded, Timing, Wanted, is_due_to_unload, obstacles

TIMING, NOW, BOTH = Timing(), 10_000, frozenset("ab")
IDLE = Loaded("old", BOTH, True, False, True, 0, 100, 0, 0)
NEW = Wanted("new", frozenset("a"), NOW - 1)


def reason(model=IDLE, wanted=NEW, reserved=()):
    return obstacles([wanted], [model], reserved, NOW, TIMING)[wanted]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"pinned": True}, "is pinned"),
        ({"opted_in": False}, "does not load on request"),
        ({"serves": False}, "not known to be idle"),
        ({"ready_at": NOW - 199}, "only just been loaded"),
        ({"gateway_used_at": NOW - 29}, "is in use on its nodes"),
        ({"engine_used_at": NOW - 29}, "at its own address"),
    ],
)
def test_only_an_idle_model_that_opted_in_makes_way(change, words):
    assert reason() == ""
    assert words in reason(replace(IDLE, **change))
    assert reason(replace(IDLE, nodes=frozenset("b"), **change)) == ""


def test_a_reservation_of_any_node_of_either_model_holds_it_off():
    assert [reason(reserved=node) for node in "abc"] == [
        "Somebody has reserved a.",
        "Somebody has reserved b.",
        "",
    ]


def test_a_turn_ends_for_the_gateways_callers_but_not_for_direct_ones():
    patient = replace(NEW, since=NOW - 400)
    busy = replace(IDLE, gateway_used_at=NOW, engine_used_at=NOW)
    assert reason(busy, patient) == ""
    assert "in use" in reason(busy, replace(NEW, since=NOW - 399))
    assert "its own address" in reason(replace(busy, gateway_used_at=0), patient)


@pytest.mark.parametrize(("failures", "wait"), [(1, 60), (2, 240), (3, 960), (500, 3600)])
def test_each_failed_load_makes_the_wait_longer(failures, wait):
    failed = replace(NEW, failures=failures, failure="It broke.")
    assert reason(wanted=replace(failed, failed_at=NOW - wait + 1)).startswith("It broke.")
    assert reason(wanted=replace(failed, failed_at=NOW - wait)) == ""


def test_a_model_that_cannot_be_loaded_keeps_no_later_one_waiting():
    first = Wanted("first", BOTH, 0)
    assert obstacles([NEW, first], [], (), NOW, TIMING) == {
        first: "",
        NEW: "first was asked for first.",
    }
    assert obstacles([NEW, first], [], "b", NOW, TIMING)[NEW] == ""


@pytest.mark.parametrize(
    "change",
    [
        {"pinned": True},
        {"serves": False},
        {"gateway_used_at": NOW - 599},
        {"engine_used_at": NOW - 599},
        {"ready_at": NOW - 700, "load_seconds": 400},
        {"nodes": frozenset("z")},
    ],
)
def test_a_model_is_unloaded_only_after_its_idle_time(change):
    assert is_due_to_unload(IDLE, 600, "z", NOW, TIMING)
    assert not is_due_to_unload(replace(IDLE, **change), 600, "z", NOW, TIMING)


@dataclass
class Caller:
    name: str
    nodes: frozenset
    load_seconds: int
    longest_pause: int
    asks_at: int = 0
    waits_since: int | None = None
    longest_wait: int = 0


@pytest.mark.parametrize("seed", range(30))
def test_callers_who_want_the_same_nodes_neither_starve_nor_thrash(seed):
    """Each caller asks again at once while it is refused, and after a pause when it is served."""
    chance, hours, step = random.Random(seed), 8, 5
    places = [BOTH, BOTH] if seed % 2 else [BOTH, frozenset("a"), frozenset("b")]
    callers = [
        Caller(str(number), nodes, chance.randint(10, 600), chance.choice([0, 20, 90, 600]))
        for number, nodes in enumerate(places)
    ]
    loaded, loads, busy_until = {}, [], 0
    for now in range(0, hours * 3600, step):
        for caller in (caller for caller in callers if now >= caller.asks_at):
            model = loaded.get(caller.name)
            if model and model.ready_at <= now:
                loaded[caller.name] = replace(model, gateway_used_at=now, engine_used_at=now)
                caller.asks_at = now + chance.randint(0, caller.longest_pause)
                caller.waits_since = None
            else:
                caller.waits_since = now if caller.waits_since is None else caller.waits_since
                caller.longest_wait = max(caller.longest_wait, now - caller.waits_since)
        wanted = {
            Wanted(caller.name, caller.nodes, caller.waits_since): caller
            for caller in callers
            if caller.waits_since is not None and caller.name not in loaded
        }
        reasons = obstacles(list(wanted), list(loaded.values()), (), now, TIMING)
        due = next((wanted[model] for model, why in reasons.items() if not why), None)
        if due and now >= busy_until:
            for old in [model for model in loaded.values() if model.nodes & due.nodes]:
                assert now - old.ready_at >= max(60, 2 * old.load_seconds)
                assert old.gateway_used_at >= old.ready_at, "it was loaded for nothing"
                del loaded[old.name]
            busy_until = now + due.load_seconds
            loaded[due.name] = Loaded(
                due.name, due.nodes, True, False, True, busy_until, due.load_seconds, 0, 0
            )
            loads.append(due)
    one_round = sum(c.load_seconds + max(300, 4 * c.load_seconds) + 3 * step for c in callers)
    assert max(caller.longest_wait for caller in callers) <= one_round
    for node in BOTH:
        loading = sum(caller.load_seconds for caller in loads if node in caller.nodes)
        assert loading <= hours * 3600 / 3 + 600
