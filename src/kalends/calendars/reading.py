"""Calendars and exclusions from their JSON form, or from a line of text."""

import re
from datetime import date

from kalends.calendars.arguments import several
from kalends.calendars.at import At
from kalends.calendars.base import AnyOf, Calendar, Provider, Shifted
from kalends.calendars.business_days import BusinessDays
from kalends.calendars.cron import Cron
from kalends.calendars.every import Every
from kalends.calendars.exclusions import Exclusion, Holidays
from kalends.calendars.periodic import Daily, Monthly, Weekly, Yearly
from kalends.calendars.rrule import RRule
from kalends.calendars.values import read_json
from kalends.errors import InvalidInput
from kalends.limits import PAYLOAD_DEPTH, check_text

_CALENDARS: dict[str, type[Calendar]] = {
    cls.kind: cls
    for cls in (
        *(Cron, Every, Daily, Weekly, Monthly, Yearly, At, RRule, BusinessDays),
        *(Provider, AnyOf, Shifted),
    )
}
_EXCLUSIONS: dict[str, type[Holidays | Exclusion]] = {"holidays": Holidays, "exclusion": Exclusion}


def calendar_from_json(data: object) -> Calendar:
    """The calendar that `to_json` wrote. A list of such forms is their union."""
    return _calendar(data, depth=0)


def exclusion_from_json(data: object) -> Holidays | Exclusion:
    cls, arguments = read_json(data, _EXCLUSIONS, "an exclusion")
    return cls._from_arguments(arguments)


def parse_calendar(text: str, *, dtstart: date | str | None = None) -> Cron | RRule:
    """A cron line or a recurrence. `dtstart` serves a recurrence that has no DTSTART line."""
    if not re.search(":|(?<!TZ)=", check_text(text, "a calendar")):
        return Cron(text)
    # A shell passes a typed \n on as two characters.
    return RRule(text.replace("\\n", "\n"), dtstart=None if "DTSTART" in text.upper() else dtstart)


def _calendar(data: object, depth: int) -> Calendar:
    if depth > PAYLOAD_DEPTH:
        raise InvalidInput(f"a calendar is nested too deeply; the limit is {PAYLOAD_DEPTH} levels")
    if isinstance(data, list):
        return AnyOf([_calendar(member, depth + 1) for member in data])
    cls, arguments = read_json(data, _CALENDARS, "a calendar")
    if cls is AnyOf:
        return _calendar(several(arguments["members"], "members"), depth)
    if cls is Shifted:
        return _calendar(arguments["calendar"], depth + 1).shifted(arguments["days"])
    if cls is BusinessDays and arguments.get("holidays"):
        listed = several(arguments["holidays"], "holidays")
        arguments["holidays"] = [exclusion_from_json(each) for each in listed]
    return cls._from_arguments(arguments)
