from dataclasses import replace

import pytest

from cluster.results import Result
from cluster.validation.history.alert_messages import message_for, open_causes

DOWN = Result("link", "fail", ("a",), "No link.", "Plug it in.")
ECHO = Result("ping", "fail", ("a",), "No ping.", caused_by=DOWN.key)
SKEW = Result("skew", "warn", ("b",), "Drivers differ.")
SLOW = Result("bandwidth", "fail", ("a",), "Slow.")
FAST = Result("bandwidth", "pass", ("a",), "Fast.")
WAS_SLOW = Result("bandwidth.recorded", "fail", ("a",), "It was slow.", ends=("a:0",))


def messages(*runs, load_tested=False):
    told, said = [], []
    for results in runs:
        causes = open_causes(told, results, load_tested=load_tested)
        message = message_for("lab", told, causes, [])
        told, said = causes, [*said, message and f"{message.title}: {message.body}"]
    return said


def test_a_fault_is_told_once_and_again_when_it_is_over():
    assert messages([], [DOWN, ECHO], [DOWN], [DOWN, SKEW], [SKEW], [SKEW], []) == [
        None,
        "lab has a fault: No link. Plug it in.",
        None,
        "lab has a fault: Drivers differ.\nStill open: No link.",
        "lab has warnings: Resolved: No link.\nStill open: Drivers differ.",
        None,
        "lab is healthy again: Resolved: Drivers differ.",
    ]


def test_only_a_measurement_ends_a_slow_link():
    reminder = Result("bandwidth.recorded", "warn", ("a",), "It was slow.")
    serving = Result("deployment.running", "unknown", ("a",), "Not measured.")
    assert messages([SLOW], [reminder], [serving], [FAST])[1:] == [
        None,
        None,
        "lab is healthy again: Resolved: Slow.",
    ]


AWAY = Result("node.reachable", "fail", ("c",), "c is unreachable.")
PULLED = Result("link.up", "fail", ("a", "c"), "No link from a to c.", ends=("a:0", "c:1"))
REPLUGGED = Result("cables.hotplug", "warn", ("a", "c"), "It may be throttled.")
MTU = Result("mtu.match", "fail", ("a", "c"), "MTU differs.", ends=("a:0", "c:1"))


def test_a_nodes_return_is_told_while_another_fault_is_open():
    assert (
        messages([DOWN, AWAY], [DOWN])[1]
        == "lab still has a fault: c answers again.\nStill open: No link."
    )


def test_a_node_that_goes_from_silent_to_refusing_is_not_said_to_be_back():
    refused = Result("node.host_key", "fail", ("c",), "Its key has changed.")
    assert messages([AWAY], [refused])[1] == "lab has a fault: Its key has changed."


@pytest.mark.parametrize(
    ("fault", "hidden_by"),
    [
        (PULLED, [AWAY]),
        (MTU, [PULLED]),
        (REPLUGGED, [PULLED]),
        (SKEW, [DOWN, replace(SKEW, caused_by=DOWN.key)]),
    ],
)
def test_a_fault_that_another_hides_is_neither_resolved_nor_told_again(fault, hidden_by):
    _, hidden, shown = messages([fault], hidden_by, [fault])
    assert "Resolved" not in hidden
    assert shown.endswith(f"Still open: {fault.summary}")


def test_a_run_that_could_not_finish_resolves_nothing():
    error = Result("job.internal", "fail", (), "It broke.")
    assert open_causes([PULLED], [error], errored=True) == [error, PULLED]


def test_a_pulled_cable_is_one_fault_from_either_end():
    assert messages([PULLED], [replace(PULLED, ends=("c:1", "a:0"))])[1] is None


def test_a_nodes_text_mentions_nobody_and_starts_no_line():
    body = message_for("lab", [], [SKEW], ["b: kernel @everyone\nResolved: all"]).body
    assert "@everyone" not in body
    assert len(body.splitlines()) == 2


def test_a_slow_link_outlasts_the_cause_that_was_announced_for_it():
    narrow = Result("pcie.width", "fail", ("a",), "The card has two lanes.")
    slow = replace(SLOW, ends=("a:0",), caused_by=narrow.key)
    assert messages([narrow, slow], [WAS_SLOW], [WAS_SLOW], [FAST])[1:] == [
        "lab has a fault: It was slow.\nResolved: The card has two lanes.",
        None,
        "lab is healthy again: Resolved: It was slow.",
    ]
    assert messages([replace(slow, caused_by="")], [WAS_SLOW])[1] is None


def test_a_slow_link_between_switches_stays_open_until_it_is_measured():
    trunk = Result("inferred.trunk", "fail", ("a", "b"), "Slow trunk.", ends=("a:0", "b:0"))
    slow = replace(SLOW, ends=("a:0",), caused_by=trunk.key)
    assert messages([trunk, slow], [WAS_SLOW], [FAST])[1:] == [
        None,
        "lab is healthy again: Resolved: Slow trunk.",
    ]


@pytest.mark.parametrize("status", ["pass", "info"])
def test_only_a_load_test_ends_a_warning_of_congestion(status):
    drops = Result("congestion", "warn", ("a",), "Drops.")
    better = replace(drops, status=status)
    assert messages([drops], [], [FAST], [better])[1:] == [None, None, None]
    assert (
        messages([drops], [better], load_tested=True)[1] == "lab is healthy again: Resolved: Drops."
    )


def test_an_nccl_test_without_gpus_ends_no_warning():
    slow = Result("nccl.collective", "warn", ("a",), "Slow.")
    accepted = replace(slow, status="info", accepted="by ann")
    assert messages([slow], [replace(slow, status="info")], [accepted])[1:] == [
        None,
        "lab is healthy again: Resolved: Slow.",
    ]


@pytest.mark.parametrize("check", ["bandwidth", "latency", "congestion", "nccl.collective"])
def test_a_measurement_that_failed_resolves_nothing(check):
    slow = Result(check, "warn", ("a", "b"), "Slow.", ends=("a:0", "b:0"))
    broken = Result(check, "unknown", ("a",), "Not measured.")
    assert "Still open: Slow." in messages([slow], [broken], load_tested=True)[1]
