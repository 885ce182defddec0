"""Reads a schedule and says when it is next due, by the wall clock of its own time zone."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from cluster.results import Problem
from cluster.team.time_parsing import WEEKDAYS, zones
from cluster.text import tidy

PERIODS = ("hour", "day", "week")


@dataclass(frozen=True)
class Timetable:
    every: str
    at: time  # hourly, only its minute counts
    weekday: int  # 0 is Monday
    zone: str

    def __str__(self) -> str:
        if self.every == "hour":
            return f"every hour at :{self.at:%M} {self.zone}"
        day = WEEKDAYS[self.weekday] if self.every == "week" else "day"
        return f"every {day} at {self.at:%H:%M} {self.zone}"

    def next_after(self, moment: datetime) -> datetime:
        """Return the next time that is due.

        A time that daylight saving skips comes an hour late, and one that it repeats comes once.
        """
        zone = ZoneInfo(self.zone)
        if self.every == "hour":
            minute = moment.astimezone(UTC).replace(second=0, microsecond=0)
            minutes = (minute + timedelta(minutes=count) for count in range(1, 122))
            return next(each for each in minutes if each.astimezone(zone).minute == self.at.minute)
        days = (moment.astimezone(zone).date() + timedelta(days=count) for count in range(-1, 9))
        days = (day for day in days if self.every == "day" or day.weekday() == self.weekday)
        times = (datetime.combine(day, self.at, zone).astimezone(UTC) for day in days)
        return next(due for due in times if due > moment)

    def last_between(self, due_at: datetime, now: datetime) -> datetime:
        """Return the latest time that has come, given an earlier one that was due."""
        last = max(due_at, now - timedelta(days=8))
        while (following := self.next_after(last)) <= now:
            last = following
        return last


def read_timetable(every: str, at: str, weekday: str, zone: str) -> Timetable:
    every, at, weekday, zone = (tidy(text).strip() for text in (every, at, weekday, zone))
    period = {"hourly": "hour", "daily": "day", "weekly": "week"}.get(every.lower(), every.lower())
    if period not in PERIODS:
        summary = f"A schedule cannot run every “{every[:40]}”."
        raise Problem("schedule.every", summary, "Choose hour, day or week.")
    clock = re.fullmatch(
        r"([01]?[0-9]|2[0-3])?:([0-5][0-9])(:00)?", at or (":00" if period == "hour" else "")
    )
    if not clock or not (clock[1] or period == "hour"):
        summary = f"“{at[:40]}” is not a time of day."
        raise Problem("schedule.at", summary, "Write it like 03:30, on a 24-hour clock.")
    days = [
        n
        for n, day in enumerate(WEEKDAYS)
        if len(weekday) > 2 and day.lower().startswith(weekday.lower())
    ]
    if period == "week" and not days:
        summary = f"“{weekday[:40]}” is not a day of the week."
        raise Problem("schedule.weekday", summary, "Name one, such as Sunday.")
    known = next((name for name in zones() if name.lower() == zone.lower().replace(" ", "_")), None)
    if not known:
        summary = f"“{zone[:60]}” is not a time zone."
        raise Problem("schedule.zone", summary, "Name one like Europe/Berlin, or UTC.")
    hour = 0 if period == "hour" else int(clock[1])
    return Timetable(period, time(hour, int(clock[2])), days[0] if period == "week" else 0, known)
