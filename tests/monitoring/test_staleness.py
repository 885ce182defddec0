from dataclasses import replace

import pytest

from cluster.monitoring.staleness import pause_after, reasons_after
from cluster.network.layouts import standard_wiring
from cluster.validation.history.watched_facts import AWAY, WatchedFacts

PAIR = standard_wiring(("a", "b"), "pair")
CABLE = "The cable from a Port 0 to b Port 0"
UP = WatchedFacts(boot="1", versions={"kernel": "6", "driver": "580"}, drops={"0": 1})
DARK, FLAPPED = replace(UP, drops={}), replace(UP, drops={"0": 2})


@pytest.mark.parametrize(
    ("looks", "said"),
    [
        ([(UP, replace(UP, versions={"kernel": "6"}))], []),  # nvidia-smi was not asked this time
        ([(DARK, DARK)], [f"{CABLE} lost its link"]),
        ([(FLAPPED, FLAPPED)], [f"{CABLE} lost and regained its link"]),
        ([(DARK, UP), (DARK, AWAY)], ["b does not answer"]),
        ([(UP, AWAY), (UP, UP)], ["b answers again"]),
        (
            [(DARK, AWAY), (FLAPPED, replace(UP, boot="2", versions={"kernel": "7"}))],
            ["b rebooted", "b: kernel 6 to 7"],
        ),
        ([(UP, replace(UP, awaits_reboot=True))], ["b installed updates that need a reboot"]),
    ],
)
def test_each_event_is_one_reason(looks, said):
    known, reasons = {"a": UP, "b": UP}, []
    for a, b in looks:
        now = {"a": a.after(known["a"]), "b": b.after(known["b"])}
        known, reasons = now, reasons_after(reasons, known, now, PAIR)
    assert [reason.text for reason in reasons] == said


def test_endless_changes_get_few_runs_an_hour():
    clock, runs = 0, 0
    while (clock := clock + 15 + pause_after(runs, 15)) < 3600:
        runs += 1
    assert 4 < runs < 10
