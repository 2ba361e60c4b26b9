"""Holidays from iCalendar events."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

from kalends.calendars.engine.timeline import timeline_of
from kalends.calendars.engine.years import date_of, day_number, wall_seconds
from kalends.calendars.holiday_files.entry import Entry
from kalends.calendars.rrule.recurrence import Recurrence
from kalends.calendars.rrule.rule import Rule, Stamp, parse_stamps
from kalends.calendars.zones import find_zone, zone_of_tzid
from kalends.errors import InvalidInput, needs_extra
from kalends.instants import DAY, EARLIEST, SECOND, to_datetime

LAST_REPEAT = date(2100, 12, 31)
"""Fixed, so that a file gives the same days whenever it is loaded."""


class _Property(NamedTuple):
    value: str
    zone_name: str


_Component: TypeAlias = defaultdict[str, list[_Property]]


def read_ics(text: str) -> Iterator[Entry]:
    calendar, events = _components(text)
    home = _zone(_first(calendar, "X-WR-TIMEZONE"))
    replaced: _Component = defaultdict(list)
    for event in events:
        replaced[_first(event, "UID")] += event["RECURRENCE-ID"]
    for event in events:
        if _first(event, "STATUS").upper() == "CANCELLED":
            continue
        if not event["RECURRENCE-ID"]:
            event["EXDATE"] += replaced[_first(event, "UID")]
        try:
            yield from _Event(event, home).entries()
        except InvalidInput as error:
            raise InvalidInput(f"event {_first(event, 'SUMMARY')!r:.80}: {error}") from None


def _components(text: str) -> tuple[_Component, list[_Component]]:
    """The calendar's own properties, and those of each event.

    Only `icalendar`'s line parser is used: its components keep one file's zones for the next.
    """
    with needs_extra("holidays"):
        from icalendar.parser import Contentlines

    calendar: _Component = defaultdict(list)
    events: list[_Component] = []
    inside: list[str] = []
    lines = Contentlines.from_ical(text.lstrip())  # type: ignore[no-untyped-call]
    for line in (line for line in lines if line.strip()):
        try:
            name, parameters, value = line.parts()
        except ValueError:
            raise InvalidInput(f"{str(line)!r:.80} is not an iCalendar line") from None
        name, component = name.upper(), value.strip().upper()
        if name == "BEGIN":
            inside.append(component)
            if component == "VEVENT":
                events.append(defaultdict(list))
        elif name == "END":
            if not inside or inside.pop() != component:
                raise InvalidInput(f"END:{component:.40} does not close the last BEGIN")
        elif inside[-1:] in (["VEVENT"], ["VCALENDAR"]):
            owner = events[-1] if inside[-1] == "VEVENT" else calendar
            owner[name].append(_Property(value.strip(), str(parameters.get("TZID", ""))))
    if inside:
        raise InvalidInput(f"it ends before END:{inside[-1]:.40}, so it may have been cut short")
    return calendar, events


class _Event:
    """An event covers each day that it touches on the clocks of its own zone."""

    def __init__(self, properties: _Component, home: ZoneInfo | None) -> None:
        if not properties["DTSTART"]:
            raise InvalidInput("it has no DTSTART")
        self._properties = properties
        self._zone = _zone(properties["DTSTART"][0].zone_name) or home
        self._timeline = timeline_of(self._zone or find_zone("UTC"))

    def entries(self) -> Iterator[Entry]:
        label = _first(self._properties, "SUMMARY")
        start = self._stamps("DTSTART")[0]
        days = self._days_touched(start)
        rules = [Rule(rule.value) for rule in self._properties["RRULE"]]
        # In a calendar file DTSTART is always an occurrence, whether or not it fits the rule.
        added = [start, *self._stamps("RDATE")]
        series = Recurrence(start, rules, added, self._stamps("EXDATE")).series(self._timeline)
        last_day = day_number(max(LAST_REPEAT, *(stamp.wall.date() for stamp in added)))
        slot = series.next_after(EARLIEST - 1)
        while slot is not None and (day := self._timeline.day_at(slot)) <= last_day:
            yield Entry(date_of(day), min(days, day_number(date.max) - day + 1), label)
            slot = series.next_after(self._timeline.day_start(day + 1) - 1)

    def _days_touched(self, start: Stamp) -> int:
        ends = self._stamps("DTEND")
        length = ends[0].wall - start.wall if ends else self._duration()
        if length < timedelta():
            raise InvalidInput("it ends before it starts")
        into_day = wall_seconds(start.wall) * SECOND % DAY
        days = max(1, (into_day + length // timedelta(microseconds=1) - 1) // DAY + 1)
        in_utc = _first(self._properties, "DTSTART").upper().endswith("Z")
        if in_utc and into_day and days > 1 and self._zone is None:
            raise InvalidInput(
                "its days depend on the zone, and its times are in UTC: add a line such as "
                "X-WR-TIMEZONE:Europe/Berlin after BEGIN:VCALENDAR"
            )
        return days

    def _duration(self) -> timedelta:
        from icalendar import vDuration

        text = _first(self._properties, "DURATION") or "P0D"
        try:
            length: timedelta = vDuration.from_ical(text)  # type: ignore[no-untyped-call]
        except (ValueError, OverflowError):
            raise InvalidInput(f"DURATION must be such as P1D, not {text!r:.40}") from None
        return length

    def _stamps(self, name: str) -> list[Stamp]:
        return [
            self._local(stamp)
            for each in self._properties[name]
            for stamp in parse_stamps(each.value, name, _zone(each.zone_name))
        ]

    def _local(self, stamp: Stamp) -> Stamp:
        if stamp.zone is None:
            return stamp
        instant = timeline_of(stamp.zone).instant(wall_seconds(stamp.wall) * SECOND)
        return Stamp(to_datetime(self._timeline.wall(instant)).replace(tzinfo=None))


def _first(component: _Component, name: str) -> str:
    return component[name][0].value if component[name] else ""


@lru_cache(maxsize=64)
def _zone(name: str) -> ZoneInfo | None:
    """None for a program's private name for a zone. Its times are then taken as written."""
    with suppress(InvalidInput):
        return zone_of_tzid(name) if name else None
    return None
