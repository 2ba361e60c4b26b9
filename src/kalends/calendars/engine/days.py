"""Ways to choose days of a year. Each gives a set in which bit 0 is 1 January."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Literal, TypeAlias

from kalends.calendars.engine.bits import comb, cut, mask_of, members, ones, pick
from kalends.calendars.engine.years import SHAPES, Shape, Year, date_of, weekday_of

Numbers: TypeAlias = tuple[int, ...]
Period: TypeAlias = Literal["day", "week", "month", "year"]

_SATURDAY, _SUNDAY = 5, 6
_remembered = lru_cache(maxsize=4096)


def ever(choose: Callable[[Shape], int]) -> bool:
    """Whether a choice yields a day in any year at all."""
    return any(map(choose, SHAPES.values()))


@_remembered
def matching(
    shape: Shape,
    months: Numbers = (),
    days: Numbers = (),
    weekdays: Numbers = (),
    clamp: bool = False,
) -> int:
    """The days that pass every filter that is not empty.

    Negative `days` count from the month's end. With `clamp`, a day that a month lacks becomes
    the nearest that it has.
    """
    chosen = shape.every_day
    if months:
        spans = [shape.months[month - 1] for month in months]
        chosen &= sum(ones(len(span)) << span.start for span in spans)
    if days:
        found = []
        for span in shape.months:
            reach = len(span) if clamp else 31
            found += pick(span, [max(-reach, min(day, reach)) for day in days])
        chosen &= mask_of(found, shape.length)
    if weekdays:
        chosen &= sum(comb((day - shape.weekday) % 7, shape.length, 7) for day in weekdays)
    return chosen


@_remembered
def nth_weekdays(shape: Shape, wanted: tuple[tuple[int, int], ...], of_year: bool = False) -> int:
    """Pairs of (position, weekday), such as (-1, 4) for the last Friday of each month."""
    found = []
    for span in [range(shape.length)] if of_year else shape.months:
        for position, weekday in wanted:
            found += pick(span[(weekday - shape.weekday - span.start) % 7 :: 7], [position])
    return mask_of(found, shape.length)


@_remembered
def nearest_weekdays(shape: Shape, days: Numbers) -> int:
    """The Monday to Friday nearest to each of these days of the month, within that month."""
    found = []
    for span in shape.months:
        for day in pick(span, days):
            step = {_SATURDAY: -1, _SUNDAY: 1}.get((shape.weekday + day) % 7, 0)
            found.append(day + step if day + step in span else day - 2 * step)
    return mask_of(found, shape.length)


@_remembered
def nth_of_month(shape: Shape, among: int, positions: Numbers) -> int:
    """From the days `among`, those at these positions within each month."""
    found = [
        span.start + day
        for span in shape.months
        for day in pick(members(cut(among, span.start, span.stop)), positions)
    ]
    return mask_of(found, shape.length)


@_remembered
def year_days(shape: Shape, positions: Numbers) -> int:
    return mask_of(pick(range(shape.length), positions), shape.length)


def numbered_weeks(year: Year, numbers: Numbers, week_start: int) -> int:
    """The days in these weeks. Week 1 is the first with four days in its year."""

    def first_week(number: int) -> int:
        fourth = Year(number).first + 3
        return fourth - (weekday_of(fourth) - week_start) % 7

    # Days at either end can belong to a week of the neighbouring year.
    edges = [first_week(year.number + step) for step in (-1, 0, 1, 2)]
    chosen = 0
    for start, stop in pairwise(edges):
        for week in pick(range(start, stop, 7), numbers):
            chosen |= ones(7) << (week - edges[0])
    return cut(chosen, year.first - edges[0], year.end - edges[0])


def in_phase(year: Year, period: Period, every: int, anchor: int, week_start: int = 0) -> int:
    """The days of every nth period, counted from the period that holds the day `anchor`."""
    shape = year.shape
    if every == 1:
        return shape.every_day
    if period == "day":
        return comb((anchor - year.first) % every, shape.length, every)
    if period == "week":
        # Counted from six days before the year, for a week that straddles its start.
        week = anchor - (weekday_of(anchor) - week_start) % 7
        starts = comb((week - year.first + 6) % (7 * every), shape.length + 6, 7 * every)
        return cut(starts * ones(7), 6, shape.length + 6)
    origin = date_of(anchor)
    years = year.number - origin.year
    if period == "year":
        return 0 if years % every else shape.every_day
    months = tuple(range((origin.month - 1 - 12 * years) % every + 1, 13, every))
    return matching(shape, months) if months else 0
