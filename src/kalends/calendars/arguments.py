"""Reading what people pass to a calendar, and spelling it again in one canonical way."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any, TypeAlias, TypeGuard, TypeVar

from kalends.calendars.engine.days import Numbers
from kalends.calendars.english import MONTHS, WEEKDAYS, clock
from kalends.errors import InvalidInput, did_you_mean
from kalends.instants import Micros, to_micros

T = TypeVar("T")
OneOrMore: TypeAlias = T | Iterable[T]
TimesOfDay: TypeAlias = OneOrMore[str | time | int]
Names: TypeAlias = OneOrMore[str | int]

WEEKDAY_NUMBERS = {name[:n].lower(): i for i, name in enumerate(WEEKDAYS) for n in (3, None)}
MONTH_NUMBERS = {name[:n].lower(): i for i, name in enumerate(MONTHS, 1) for n in (3, None)}

_CLOCK = r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?"


def several(given: object, what: str) -> list[Any]:
    """One value or several, as a list that is not empty."""
    if isinstance(given, str | bytes | int | Mapping) or not isinstance(given, Iterable):
        return [given]
    if found := list(given):
        return found
    raise InvalidInput(f"{what} must not be empty")


def read_times(given: TimesOfDay) -> Numbers:
    """Seconds since midnight. A whole number is an hour."""
    return _read_set(given, "at", _time_of_day)


def read_weekdays(given: Names | None, what: str = "weekdays") -> Numbers:
    return () if given is None else _read_names(given, what, WEEKDAY_NUMBERS, range(7))


def read_months(given: Names | None) -> Numbers:
    return () if given is None else _read_names(given, "months", MONTH_NUMBERS, range(1, 13))


def read_month_positions(given: Names | None, what: str = "days") -> Numbers:
    def position(each: object) -> int:
        if isinstance(each, str) and re.fullmatch("-?[0-9]{1,2}", each):
            each = int(each)
        if _is_whole(each) and 1 <= abs(each) <= 31:
            return each
        raise InvalidInput(
            f"{what} must be from 1 to 31, or from -1 (the last) to -31, not {each!r:.40}"
        )

    return () if given is None else _read_set(given, what, position)


def read_moment(given: object, what: str) -> date:
    """A date or datetime, which may be written in ISO 8601."""
    if isinstance(given, date):
        return given
    if isinstance(given, str):
        for kind in (date, datetime):
            with suppress(ValueError):
                return kind.fromisoformat(given)
    raise InvalidInput(
        f"{what} must be a date or time, such as 2027-12-24 or 2027-12-24T09:00:00+01:00, "
        f"not {given!r:.60}"
    )


def read_instant(given: object, what: str) -> Micros:
    moment = read_moment(given, what)
    if not isinstance(moment, datetime):
        raise InvalidInput(f"{what} {moment} is only a date: give it a time and a zone")
    return to_micros(moment, what)


def read_day(given: object, what: str) -> date:
    day = read_moment(given, what)
    if isinstance(day, datetime):
        raise InvalidInput(f"{what} {day.isoformat()} must be a date, without a time")
    return day


def read_flag(given: object, what: str) -> bool:
    if not isinstance(given, bool):
        raise InvalidInput(f"{what} must be true or false, not {given!r:.40}")
    return given


def spell_times(seconds: Numbers) -> list[str]:
    return [clock(second) for second in seconds]


def spell_weekdays(weekdays: Numbers) -> list[str]:
    return [WEEKDAYS[weekday][:3].lower() for weekday in weekdays]


def spell_filters(months: Numbers, days: Numbers, weekdays: Numbers) -> dict[str, Any]:
    return {
        "months": [MONTHS[month - 1][:3].lower() for month in months] or None,
        "days": list(days) or None,
        "weekdays": spell_weekdays(weekdays) or None,
    }


def _read_set(given: object, what: str, read: Callable[[object], int]) -> Numbers:
    return tuple(sorted(set(map(read, several(given, what)))))


def _read_names(given: Names, what: str, names: Mapping[str, int], numbers: range) -> Numbers:
    def number(each: object) -> int:
        if isinstance(each, str) and each.lower() in names:
            return names[each.lower()]
        if _is_whole(each) and each in numbers:
            return int(each)
        first = next(iter(names))
        raise InvalidInput(
            f"{what} must be a name or a list of names, such as {first!r}, or numbers from "
            f"{numbers[0]} ({first}) to {numbers[-1]}, not {each!r:.40}"
            + did_you_mean(str(each)[:40].lower(), names)
        )

    def span(each: object) -> list[int]:
        """One name or number, or a range of names such as "mon-fri", which may wrap."""
        if not (isinstance(each, str) and re.fullmatch("[a-zA-Z]+-[a-zA-Z]+", each)):
            return [number(each)]
        first, last = (numbers.index(number(end)) for end in each.split("-"))
        return [*numbers[first:], *numbers][: (last - first) % len(numbers) + 1]

    return tuple(sorted({found for each in several(given, what) for found in span(each)}))


def _time_of_day(given: object) -> int:
    if isinstance(given, str) and (found := re.fullmatch(_CLOCK, given)):
        return int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3] or 0)
    if isinstance(given, time):
        if given.tzinfo is not None:
            raise InvalidInput(f"at {given} must have no zone: give the schedule zone= instead")
        if given.microsecond:
            raise InvalidInput(f"at {given} must be a whole second")
        return given.hour * 3600 + given.minute * 60 + given.second
    if _is_whole(given) and 0 <= given < 24:
        return given * 3600
    raise InvalidInput(f"at must be a time of day from '00:00' to '23:59:59', not {given!r:.40}")


def _is_whole(given: object) -> TypeGuard[int]:
    return isinstance(given, int) and not isinstance(given, bool)
