"""Calendars that name the same instants as Celery's schedules."""

from collections.abc import Collection
from datetime import date, datetime, time, timedelta
from typing import Any

from celery import schedules

from kalends.calendars import Calendar, Cron, Daily, Every, RRule
from kalends.errors import InvalidInput

RELATIVE_START = date(2020, 1, 1)
"""Its local midnight puts a relative interval on the whole hours of its own zone."""

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_DAY, _HOUR, _MINUTE = timedelta(days=1), timedelta(hours=1), timedelta(minutes=1)


def calendar_for(schedule: Any, zone: str) -> Calendar:
    # Not isinstance: a subclass is there to change when it is due.
    if type(schedule) not in (schedules.crontab, schedules.schedule):
        raise InvalidInput(
            f"a {type(schedule).__name__} schedule has no calendar in Kalends: write it as a "
            "Provider"
        )
    if schedule.nowfun and str(own_zone := schedule.nowfun().tzinfo) not in (zone, "UTC"):
        raise InvalidInput(
            f"its nowfun tells the time in {own_zone}, which Celery's versions treat differently: "
            "write it as a Schedule with zone="
        )
    if type(schedule) is schedules.crontab:
        return _crontab(schedule, zone)
    return _interval(schedule.run_every, schedule.relative)


def _interval(length: timedelta, is_relative: bool) -> Calendar:
    if not is_relative or length < _MINUTE:
        return Every(length)
    # Each deadline is rounded down to the largest unit of the length, and counts from the last.
    if length >= _DAY:
        return Daily("00:00", every=length.days)
    return Every(length - length % (_HOUR if length >= _HOUR else _MINUTE))


def _crontab(crontab: Any, zone: str) -> Calendar:
    """Celery needs both day fields to match, and passes through a repeated hour once."""
    minutes, hours = sorted(crontab.minute), sorted(crontab.hour)
    days, months = _unless_all(crontab.day_of_month, 31), _unless_all(crontab.month_of_year, 12)
    weekdays = [_WEEKDAYS[number] for number in _unless_all(crontab.day_of_week, 7)]
    if not minutes or not hours or not crontab.day_of_week:
        raise InvalidInput(f"{crontab!r} has an empty field")
    if zone != "UTC" and minutes[0] != 0:
        # Celery moves a time in a gap on by the gap's length, as RRule does. The other calendars
        # move it to the gap's end, which is the same only on the hour.
        parts: dict[str, Collection[object]] = {
            "BYMONTH": months,
            "BYMONTHDAY": days,
            "BYDAY": [name[:2].upper() for name in weekdays],
            "BYHOUR": hours,
            "BYMINUTE": minutes,
        }
        rule = ";".join(f"{part}={_listed(values)}" for part, values in parts.items() if values)
        return RRule(f"FREQ=DAILY;{rule}", dtstart=datetime(2000, 1, 1))
    if days and weekdays:
        times = [time(hour, minute) for hour in hours for minute in minutes]
        return Daily(times, days=days, weekdays=weekdays, months=months or None)
    # No star among the times, since that would fire in both passes of a repeated hour.
    clock = ["0-59" if len(minutes) == 60 else _listed(minutes)]
    clock += ["0-23" if len(hours) == 24 else _listed(hours)]
    return Cron(" ".join(clock + [_listed(field) or "*" for field in (days, months, weekdays)]))


def _unless_all(values: Collection[int], possible: int) -> list[int]:
    return [] if len(values) == possible else sorted(values)


def _listed(values: Collection[object]) -> str:
    return ",".join(map(str, values))
