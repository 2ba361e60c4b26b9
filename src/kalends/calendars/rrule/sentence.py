"""A recurrence in English."""

from datetime import datetime

from kalends.calendars import english
from kalends.calendars.rrule.expansion import implied_days, implied_times
from kalends.calendars.rrule.recurrence import Recurrence
from kalends.calendars.rrule.rule import Rule, Stamp


def describe(recurrence: Recurrence) -> str:
    start = recurrence.start
    rules = "; and ".join(_rule(rule, start.wall) for rule in recurrence.rules)
    phrases = [f"{rules}, from {_stamp(start)}" if rules else f"on {_stamp(start)}"]
    if recurrence.added:
        phrases.append(f", and on {english.listing(map(_stamp, recurrence.added))}")
    if recurrence.removed:
        phrases.append(f", except {english.listing(map(_stamp, recurrence.removed))}")
    return english.sentence(*phrases)


def _rule(rule: Rule, start: datetime) -> str:
    phrases = [english.every(rule.interval, rule.unit), *_days(rule, start), _times(rule, start)]
    if rule.positions:
        phrases.append(f", taking {english.positions(rule.positions)} of these in each {rule.unit}")
    if rule.count:
        phrases.append(f", {english.quantity(rule.count, 'time')}")
    if rule.until:
        phrases.append(f", until {_stamp(rule.until)}")
    return " ".join(filter(None, phrases))


def _days(rule: Rule, start: datetime) -> list[str]:
    months, days, weekdays = implied_days(rule, start)
    choices = []
    if rule.year_days:
        choices.append(f"{english.positions(rule.year_days)} day of the year")
    if days:
        whose = " of each month" if rule.unit == "year" and not months else ""
        choices.append(english.month_days(days) + whose)
    if weekdays or rule.nth_weekdays:
        period = "year" if rule.nth_of_year else "month"
        choices.append(english.weekday_choice(weekdays, rule.nth_weekdays, period))
    return [
        f"on {' if it falls on '.join(choices)}" if choices else "",
        f"in {english.positions(rule.weeks)} week of the year" if rule.weeks else "",
        english.on_days(months, (), ()),
    ]


def _times(rule: Rule, start: datetime) -> str:
    hours, minutes, seconds = implied_times(rule, start)
    if rule.unit not in ("hour", "minute", "second"):
        text = english.at_clock_fields(hours, minutes, seconds)
        return text if text.startswith("at") else f", {text}"
    written = {"second": rule.seconds, "minute": rule.minutes, "hour": rule.hours}
    phrases = [english.numbered(numbers, unit) for unit, numbers in written.items() if numbers]
    return f"at {' of '.join(phrases)}" if phrases else ""


def _stamp(stamp: Stamp) -> str:
    text = english.long_date(stamp.wall) if stamp.whole_day else english.date_and_time(stamp.wall)
    return f"{text} {stamp.zone.key}" if stamp.zone else text
