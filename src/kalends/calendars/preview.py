"""A calendar's coming slots, with no database."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import cast
from zoneinfo import ZoneInfo

from kalends.calendars.base import NO_LISTS, Calendar, HolidayLists, as_calendar
from kalends.calendars.engine.series import Series
from kalends.calendars.zones import day_start, find_zone
from kalends.instants import Micros, to_datetime, to_micros


def upcoming(
    when: Calendar | Sequence[Calendar],
    *,
    after: datetime,
    zone: str | ZoneInfo = "UTC",
    start: date | None = None,
    lists: HolidayLists = NO_LISTS,
) -> Iterator[datetime]:
    """The slots strictly after `after`, in UTC.

    `start`, an instant or a local day, fixes the phase, and no slot comes before it. `lists` holds
    the days of any stored holiday list that the calendar names.
    """
    rules = find_zone(zone)
    cursor = to_micros(after, "after")
    origin = None
    if start is not None:
        is_day = isinstance(start, date) and not isinstance(start, datetime)
        origin = day_start(start, rules) if is_day else to_micros(cast(datetime, start), "start")
        cursor = max(cursor, origin - 1)
    return _walk(as_calendar(when).series(rules, origin, lists), cursor)


def _walk(series: Series, after: Micros) -> Iterator[datetime]:
    while (slot := series.next_after(after)) is not None:
        yield to_datetime(slot)
        after = slot
