import pytest

from cluster.results import Result
from cluster.upkeep.regressions import marks_of, regressions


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
    ],
)
def test_only_what_is_new_or_worse_is_a_regression(before, after, is_regression):
    assert regressions(marks_of([before]), [after]) == [after] * is_regression
