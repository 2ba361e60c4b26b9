"""Calendars, zones and exclusions: which slot comes after this instant. No database, no clock."""

from kalends.calendars.at import At
from kalends.calendars.base import AnyOf, Calendar, HolidayLists, Provider, as_calendar
from kalends.calendars.blackouts import Blackouts, Window
from kalends.calendars.business_days import BusinessDays
from kalends.calendars.cron import Cron
from kalends.calendars.engine.series import Series
from kalends.calendars.every import Every
from kalends.calendars.exclusions import Exclusion, Holidays
from kalends.calendars.periodic import Daily, Monthly, Weekly, Yearly
from kalends.calendars.preview import upcoming
from kalends.calendars.reading import calendar_from_json, exclusion_from_json, parse_calendar
from kalends.calendars.rrule import RRule
from kalends.calendars.zones import day_start, find_zone, local_day, zone_names, zone_rules_version

__all__ = [
    "AnyOf",
    "At",
    "Blackouts",
    "BusinessDays",
    "Calendar",
    "Cron",
    "Daily",
    "Every",
    "Exclusion",
    "HolidayLists",
    "Holidays",
    "Monthly",
    "Provider",
    "RRule",
    "Series",
    "Weekly",
    "Window",
    "Yearly",
    "as_calendar",
    "calendar_from_json",
    "day_start",
    "exclusion_from_json",
    "find_zone",
    "local_day",
    "parse_calendar",
    "upcoming",
    "zone_names",
    "zone_rules_version",
]
