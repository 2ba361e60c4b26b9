"""The days on which a calendar may have slots."""

from typing import Any

from kalends.calendars import english
from kalends.calendars.arguments import (
    Names,
    read_month_positions,
    read_months,
    read_weekdays,
    spell_filters,
)
from kalends.calendars.engine.days import ever, matching
from kalends.calendars.engine.years import Shape
from kalends.errors import InvalidInput


class DayFilter:
    """The `months`, `days` and `weekdays` of a calendar. One that is left out allows any day."""

    __slots__ = ("clamp", "days", "months", "weekdays")

    def __init__(
        self, months: Names | None, days: Names | None, weekdays: Names | None, clamp: bool = False
    ) -> None:
        self.months = read_months(months)
        self.days = read_month_positions(days)
        self.weekdays = read_weekdays(weekdays)
        self.clamp = clamp
        if self.days and not ever(self.days_in):
            raise InvalidInput(f"no date falls {self}, so the calendar would never match")

    def days_in(self, shape: Shape) -> int:
        return matching(shape, self.months, self.days, self.weekdays, self.clamp)

    def arguments(self) -> dict[str, Any]:
        return spell_filters(self.months, self.days, self.weekdays)

    def __bool__(self) -> bool:
        return bool(self.months or self.days or self.weekdays)

    def __str__(self) -> str:
        return english.on_days(self.months, self.days, self.weekdays)
