from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.results import Problem
from cluster.team.time_parsing import read_future, read_past

NOW = datetime(2026, 3, 27, 14, 0, tzinfo=UTC)  # a Friday; Berlin's clocks go forward on Sunday


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("2h", "03-27 16:00"),
        (" For 1,5\u00a0Hours ", "03-27 15:30"),
        ("1h30m", "03-27 15:30"),
        ("1 day and 2 hrs", "03-28 16:00"),
        ("90 min", "03-27 15:30"),
        ("18:00", "03-27 17:00"),
        ("until 6 PM", "03-27 17:00"),
        ("12am", "03-27 23:00"),
        ("9:00", "03-28 08:00"),
        ("tomorrow", "03-28 23:00"),
        ("Mon at 9am", "03-30 07:00"),
        ("friday 9:00", "04-03 07:00"),
        ("2026-04-01", "04-01 22:00"),
        ("2026-04-01 9:30", "04-01 07:30"),
        ("2026-04-01T09:30", "04-01 07:30"),
        ("2026-04-01 09:30 UTC", "04-01 09:30"),
        ("2026-04-01T09:30:00.000Z", "04-01 09:30"),
        ("2026-04-01T09:30:00-05:00", "04-01 14:30"),
    ],
)
def test_a_time_is_read_in_the_persons_zone(typed, utc):
    assert f"{read_future(typed, NOW, 'europe/berlin'):%m-%d %H:%M}" == utc


@pytest.mark.parametrize(
    "typed", ["", "2", "01/02/2026", "25:00", "13pm", "2026-02-30", "2 months", "-2h", "soon"]
)
def test_what_could_mean_two_times_or_none_is_refused(typed):
    with pytest.raises(Problem, match="not a time"):
        read_future(typed, NOW)


def test_the_past_counts_back_and_a_last_day_includes_its_end():
    assert read_past("7 days ago", NOW) == datetime(2026, 3, 20, 14, tzinfo=UTC)
    assert read_past("yesterday", NOW) == datetime(2026, 3, 26, tzinfo=UTC)
    assert read_past("2026-03-26", NOW, end=True) == datetime(2026, 3, 27, tzinfo=UTC)


@given(
    st.lists(
        st.sampled_from([*"0129:-+ TZhw,.\0", "9999-12-31", "0001-01-01", "99999", "pm", "sun"])
    ).map("".join)
)
def test_any_text_gives_a_time_or_a_reason(typed):
    for read in (read_future, read_past):
        try:
            assert read(typed, NOW, "Pacific/Kiritimati").tzinfo == UTC
        except Problem as problem:
            assert problem.result.check == "time.text"
