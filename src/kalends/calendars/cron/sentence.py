"""A cron line in English."""

from kalends.calendars import english
from kalends.calendars.cron.fields import Field
from kalends.calendars.cron.line import CronLine


def describe(line: CronLine) -> str:
    times = english.at_clock_fields(line.hours, line.minutes, line.seconds)
    months = english.on_days(line.months if len(line.months) < 12 else (), (), ())
    days = _days(line)
    if not days and len(line.hours) < 24 and times.startswith("at"):
        days = "every day"
    return english.sentence(times, days, months)


def _days(line: CronLine) -> str:
    dates, weekdays = _dates(line.days), _weekdays(line.weekdays)
    if line.either_day:
        return f"on {dates} and on {weekdays}" if dates and weekdays else ""
    if dates and weekdays:
        return f"on {dates} if it falls on {weekdays}"
    return f"on {dates or weekdays}" if dates or weekdays else ""


def _dates(field: Field) -> str:
    """Empty if the field allows every day."""
    if sum(day > 0 for day in field.values) == 31:
        return ""
    phrases = [english.month_days(field.values)] if field.values else []
    for day in field.nearest_weekdays:
        nearest = f"the weekday nearest {english.month_days([day])}"
        phrases.append("the last weekday" if day == -1 else nearest)
    return f"{english.listing(phrases)} of the month"


def _weekdays(field: Field) -> str:
    """Empty if the field allows every day."""
    if len(field.values) == 7:
        return ""
    return english.weekday_choice(field.values, field.nth_weekdays, "month")
