"""The syntax of one recurrence rule, such as `FREQ=MONTHLY;BYDAY=-1FR`."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from kalends.calendars.engine.days import Numbers
from kalends.calendars.english import WEEKDAYS
from kalends.calendars.zones import find_zone
from kalends.errors import InvalidInput, did_you_mean

_UNITS = {
    "SECONDLY": "second",
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}
# A range that reaches below zero counts from the end there, and has no zero.
_RANGES = {
    "BYSECOND": (0, 60),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYMONTH": (1, 12),
    "BYSETPOS": (-366, 366),
}
_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", *_RANGES)
_FORBIDDEN_WITH = {
    "BYMONTHDAY": ("WEEKLY",),
    "BYYEARDAY": ("DAILY", "WEEKLY", "MONTHLY"),
    "BYWEEKNO": tuple(frequency for frequency in _UNITS if frequency != "YEARLY"),
}
_WEEKDAYS = {name[:n].upper(): i for i, name in enumerate(WEEKDAYS) for n in (2, 3, None)}
_MOST = 2**31 - 1


class Stamp(NamedTuple):
    """An iCalendar date or time. Without a zone it is local to the rule."""

    wall: datetime
    zone: ZoneInfo | None = None
    whole_day: bool = False


def parse_stamp(text: str, what: str, zone: ZoneInfo | None = None) -> Stamp:
    digits = re.sub("[-:]", "", text.strip().upper())
    if found := re.fullmatch("([0-9]{8})(T[0-9]{6})?(Z)?", digits):
        with suppress(ValueError):
            wall = datetime.fromisoformat(digits.removesuffix("Z"))
            if not found[2]:
                return Stamp(wall, whole_day=True)
            return Stamp(wall, find_zone("UTC") if found[3] else zone)
    raise InvalidInput(
        f"{what} must be a real date or time, such as 20271224 or 20271224T090000, not {text!r:.40}"
    )


def parse_stamps(text: str, what: str, zone: ZoneInfo | None) -> list[Stamp]:
    """A list of stamps. Of a period, written start/end, only the start counts."""
    items = text.removesuffix(",").split(",")
    return [parse_stamp(item.partition("/")[0], what, zone) for item in items]


class Rule:
    """A rule as it was written. A part that was left out is empty or None."""

    def __init__(self, text: str) -> None:
        parts = _split(text)
        frequency = parts.get("FREQ")
        if frequency not in _UNITS:
            problem = "needs FREQ" if frequency is None else f"has FREQ={frequency:.20}"
            raise InvalidInput(f"the rule {text!r:.80} {problem}: use one of {', '.join(_UNITS)}")
        for name, frequencies in _FORBIDDEN_WITH.items():
            if name in parts and frequency in frequencies:
                raise InvalidInput(f"{name} cannot be used with FREQ={frequency}")

        def numbers(name: str) -> Numbers:
            items = parts[name].split(",") if name in parts else []
            return tuple(sorted({_number(item, name, *_RANGES[name]) for item in items}))

        self.text = text
        self.unit = _UNITS[frequency]
        self.interval = _number(parts.get("INTERVAL", "1"), "INTERVAL", 1, _MOST)
        self.count = _number(parts["COUNT"], "COUNT", 1, _MOST) if "COUNT" in parts else None
        self.until = parse_stamp(parts["UNTIL"], "UNTIL") if "UNTIL" in parts else None
        self.week_start = _weekday(parts.get("WKST", "MO"), "WKST")
        self.seconds = numbers("BYSECOND")
        self.minutes = numbers("BYMINUTE")
        self.hours = numbers("BYHOUR")
        self.month_days = numbers("BYMONTHDAY")
        self.year_days = numbers("BYYEARDAY")
        self.weeks = numbers("BYWEEKNO")
        self.months = numbers("BYMONTH")
        self.positions = numbers("BYSETPOS")
        by_day = sorted(set(map(_by_day, parts["BYDAY"].split(",")))) if "BYDAY" in parts else []
        self.weekdays = tuple(weekday for position, weekday in by_day if not position)
        self.nth_weekdays = tuple(pair for pair in by_day if pair[0])
        if self.nth_weekdays and (self.weeks or self.unit not in ("month", "year")):
            raise InvalidInput(
                f"BYDAY={parts['BYDAY']:.40} has a number, which needs FREQ=MONTHLY, "
                "or FREQ=YEARLY without BYWEEKNO"
            )

    @property
    def nth_of_year(self) -> bool:
        """Whether a numbered BYDAY counts within the year, and not within the month."""
        return self.unit == "year" and not self.months


def _split(text: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part in filter(None, "".join(text.upper().split()).split(";")):
        name, _, value = part.partition("=")
        if name not in _PARTS:
            raise InvalidInput(f"unknown rule part {name!r:.40}{did_you_mean(name[:40], _PARTS)}")
        if name in parts:
            raise InvalidInput(f"{name} is given twice: a rule takes each part once")
        parts[name] = value
    return parts


def _number(text: str, name: str, low: int, high: int) -> int:
    if re.fullmatch("[+-]?[0-9]{1,10}", text):
        number = int(text)
        if low <= number <= high and (number or low == 0):
            return number
    allowed = f"1 to {high}, or -1 to {low}" if low < 0 else f"{low} to {high:,}"
    raise InvalidInput(f"{name} takes numbers from {allowed}, not {text!r:.20}")


def _weekday(text: str, name: str) -> int:
    if text not in _WEEKDAYS:
        raise InvalidInput(f"{name} takes MO, TU, WE, TH, FR, SA or SU, not {text!r:.20}")
    return _WEEKDAYS[text]


def _by_day(item: str) -> tuple[int, int]:
    """A position, which is 0 if there is none, and a weekday."""
    name = item.lstrip("+-0123456789")
    position = item.removesuffix(name)
    return _number(position, "BYDAY", -53, 53) if position else 0, _weekday(name, "BYDAY")
