"""Parses times as people type them: `2h`, `18:00`, `tomorrow 9am`, `2026-03-01 09:00`."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cluster.results import Problem
from cluster.text import tidy

UNITS = {"weeks": 7 * 86400, "days": 86400, "hours": 3600, "hrs": 3600, "minutes": 60, "mins": 60}
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PART = r"([0-9]{1,5}(?:[.,][0-9]{1,2})?) ?([a-z]+)(?:,| and)? ?"
_CLOCK = r"(?:at )?([0-9]{1,2})(?::([0-9]{2})(?::00)?)? ?(am|pm)?"


def read_future(text: str, now: datetime, zone: str = "UTC") -> datetime:
    """Parse a time to come. A day alone means its end, and a time alone its next occurrence."""
    words = _words(text, "for|in|until|till")
    tzinfo = _zone(zone)
    with suppress(ValueError, OverflowError):
        span = _span(words)
        if span:
            return now + span
        moment = _dated(words, tzinfo, end=True) or _next_occurrence(words, now.astimezone(tzinfo))
        if moment:
            return moment.astimezone(UTC)
    raise _unreadable(text, "2h, 18:00, tomorrow 9:00 or 2026-03-01 09:00")


def read_past(text: str, now: datetime, zone: str = "UTC", end: bool = False) -> datetime:
    """Parse a past time.

    A span counts back from now. A day alone means its start, or with `end` its end.
    """
    words = _words(text, "last|since").removesuffix(" ago")
    tzinfo = _zone(zone)
    today = now.astimezone(tzinfo).date()
    words = {"today": str(today), "yesterday": str(today - timedelta(days=1))}.get(words, words)
    with suppress(ValueError, OverflowError):
        span = _span(words)
        if span:
            return now - span
        moment = _dated(words, tzinfo, end)
        if moment:
            return moment.astimezone(UTC)
    raise _unreadable(text, "7d, yesterday, 2026-03-01 or 2026-03-01 09:00")


def _words(text: str, openers: str) -> str:
    return re.sub(rf"^(?:{openers}) ", "", " ".join(tidy(text[:100]).lower().split()))


def _unreadable(text: str, examples: str) -> Problem:
    return Problem(
        "time.text",
        f"“{text[:60]}” is not a time that Patchbay can read.",
        f"Write it like {examples}.",
    )


def _zone(name: str) -> ZoneInfo:
    wanted = name.strip().lower().replace(" ", "_") or "utc"
    for known in zones():
        if known.lower() == wanted:
            return ZoneInfo(known)
    raise Problem(
        "time.zone", f"“{name[:60]}” is not a time zone.", "Name one like Europe/Berlin, or UTC."
    )


def _span(words: str) -> timedelta | None:
    if not re.fullmatch(f"(?:{_PART})+", words):
        return None
    seconds = 0.0
    for number, unit in re.findall(_PART, words):
        size = next((size for name, size in UNITS.items() if name.startswith(unit)), 0)
        if not size:
            return None
        seconds += float(number.replace(",", ".")) * size
    return timedelta(seconds=seconds)


def _dated(words: str, tzinfo: ZoneInfo, end: bool) -> datetime | None:
    """Parse a date with or without a time. The year must come first, as 01/02 is ambiguous."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", words):
        return datetime.combine(date.fromisoformat(words) + timedelta(days=end), time(), tzinfo)
    spoken = re.fullmatch(rf"(\d{{4}}-\d\d-\d\d),? ({_CLOCK})", words)
    if spoken:
        clock = _clock(spoken[2])
        return datetime.combine(date.fromisoformat(spoken[1]), clock, tzinfo) if clock else None
    if re.match(r"\d{4}-\d\d-\d\d[t ]", words):
        moment = datetime.fromisoformat(re.sub(" utc$", "z", words).upper())
        return moment if moment.tzinfo else moment.replace(tzinfo=tzinfo)
    return None


def _clock(words: str) -> time | None:
    """Parse a time of day. A bare number is not one."""
    parts = re.fullmatch(_CLOCK, words)
    if not parts:
        return None
    hour, minutes, am_or_pm = parts.groups()
    if not am_or_pm:
        return time(int(hour), int(minutes)) if minutes else None
    if not 1 <= int(hour) <= 12:
        return None
    return time(int(hour) % 12 + 12 * (am_or_pm == "pm"), int(minutes or 0))


def _next_occurrence(words: str, now: datetime) -> datetime | None:
    days = [now.date() + timedelta(days=count) for count in range(8)]
    first, _, rest = words.replace(",", "").partition(" ")
    named = {"today": days[:1], "tomorrow": days[1:2]}.get(first) or [
        day for day in days if len(first) > 2 and WEEKDAYS[day.weekday()].lower().startswith(first)
    ]
    if named and not rest:
        return datetime.combine(named[0] + timedelta(days=1), time(), now.tzinfo)
    clock = _clock(rest if named else words)
    if clock is None:
        return None
    moments = [datetime.combine(day, clock, now.tzinfo) for day in named or days]
    return next((moment for moment in moments if moment > now), moments[0])


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})
