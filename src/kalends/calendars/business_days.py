"""Local times on working days."""

from typing import Any

from kalends.calendars import english
from kalends.calendars.arguments import (
    Names,
    OneOrMore,
    TimesOfDay,
    read_month_positions,
    read_times,
    read_weekdays,
    several,
    spell_times,
    spell_weekdays,
)
from kalends.calendars.base import Calendar, Setting
from kalends.calendars.engine.bits import mask_of
from kalends.calendars.engine.days import Numbers, Period, ever, matching, nth_of_month
from kalends.calendars.engine.pattern import Pattern, Times
from kalends.calendars.engine.series import BuiltinSeries
from kalends.calendars.engine.years import Shape, Year
from kalends.calendars.engine.zoned import FIXED_TIMES, Zoned
from kalends.calendars.exclusions import Holidays
from kalends.errors import InvalidInput

_USUAL_WEEKEND = (5, 6)


class BusinessDays(Calendar):
    """Days that are neither weekend nor holiday. `nth=1` is a month's first, and -1 its last."""

    kind = "business_days"
    _required = ("at",)
    _optional = ("holidays", "weekend", "nth")

    holidays: tuple[Holidays, ...]
    _times: Numbers
    _weekend: Numbers
    _nth: Numbers

    def __init__(
        self,
        at: TimesOfDay,
        *,
        holidays: OneOrMore[Holidays] | None = None,
        weekend: Names = ("sat", "sun"),
        nth: OneOrMore[int] | None = None,
    ) -> None:
        self._set(
            holidays=() if holidays in (None, (), []) else _read_holidays(holidays),
            _times=read_times(at),
            _weekend=() if weekend in ((), []) else read_weekdays(weekend, "weekend"),
            _nth=read_month_positions(nth, "nth"),
        )
        if len(self._weekend) == 7:
            raise InvalidInput("the weekend is all seven days, so the calendar would never match")
        if not ever(self._working_days):
            raise InvalidInput(
                f"no month has {english.positions(self._nth)} working day, "
                "so the calendar would never match"
            )

    @property
    def period(self) -> Period:
        return "month" if self._nth else "day"

    @property
    def stored_lists(self) -> frozenset[str]:
        return frozenset(each.name for each in self.holidays if each.name is not None)

    def _series(self, setting: Setting) -> BuiltinSeries:
        sources = [each.source(setting.lists) for each in self.holidays]

        def days_in(year: Year) -> int:
            closed = [
                day - year.first
                for source in sources
                for day, _ in source.between(year.first, year.end - 1)
            ]
            return self._working_days(year.shape, mask_of(closed, year.shape.length))

        pattern = Pattern.uniform(days_in, Times(self._times))
        return Zoned(pattern, setting.timeline, FIXED_TIMES, setting.shift_days)

    def _working_days(self, shape: Shape, closed: int = 0) -> int:
        if self._weekend:
            closed |= matching(shape, weekdays=self._weekend)
        working = shape.every_day & ~closed
        return nth_of_month(shape, working, self._nth) if self._nth else working

    def _arguments(self) -> dict[str, Any]:
        return {
            "at": spell_times(self._times),
            "holidays": list(self.holidays) or None,
            "weekend": None if self._weekend == _USUAL_WEEKEND else spell_weekdays(self._weekend),
            "nth": list(self._nth) or None,
        }

    def __str__(self) -> str:
        days = "every working day"
        if self._nth:
            days = f"on {english.positions(self._nth)} working day of each month"
        closed = [english.mid_sentence(str(each)) for each in self.holidays]
        if self._weekend != _USUAL_WEEKEND:
            closed.insert(
                0, english.weekday_names(self._weekend) if self._weekend else "no weekend"
            )
        return english.sentence(
            days,
            english.at_times(self._times),
            f", with {english.listing(closed)} off" if closed else "",
        )


def _read_holidays(given: object) -> tuple[Holidays, ...]:
    found = several(given, "holidays")
    for each in found:
        if not isinstance(each, Holidays):
            raise InvalidInput(f"holidays must be such as Holidays(country='IT'), not {each!r:.80}")
        if each.defer:
            raise InvalidInput(
                f"{each!r:.80} cannot defer here, where a holiday has no slot: "
                "put it in the schedule's exclude= instead"
            )
    return tuple(found)
