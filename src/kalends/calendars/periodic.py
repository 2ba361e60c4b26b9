"""Local times on chosen days of each day, week, month or year."""

from typing import Any, ClassVar, Literal, TypeAlias

from kalends.calendars import english
from kalends.calendars.arguments import (
    Names,
    TimesOfDay,
    read_times,
    spell_times,
)
from kalends.calendars.base import Calendar, Setting
from kalends.calendars.day_filter import DayFilter
from kalends.calendars.engine.days import Numbers, Period, in_phase
from kalends.calendars.engine.pattern import Pattern, Times
from kalends.calendars.engine.series import BuiltinSeries
from kalends.calendars.engine.years import SHAPES
from kalends.calendars.engine.zoned import FIXED_TIMES, Zoned
from kalends.errors import InvalidInput
from kalends.limits import check_count

Short: TypeAlias = Literal["last", "skip"]

_SHORTEST_MONTHS = [len(month) for month in SHAPES[365, 0].months]


class _Periodic(Calendar):
    _period: ClassVar[Period]

    every: int
    _times: Numbers
    _filter: DayFilter
    _short: Short | None

    def __init__(
        self,
        at: TimesOfDay,
        every: int,
        months: Names | None,
        days: Names | None,
        weekdays: Names | None,
        short: Short | None = None,
    ) -> None:
        if short not in (None, "last", "skip"):
            raise InvalidInput(f"short must be 'last' or 'skip', not {short!r:.40}")
        chosen = DayFilter(months, days, weekdays, clamp=short == "last")
        for name in self._required:
            if name != "at" and not getattr(chosen, name):
                raise InvalidInput(f"{type(self).__name__} needs {name}")
        if short is None and "short" in self._optional:
            _refuse_missing_days(chosen)
        every = check_count(every, "every")
        self._set(every=every, _times=read_times(at), _filter=chosen, _short=short)

    @property
    def needs_start(self) -> bool:
        return self.every > 1

    @property
    def period(self) -> Period:
        return self._period

    def _series(self, setting: Setting) -> BuiltinSeries:
        anchor = 0
        if self.every > 1:
            if setting.start is None:
                raise InvalidInput(
                    f"{self!r:.200} needs a start, which says the {self._period} to count from"
                )
            anchor = setting.timeline.day_at(setting.start)
        pattern = Pattern.uniform(
            lambda year: (
                self._filter.days_in(year.shape) & in_phase(year, self._period, self.every, anchor)
            ),
            Times(self._times),
        )
        series = Zoned(pattern, setting.timeline, FIXED_TIMES, setting.shift_days)
        can_miss = self.every > 1 and self._filter
        return self._unless_out_of_phase(series, setting) if can_miss else series

    def _arguments(self) -> dict[str, Any]:
        arguments = self._filter.arguments() | {
            "at": spell_times(self._times),
            "every": self.every if self.every > 1 else None,
            "short": self._short,
        }
        return {name: arguments[name] for name in self._required + self._optional}

    def __str__(self) -> str:
        fallback = {"last": ", or on the nearest day that the month has", "skip": ""}
        return english.sentence(
            english.every(self.every, self._period),
            str(self._filter),
            english.at_times(self._times),
            fallback[self._short or "skip"],
        )


def _refuse_missing_days(chosen: DayFilter) -> None:
    furthest = max(chosen.days, key=abs)
    for month in chosen.months or range(1, 13):
        if abs(furthest) > _SHORTEST_MONTHS[month - 1]:
            raise InvalidInput(
                f"day {furthest} can be missing from {english.MONTHS[month - 1]}: pass "
                "short='last' to use the nearest day of such a month, or short='skip' to miss it"
            )


class Daily(_Periodic):
    """Local times of day."""

    kind = "daily"
    _period = "day"
    _required = ("at",)
    _optional = ("every", "weekdays", "days", "months")

    def __init__(
        self,
        at: TimesOfDay,
        *,
        every: int = 1,
        weekdays: Names | None = None,
        days: Names | None = None,
        months: Names | None = None,
    ) -> None:
        super().__init__(at, every, months, days, weekdays)


class Weekly(_Periodic):
    """Local times on some weekdays. Weeks begin on Monday."""

    kind = "weekly"
    _period = "week"
    _required = ("weekdays", "at")
    _optional = ("every", "months")

    def __init__(
        self, weekdays: Names, at: TimesOfDay, *, every: int = 1, months: Names | None = None
    ) -> None:
        super().__init__(at, every, months, None, weekdays)


class Monthly(_Periodic):
    """Local times on some days of the month, where -1 is the last."""

    kind = "monthly"
    _period = "month"
    _required = ("days", "at")
    _optional = ("every", "weekdays", "months", "short")

    def __init__(
        self,
        days: Names,
        at: TimesOfDay,
        *,
        every: int = 1,
        weekdays: Names | None = None,
        months: Names | None = None,
        short: Short | None = None,
    ) -> None:
        super().__init__(at, every, months, days, weekdays, short)


class Yearly(_Periodic):
    """Local times on some days of some months."""

    kind = "yearly"
    _period = "year"
    _required = ("months", "days", "at")
    _optional = ("every", "weekdays", "short")

    def __init__(
        self,
        months: Names,
        days: Names,
        at: TimesOfDay,
        *,
        every: int = 1,
        weekdays: Names | None = None,
        short: Short | None = None,
    ) -> None:
        super().__init__(at, every, months, days, weekdays, short)
