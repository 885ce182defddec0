from datetime import datetime

import pytest

from cluster.monitoring.timetable import read_timetable
from cluster.results import Problem


@pytest.mark.parametrize(
    ("typed", "now", "due"),
    [
        (("day", "03:00", "", "Europe/Berlin"), "2026-01-10 02:00", "2026-01-11 02:00"),
        (("Daily", " 3:00\r\n", "", "europe/berlin"), "2026-07-10 00:59", "2026-07-10 01:00"),
        (
            ("day", "02:30", "", "Europe/Berlin"),
            "2026-03-28 12:00",
            "2026-03-29 01:30",
        ),  # the clocks skip it
        (
            ("day", "02:30", "", "Europe/Berlin"),
            "2026-10-25 00:30",
            "2026-10-26 01:30",
        ),  # and repeat it
        (("week", "23:00", "sun", "America/Los Angeles"), "2026-01-05 06:00", "2026-01-05 07:00"),
        (
            ("week", "23:00", "Sunday", "America/Los_Angeles"),
            "2026-01-05 07:00",
            "2026-01-12 07:00",
        ),
        (("hour", ":15", "", "Asia/Kolkata"), "2026-01-05 06:00", "2026-01-05 06:45"),
        (("hour", "03:15", "", "Europe/Berlin"), "2026-10-25 00:15", "2026-10-25 01:15"),
    ],
)
def test_the_next_run_follows_the_zones_wall_clock(typed, now, due):
    assert (
        f"{read_timetable(*typed).next_after(datetime.fromisoformat(f'{now}Z')):%F %H:%M %Z}"
        == f"{due} UTC"
    )


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        (("month", "03:00", "", "UTC"), "every"),
        (("day", "24:00", "", "UTC"), "at"),
        (("day", ":30", "", "UTC"), "at"),
        (("week", "03:00", "", "UTC"), "weekday"),
        (("day", "03:00", "", "Europe"), "zone"),
    ],
)
def test_a_mistake_is_named(typed, field):
    with pytest.raises(Problem) as refusal:
        read_timetable(*typed)
    assert refusal.value.result.check == f"schedule.{field}"
