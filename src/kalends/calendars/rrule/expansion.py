"""A recurrence rule as a wall-clock pattern. DTSTART sets its phase, but not its beginning."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from math import gcd
from typing import cast

from kalends.calendars.engine.bits import comb, cut, members, pick
from kalends.calendars.engine.days import (
    Numbers,
    Period,
    in_phase,
    matching,
    nth_weekdays,
    numbered_weeks,
    year_days,
)
from kalends.calendars.engine.pattern import Layer, Pattern, Times, clock_product
from kalends.calendars.engine.years import (
    DAY_SECONDS,
    Shape,
    Year,
    day_number,
    wall_seconds,
    year_of,
)
from kalends.calendars.rrule.rule import Rule

_CLOCK_UNITS = {"hour": 3600, "minute": 60, "second": 1}


def expand(rule: Rule, start: datetime) -> Pattern:
    kind = _WithinDays if rule.unit in _CLOCK_UNITS else _WholeDays
    return Pattern(kind(rule, start).layers_in)


class _Expansion:
    """The days and times that a rule allows, with DTSTART standing in for what it leaves out."""

    def __init__(self, rule: Rule, start: datetime) -> None:
        self.rule = rule
        self.months, self.month_days, self.weekdays = implied_days(rule, start)
        self.hours, self.minutes, self.seconds = implied_times(rule, start)

    def allowed_days(self, year: Year) -> int:
        rule, shape = self.rule, year.shape
        days = matching(shape, self.months, self.month_days, self.weekdays)
        if rule.nth_weekdays:
            numbered = nth_weekdays(shape, rule.nth_weekdays, rule.nth_of_year)
            numbered &= matching(shape, self.months, self.month_days)
            days = days | numbered if self.weekdays else numbered
        if rule.year_days:
            days &= year_days(shape, rule.year_days)
        if rule.weeks and days:
            days &= numbered_weeks(year, rule.weeks, rule.week_start)
        return days


def implied_days(rule: Rule, start: datetime) -> tuple[Numbers, Numbers, Numbers]:
    """The months, days of the month and weekdays. An empty one allows any."""
    if not (rule.month_days or rule.year_days or rule.weeks or rule.weekdays or rule.nth_weekdays):
        if rule.unit == "year":
            return rule.months or (start.month,), (start.day,), ()
        if rule.unit == "month":
            return rule.months, (start.day,), ()
        if rule.unit == "week":
            return rule.months, (), (start.weekday(),)
    return rule.months, rule.month_days, rule.weekdays


def implied_times(
    rule: Rule, start: datetime
) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
    """The hours, minutes and seconds. A leap second is left out, since no clock here shows one."""
    length = _CLOCK_UNITS.get(rule.unit, DAY_SECONDS)
    seconds = rule.seconds or (range(60) if length == 1 else (start.second,))
    return (
        rule.hours or (range(24) if length <= 3600 else (start.hour,)),
        rule.minutes or (range(60) if length <= 60 else (start.minute,)),
        seconds[:-1] if seconds[-1] == 60 else seconds,
    )


class _WholeDays(_Expansion):
    """DAILY, WEEKLY, MONTHLY and YEARLY."""

    def __init__(self, rule: Rule, start: datetime) -> None:
        super().__init__(rule, start)
        self._anchor = day_number(start)
        self._period = cast(Period, rule.unit)
        self._times = clock_product(self.hours, self.minutes, self.seconds)
        self._positioned: dict[tuple[Shape, int], list[Layer]] = {}
        if rule.positions and self._period == "day":
            self._times = Times(sorted(set(pick(self._times.seconds, rule.positions))))

    def layers_in(self, year: Year) -> list[Layer]:
        rule = self.rule
        phase = in_phase(year, self._period, rule.interval, self._anchor, rule.week_start)
        if not phase or not self._times.seconds:
            return []
        if not rule.positions or self._period == "day":
            return [(self.allowed_days(year) & phase, self._times)]
        key = year.shape, self._allowed_around(year)
        if key not in self._positioned:
            self._positioned[key] = self._by_position(*key)
        return [(days & phase, times) for days, times in self._positioned[key]]

    def _allowed_around(self, year: Year) -> int:
        """The allowed days, with a week to spare at each end: bit 7 is 1 January."""
        days = self.allowed_days(year) << 7
        if self._period == "week":
            before = year_of(year.first - 1)
            days |= self.allowed_days(before) >> (before.shape.length - 7)
            days |= cut(self.allowed_days(year_of(year.end)), 0, 7) << (year.shape.length + 7)
        return days

    def _by_position(self, shape: Shape, allowed: int) -> list[Layer]:
        """Apply BYSETPOS, which numbers all the times of all the days in each period."""
        seconds = self._times.seconds
        days_with: dict[Numbers, int] = defaultdict(int)
        for period in self._periods(shape):
            days = members(cut(allowed, period.start + 7, period.stop + 7))
            chosen = defaultdict(list)
            for index in sorted(set(pick(range(len(days) * len(seconds)), self.rule.positions))):
                day, time = divmod(index, len(seconds))
                chosen[period.start + days[day]].append(seconds[time])
            for day, times in chosen.items():
                if 0 <= day < shape.length:
                    days_with[tuple(times)] |= 1 << day
        return [(days, Times(times)) for times, days in days_with.items()]

    def _periods(self, shape: Shape) -> list[range]:
        if self._period == "week":
            first = -((shape.weekday - self.rule.week_start) % 7)
            return [range(day, day + 7) for day in range(first, shape.length, 7)]
        return shape.months if self._period == "month" else [range(shape.length)]


class _WithinDays(_Expansion):
    """HOURLY, MINUTELY and SECONDLY. A day's times depend on where in it the first step lands."""

    def __init__(self, rule: Rule, start: datetime) -> None:
        super().__init__(rule, start)
        unit = _CLOCK_UNITS[rule.unit]
        self._step = unit * rule.interval
        self._origin = wall_seconds(start) // unit * unit
        self._cycle_days = self._step // gcd(self._step, DAY_SECONDS)
        # Fields as coarse as the unit limit the steps, and finer ones expand each step.
        fields = (self.hours, self.minutes, self.seconds)
        coarse = list(_CLOCK_UNITS).index(rule.unit) + 1
        zeros = [(0,)] * 3
        self._allowed = _as_set(clock_product(*fields[:coarse], *zeros[coarse:]))
        self._offsets = clock_product(*zeros[:coarse], *fields[coarse:]).seconds
        if rule.positions:
            self._offsets = sorted(set(pick(self._offsets, rule.positions)))
        self._by_landing: dict[int, Times | None] = {}

    def layers_in(self, year: Year) -> list[Layer]:
        allowed = self.allowed_days(year)
        if not (allowed and self._allowed and self._offsets):
            return []
        layers = []
        length, step = year.shape.length, self._step
        to_origin = self._origin - year.first * DAY_SECONDS
        # Days a whole cycle apart land alike. If the cycle is long, each day is a case of its own.
        for day in range(self._cycle_days) if self._cycle_days < length else members(allowed):
            landing = (to_origin - day * DAY_SECONDS) % step
            times = self._times_from(landing) if landing < DAY_SECONDS else None
            if times and (days := comb(day, length, self._cycle_days) & allowed):
                layers.append((days, times))
        return layers

    def _times_from(self, landing: int) -> Times | None:
        if landing not in self._by_landing:
            steps = filter(self._allowed.__contains__, range(landing, DAY_SECONDS, self._step))
            seconds = [step + offset for step in steps for offset in self._offsets]
            self._by_landing[landing] = Times(seconds) if seconds else None
        return self._by_landing[landing]


@lru_cache(maxsize=16)
def _as_set(times: Times) -> frozenset[int]:
    return frozenset(times.seconds)
