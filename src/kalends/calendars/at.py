"""A calendar that lists its slots."""

from datetime import datetime
from typing import Any, Self

from kalends.calendars import english
from kalends.calendars.arguments import OneOrMore, read_instant, several
from kalends.calendars.base import Calendar, Setting
from kalends.calendars.engine.series import BuiltinSeries, Listed
from kalends.errors import InvalidInput
from kalends.instants import DAY, Micros, to_datetime


class At(Calendar):
    """Just these instants: aware datetimes, or the same in ISO 8601."""

    kind = "at"
    _required = ("instants",)

    _instants: tuple[Micros, ...]

    def __init__(self, *instants: OneOrMore[datetime | str]) -> None:
        given = [each for group in instants for each in several(group, "At's instants")]
        if not given:
            raise InvalidInput("At needs at least one instant")
        self._set(_instants=tuple(sorted({read_instant(each, "At's instant") for each in given})))

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        return cls(arguments["instants"])

    @property
    def instants(self) -> tuple[datetime, ...]:
        return tuple(map(to_datetime, self._instants))

    def _series(self, setting: Setting) -> BuiltinSeries:
        timeline, shift = setting.timeline, setting.shift_days * DAY
        if not shift:
            return Listed(self._instants)
        return Listed(timeline.instant(timeline.wall(each) + shift) for each in self._instants)

    def _arguments(self) -> dict[str, Any]:
        return {"instants": [each.isoformat() for each in self.instants]}

    def __str__(self) -> str:
        return f"At {english.listing(map(english.utc_time, self.instants))}"
