"""Cron lines."""

from functools import lru_cache
from typing import Any

from kalends.calendars.base import Calendar, Setting
from kalends.calendars.cron.line import CronLine
from kalends.calendars.cron.sentence import describe
from kalends.calendars.engine.series import BuiltinSeries
from kalends.calendars.engine.zoned import Zoned
from kalends.limits import check_text

_parse = lru_cache(maxsize=4096)(CronLine)


class Cron(Calendar):
    """Five fields, or six with seconds first, or a macro such as `@daily`."""

    kind = "cron"
    _required = ("expression",)

    _line: CronLine

    def __init__(self, expression: str) -> None:
        self._set(_line=_parse(check_text(expression, "a cron line")))

    @property
    def expression(self) -> str:
        return self._line.text

    def _series(self, setting: Setting) -> BuiltinSeries:
        line = self._line
        return Zoned(line.pattern, setting.timeline, line.change_rule, setting.shift_days)

    def _arguments(self) -> dict[str, Any]:
        return {"expression": self.expression}

    def __str__(self) -> str:
        return describe(self._line)
