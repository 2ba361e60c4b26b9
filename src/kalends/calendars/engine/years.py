"""The Gregorian calendar, with days numbered from 1 January 1970 and weekdays from Monday."""

from datetime import date, datetime
from functools import lru_cache
from itertools import accumulate, pairwise

from kalends.calendars.engine.bits import ones

DAY_SECONDS = 86_400
LAST_YEAR = 9999
CYCLE_YEARS = 400
"""Dates and weekdays repeat exactly after this long."""

_CYCLE_DAYS = 146_097
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


class Shape:
    """The layout of a year. There are 14, so what depends only on the layout caches well."""

    __slots__ = ("every_day", "length", "months", "weekday")

    def __init__(self, length: int, weekday: int) -> None:
        lengths = (31, length - 337, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
        self.length = length
        self.weekday = weekday
        self.months = [range(*edges) for edges in pairwise(accumulate(lengths, initial=0))]
        self.every_day = ones(length)


SHAPES = {(length, day): Shape(length, day) for length in (365, 366) for day in range(7)}


class Year:
    __slots__ = ("end", "first", "number", "shape")

    def __init__(self, number: int) -> None:
        self.number = number
        self.first = _new_years_day(number)
        self.end = _new_years_day(number + 1)
        self.shape = SHAPES[self.end - self.first, weekday_of(self.first)]


@lru_cache(maxsize=4096)
def year_of(day: int) -> Year:
    year = Year(1970 + day * CYCLE_YEARS // _CYCLE_DAYS)
    if day < year.first:
        return Year(year.number - 1)
    return year if day < year.end else Year(year.number + 1)


def weekday_of(day: int) -> int:
    return (day + 3) % 7


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH_ORDINAL


def date_of(day: int) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


def wall_seconds(moment: datetime) -> int:
    """A clock's reading, as seconds since that clock read midnight on day 0."""
    seconds = moment.hour * 3600 + moment.minute * 60 + moment.second
    return day_number(moment) * DAY_SECONDS + seconds


def _new_years_day(year: int) -> int:
    past = year - 1
    return past * 365 + past // 4 - past // 100 + past // 400 + 1 - _EPOCH_ORDINAL
