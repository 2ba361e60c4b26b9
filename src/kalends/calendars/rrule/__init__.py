"""Recurrence as RFC 5545 defines it."""

from datetime import date, datetime, time
from functools import lru_cache
from typing import Any

from kalends.calendars.arguments import read_moment
from kalends.calendars.base import Calendar, Setting
from kalends.calendars.engine.series import BuiltinSeries
from kalends.calendars.engine.timeline import timeline_of
from kalends.calendars.rrule.lines import parse_lines
from kalends.calendars.rrule.recurrence import Recurrence
from kalends.calendars.rrule.rule import Stamp
from kalends.calendars.rrule.sentence import describe
from kalends.calendars.zones import find_zone
from kalends.errors import InvalidInput
from kalends.instants import EARLIEST
from kalends.limits import check_text

# Whether a local slot precedes a UTC UNTIL depends on the zone, so the extremes are tried too.
_TRIAL_ZONES = ("UTC", "Etc/GMT-14", "Etc/GMT+12")


class RRule(Calendar):
    """A bare rule with a naive local `dtstart`, or DTSTART, RRULE, RDATE and EXDATE lines."""

    kind = "rrule"
    _required = ("text",)
    _optional = ("dtstart",)

    text: str
    dtstart: datetime | None
    _recurrence: Recurrence

    def __init__(self, text: str, *, dtstart: date | str | None = None) -> None:
        text = check_text(text, "a recurrence").strip()
        start = None if dtstart is None else _read_start(dtstart)
        self._set(text=text, dtstart=start, _recurrence=_build(text, start))

    def _series(self, setting: Setting) -> BuiltinSeries:
        return self._recurrence.series(setting.timeline, setting.shift_days)

    def _arguments(self) -> dict[str, Any]:
        return {"text": self.text, "dtstart": self.dtstart and self.dtstart.isoformat()}

    def __str__(self) -> str:
        return describe(self._recurrence)


def _read_start(given: object) -> datetime:
    start = read_moment(given, "dtstart")
    if not isinstance(start, datetime):
        return datetime.combine(start, time())
    if start.tzinfo is not None:
        raise InvalidInput(
            f"dtstart {start.isoformat()} must be a naive local time: give the schedule zone=, "
            "or write a DTSTART;TZID=... line"
        )
    return start.replace(microsecond=0, fold=0)


@lru_cache(maxsize=1024)
def _build(text: str, dtstart: datetime | None) -> Recurrence:
    start, rules, added, removed = parse_lines(text)
    if not rules and not added:
        raise InvalidInput(
            f"the recurrence {text!r:.80} needs a rule, such as FREQ=DAILY, or an RDATE"
        )
    if start and dtstart and start.wall != dtstart:
        raise InvalidInput("the recurrence has a DTSTART line, which differs: leave out dtstart=")
    if dtstart and not start:
        start = Stamp(dtstart)
    if start is None:
        raise InvalidInput(
            f"the recurrence {text!r:.80} needs a start: pass dtstart=, or add a DTSTART line"
        )
    recurrence = Recurrence(start, rules, added, removed)
    trials = (recurrence.series(timeline_of(find_zone(name))) for name in _TRIAL_ZONES)
    if all(series.next_after(EARLIEST - 1) is None for series in trials):
        raise InvalidInput(
            f"the recurrence {text!r:.200} would never match: its UNTIL or EXDATE leaves no slot"
        )
    return recurrence
