"""Reads a time as people type it: `2h`, `90 minutes`, `18:00`, `tomorrow 9am`, `friday`, `2026-03-01 09:00`."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cluster.results import Problem
from cluster.text import tidy

UNITS = {"weeks": 7 * 86400, "days": 86400, "hours": 3600, "hrs": 3600, "minutes": 60, "mins": 60}
_PART = r"([0-9]{1,5}(?:[.,][0-9]{1,2})?) ?([a-z]+)(?:,| and)? ?"
_CLOCK = r"(?:at )?([0-9]{1,2})(?::([0-9]{2})(?::00)?)? ?(am|pm)?"


def read_future(text: str, now: datetime, zone: str = "UTC") -> datetime:
    """A day with no time means its end. A time with no day means its next occurrence."""
    words, place = _words(text, "for|in|until|till"), _zone(zone)
    with suppress(ValueError, OverflowError):
        span = _span(words)
        if span:
            return now + span
        moment = _stamp(words, place, end=True) or _next(words, now.astimezone(place))
        if moment:
            return moment.astimezone(UTC)
    raise _unreadable(text, "2h, 18:00, tomorrow 9:00 or 2026-03-01 09:00")


def read_past(text: str, now: datetime, zone: str = "UTC", end: bool = False) -> datetime:
    """A span counts back from now. A day with no time means its start, or with `end` its end."""
    words, place = _words(text, "last|since").removesuffix(" ago"), _zone(zone)
    today = now.astimezone(place).date()
    words = {"today": str(today), "yesterday": str(today - timedelta(days=1))}.get(words, words)
    with suppress(ValueError, OverflowError):
        span = _span(words)
        if span:
            return now - span
        moment = _stamp(words, place, end)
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
    known = next((each for each in zones() if each.lower() == wanted), None)
    if known:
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


def _stamp(words: str, place: ZoneInfo, end: bool) -> datetime | None:
    """Only year first, since 01/02 is two different days."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", words):
        return datetime.combine(date.fromisoformat(words) + timedelta(days=end), time(), place)
    spoken = re.fullmatch(rf"(\d{{4}}-\d\d-\d\d),? ({_CLOCK})", words)
    if spoken:
        clock = _clock(spoken[2])
        return (
            None if clock is None else datetime.combine(date.fromisoformat(spoken[1]), clock, place)
        )
    if re.match(r"\d{4}-\d\d-\d\d[t ]", words):
        moment = datetime.fromisoformat(
            words.removesuffix(" utc").upper() + ("Z" if words.endswith(" utc") else "")
        )
        return moment if moment.tzinfo else moment.replace(tzinfo=place)
    return None


def _clock(words: str) -> time | None:
    """A bare number is neither a time nor a span."""
    parts = re.fullmatch(_CLOCK, words)
    if not parts or not (parts[2] or parts[3]) or (parts[3] and not 1 <= int(parts[1]) <= 12):
        return None
    hour = int(parts[1]) % 12 + 12 * (parts[3] == "pm") if parts[3] else int(parts[1])
    return time(hour, int(parts[2] or 0))


def _next(words: str, now: datetime) -> datetime | None:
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


WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})
