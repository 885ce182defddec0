import pytest

from cluster.maintenance.regressions import is_measured, marks_of, rates_of, regressions, slowdowns
from cluster.network.wiring import End
from cluster.results import Result


def found(check, status, *nodes):
    return Result(check, status, nodes, "")


@pytest.mark.parametrize(
    ("before", "after", "is_regression"),
    [
        (found("mtu", "pass", "a"), found("mtu", "warn", "a"), True),
        (found("mtu", "pass", "a"), found("mtu", "unknown", "a"), True),
        (found("mtu", "warn", "a"), found("mtu", "fail", "a"), True),
        (found("mtu", "fail", "a"), found("mtu", "fail", "a", "b"), True),
        (found("mtu", "fail", "a"), found("clock.offset", "warn", "a"), True),
        (found("mtu", "fail", "a", "b"), found("mtu", "fail", "b"), False),
        (found("mtu", "fail", "a"), found("mtu", "warn", "a"), False),
        (found("mtu", "pass", "a"), found("mtu", "info", "a"), False),
        (found("skew.kernel", "pass", "a"), found("skew.kernel", "warn", "a"), False),
        (found("bandwidth", "fail", "a"), found("bandwidth.recorded", "fail", "a"), False),
        (found("mtu", "pass", "a"), found("deployment.running", "unknown", "a"), False),
    ],
)
def test_only_what_is_new_or_worse_is_a_regression(before, after, is_regression):
    assert regressions(marks_of([before]), [after]) == [after] * is_regression


def both_ways(gbps):
    return [
        {"from": a, "to": b, "from_port": 0, "to_port": 0, "gbps": gbps} for a, b in ("ab", "ba")
    ]


@pytest.mark.parametrize(("before", "after", "faults"), [(196, 185, 0), (150, 26, 2), (26, 196, 0)])
def test_a_slow_link_that_gets_slower_is_a_regression(before, after, faults):
    assert len(slowdowns(rates_of(both_ways(before)), both_ways(after))) == faults


def test_a_node_is_measured_only_both_ways_on_every_cable():
    assert is_measured("a", [End("a", 0), End("c", 1)], both_ways(196))
    assert not is_measured("a", [End("a", 0)], both_ways(196)[:1])
    assert not is_measured("a", [End("a", 0), End("a", 1)], both_ways(196))
    assert not is_measured("c", [], both_ways(196))
