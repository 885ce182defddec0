"""Bandwidth and latency: the cause of a reading, and its place."""

from dataclasses import replace

import pytest

from cluster.network.wiring import End
from cluster.results import Result
from cluster.validation.checks.judge import mark_collective_cause
from cluster.validation.checks.measurements import Flow
from tests.validation.checks.room import Room


def at(*keys):
    return lambda ends: ends & set(keys)


@pytest.mark.parametrize(
    ("halves", "alone", "resent", "status", "cause"),
    [
        ((0, 0), (), 0, "fail", "full-size frames"),
        ((13.2, 13.2), (13.2, 13.2), 0, "fail", "throttled"),
        ((2.4, 2.4), (4.85, 4.85), 9000, "fail", "in its CPU"),
        ((2.2, 2.2), (4.47, 4.47), 0, "fail", "RSTP"),
        ((98, 55), (109, 55), 0, "fail", "x2"),
        ((50, 50), (100, 100), 0, "fail", "100G"),
        ((60, 60), (70, 70), 9000, "fail", "bad cable"),
        ((90, 90), (109, 109), 0, "warn", "180.0 Gb/s"),
        ((81.9, 81.9), (109, 109), 9000, "warn", "another sender"),
    ],
)
def test_each_reading_has_its_cause(halves, alone, resent, status, cause):
    room = Room("switch", 4)
    (result,) = room.of("bandwidth", flows=room.flows(at("b:0"), halves, alone, resent=resent))
    assert (result.status, result.nodes) == (status, ("b",)) and cause in result.summary


def test_the_pattern_tells_a_node_from_a_cable_and_a_switch():
    ring, switch = Room("ring", 4), Room("switch", 4)
    assert (
        ring.cause("bandwidth", "fail", "b", flows=ring.flows(at("b:0", "b:1"), (13, 13))).repair
        == "reboot"
    )
    assert ring.cause("bandwidth", "fail", "bc", flows=ring.flows(at("b:0"), (40, 40))).ends == (
        "b:0",
        "c:1",
    )
    across = switch.flows(lambda ends: len(ends & {"a:0", "b:0"}) == 1, (2, 2))
    assert "through the switch" in switch.of("bandwidth", flows=across)[0].summary


def test_sending_to_itself_tells_the_ends_of_a_pair_apart():
    room = Room()
    flows = room.flows(bool, (13, 13))
    assert (
        "Reboot b with"
        in room.cause("bandwidth", "fail", "b", flows=flows, loopback={"a": 100, "b": 13}).fix
    )
    room.cause("bandwidth", "fail", "ab", flows=flows, loopback={"a": 100, "b": 100})


def test_a_small_mtu_is_slower_and_healthy():
    room = Room()
    for unit in room.units.values():
        for name, stanza in unit.saved.items():
            stanza["mtu"] = unit.nics[name].mtu = 1500
    assert not room.causes(flows=room.flows(bool, (91, 91))) and room.statuses("mtu.jumbo") == [
        "info"
    ]


def test_what_could_not_be_measured_is_unknown():
    room = Room()
    room.cause(
        "bandwidth",
        "unknown",
        "ab",
        flows=(Flow(End("a", 0), End("b", 0), None, trouble="no tool."),),
    )
    room.cause("latency", "unknown", "ab", flows=room.flows(bool, latency_trouble="no tool."))


def test_latency_stands_alone_unless_the_link_is_slow_too():
    room = Room("ring", 3)
    room.cause("latency", "warn", "bc", flows=room.flows(at("b:0"), latency_us=85))
    room.b.count("hw_counters/packet_seq_err", 9000)
    room.cause(
        "bandwidth", "fail", "bc", flows=room.flows(at("b:0"), (2, 2), latency_us=85, resent=9000)
    )


@pytest.mark.parametrize(("half", "status"), [(13, "fail"), (90, "warn")])
def test_a_slow_link_keeps_its_status_until_it_is_measured_again(half, status):
    room = Room()
    results = room.results(flows=room.flows(bool, (half, half)))
    for _ in range(2):
        assert (
            room.cause("bandwidth.recorded", status, "ab", earlier=tuple(results)).summary.count(
                "At the last"
            )
            == 1
        )
        results = room.results(earlier=tuple(results))
    unmeasured = (Flow(End("a", 0), End("b", 0), None, trouble="no tool."),)
    assert room.statuses("bandwidth.recorded", earlier=tuple(results), flows=unmeasured) == [status]
    assert not room.causes(earlier=tuple(results), flows=room.flows())


def test_an_accepted_slow_link_stays_on_record_for_when_it_is_revoked():
    room = Room()
    slow = room.cause(
        "bandwidth.recorded",
        "warn",
        "ab",
        earlier=tuple(room.results(flows=room.flows(bool, (90, 90)))),
    )
    accepted = replace(slow, status="info", accepted="by pat")
    assert room.cause("bandwidth.recorded", "warn", "ab", earlier=(accepted,)) == slow


def test_a_slow_link_names_the_counter_that_rose():
    room = Room()
    flows = room.flows(
        bool, (60, 60), resent=900, counters={"packet_seq_err": 0, "roce_adp_retrans": 900}
    )
    assert (
        "(60.0 + 60.0; roce_adp_retrans rose by 900)"
        in room.cause("bandwidth", "fail", "ab", flows=flows).summary
    )


def test_a_slow_collective_folds_under_a_slow_link_only():
    room, slow = Room(), Result("nccl.collective", "fail", ("a", "b"), "3 GB/s")
    assert (
        mark_collective_cause(slow, room.results(flows=room.flows(bool, (13, 13)))).caused_by
        == "bandwidth@a:0,b:0"
    )
    assert not mark_collective_cause(slow, room.results(replugged=("a",))).caused_by
