from cluster.history.news import message_for, open_causes
from cluster.results import Result

DOWN = Result("link", "fail", ("a",), "No link.", "Plug it in.")
ECHO = Result("ping", "fail", ("a",), "No ping.", caused_by=DOWN.key)
SKEW = Result("skew", "warn", ("b",), "Drivers differ.")
SLOW = Result("bandwidth", "fail", ("a",), "Slow.")
FAST = Result("bandwidth", "pass", ("a",), "Fast.")


def messages(*runs):
    told, said = [], []
    for results in runs:
        causes = open_causes(told, results)
        message = message_for("lab", told, causes, [])
        told, said = causes, [*said, message and f"{message.title}: {message.body}"]
    return said


def test_a_fault_is_told_once_and_again_when_it_is_over():
    assert messages([], [DOWN, ECHO], [DOWN], [DOWN, SKEW], [SKEW], [SKEW], []) == [
        None,
        "lab has a fault: No link. Plug it in.",
        None,
        "lab has a fault: Drivers differ.",
        "lab has warnings: Drivers differ.\nOver: No link.",
        None,
        "lab is healthy again: Over: Drivers differ.",
    ]


def test_only_a_measurement_ends_a_slow_link():
    reminder = Result("bandwidth.recorded", "warn", ("a",), "It was slow.")
    serving = Result("deployment.running", "unknown", ("a",), "Not measured.")
    assert messages([SLOW], [reminder], [serving], [FAST])[1:] == [None, None, "lab is healthy again: Over: Slow."]


def test_a_nodes_text_mentions_nobody_and_starts_no_line():
    body = message_for("lab", [], [SKEW], ["b: kernel @everyone\nOver: all"]).body
    assert "@everyone" not in body
    assert len(body.splitlines()) == 2
