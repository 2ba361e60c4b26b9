"""Slots a fixed length of elapsed time apart."""

from datetime import timedelta
from functools import partial
from typing import Any

from kalends.calendars import english
from kalends.calendars.arguments import Names
from kalends.calendars.base import Calendar, Setting
from kalends.calendars.day_filter import DayFilter
from kalends.calendars.engine.bits import lowest
from kalends.calendars.engine.combined import Stretch, Within
from kalends.calendars.engine.series import BuiltinSeries, Elapsed
from kalends.calendars.engine.timeline import Timeline
from kalends.calendars.engine.years import year_of
from kalends.errors import InvalidInput
from kalends.instants import HOUR, MINUTE, SECOND, Micros, duration, to_timedelta

_MILLISECOND = 1_000
_UNITS = {"hours": HOUR, "minutes": MINUTE, "seconds": SECOND}


class Every(Calendar):
    """Elapsed time, counted from the schedule's start, else from the Unix epoch.

    `weekdays`, `days` (of the month) and `months` keep only the slots on those local days.
    """

    kind = "every"
    _optional = (*_UNITS, "weekdays", "days", "months")

    _step: Micros
    _filter: DayFilter

    def __init__(
        self,
        interval: timedelta | None = None,
        *,
        hours: float | None = None,
        minutes: float | None = None,
        seconds: float | None = None,
        weekdays: Names | None = None,
        days: Names | None = None,
        months: Names | None = None,
    ) -> None:
        amounts = {"hours": hours, "minutes": minutes, "seconds": seconds}
        lengths = [_length(amount, unit) for unit, amount in amounts.items() if amount is not None]
        if (interval is None) != bool(lengths):
            raise InvalidInput(
                "Every needs either a timedelta, or hours=, minutes= or seconds=. Its days= and "
                "months= only choose dates: for a step of days use Daily(at, every=) or a timedelta"
            )
        if interval is None:
            interval = to_timedelta(sum(lengths))
        elif not isinstance(interval, timedelta):
            raise InvalidInput(f"Every({interval!r:.40}) has no unit: write Every(minutes=...)")
        step = duration(interval, "the interval of Every", least=SECOND)
        if step % _MILLISECOND:
            raise InvalidInput(f"the interval of Every must be whole milliseconds, not {interval}")
        self._set(_step=step, _filter=DayFilter(months, days, weekdays))

    @property
    def interval(self) -> timedelta:
        return to_timedelta(self._step)

    def _series(self, setting: Setting) -> BuiltinSeries:
        ticks = Elapsed(setting.start or 0, self._step)
        if not self._filter:
            return ticks
        allowed = Within(ticks, partial(self._allowed_days_from, setting.timeline))
        return self._unless_out_of_phase(allowed, setting)

    def _allowed_days_from(self, timeline: Timeline, instant: Micros) -> Stretch:
        day = timeline.day_at(instant)
        year = year_of(day)
        ahead = self._filter.days_in(year.shape) >> (day - year.first)
        while not ahead:
            day, year = year.end, year_of(year.end)
            ahead = self._filter.days_in(year.shape)
        wait = lowest(ahead)
        length = lowest(~(ahead >> wait))
        return timeline.day_start(day + wait), timeline.day_start(day + wait + length) - 1

    def _check_shiftable(self) -> None:
        raise InvalidInput("Every has no local times to shift: move the schedule's start instead")

    def _in_largest_unit(self) -> tuple[float, str]:
        for unit, length in _UNITS.items():
            if self._step % length == 0:
                return self._step // length, unit
        return self._step / SECOND, "seconds"

    def _arguments(self) -> dict[str, Any]:
        amount, unit = self._in_largest_unit()
        return {unit: amount} | self._filter.arguments()

    def __str__(self) -> str:
        amount, unit = self._in_largest_unit()
        return english.sentence(english.every(amount, unit[:-1]), str(self._filter))


def _length(amount: float, unit: str) -> Micros:
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        raise InvalidInput(f"{unit} must be a number, not {amount!r:.40}")
    return duration(amount * (_UNITS[unit] // SECOND), f"{unit}={amount}, in seconds,", least=0)
