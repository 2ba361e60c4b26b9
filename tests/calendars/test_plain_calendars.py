from datetime import UTC, date, datetime, time

import pytest

from kalends.calendars import (
    At,
    BusinessDays,
    Cron,
    Daily,
    Every,
    Holidays,
    Monthly,
    Provider,
    Weekly,
    Yearly,
    as_calendar,
    find_zone,
    upcoming,
)
from kalends.errors import InvalidInput
from tests.calendars.oracle import local_slots, micros, utc

NOW = utc("2027-01-01")


def test_short_months():
    assert local_slots(Monthly(31, 9, short="last"), "2027-02-01", 1) == ["2027-02-28 09:00"]
    assert local_slots(Monthly(31, 9, short="skip"), "2027-02-01", 1) == ["2027-03-31 09:00"]
    assert local_slots(Monthly(31, 9, months="may"), "2027-02-01", 1) == ["2027-05-31 09:00"]


def test_start_fixes_the_phase_and_is_included():
    fortnightly = Weekly(["mon", "fri"], "00:00", every=2)
    slots = local_slots(fortnightly, "2026-01-01", zone="Asia/Tokyo", start=date(2027, 1, 8))
    assert slots == ["2027-01-08 00:00", "2027-01-18 00:00", "2027-01-22 00:00"]


def test_every_counts_from_the_start_else_the_epoch():
    assert local_slots(Every(hours=7), "1970-01-02", 1) == ["1970-01-02 04:00"]
    assert local_slots(Every(hours=7), "2027-01-01T01:00", 1, start=NOW) == ["2027-01-01 07:00"]


def test_business_days_follow_public_and_stored_holidays():
    first = BusinessDays(9, holidays=[Holidays(country="IT"), Holidays("office")], nth=1)
    lists = {"office": {date(2027, 1, 4): "Stocktaking"}}
    assert local_slots(first, "2026-12-15", 1, lists=lists) == ["2027-01-05 09:00"]


def test_shifts_add_up_and_keep_the_local_time():
    sunday = At(utc("2021-03-28T09:00+02:00"))
    assert sunday.shifted(2).shifted(-2) == sunday
    assert local_slots(sunday.shifted(-1), "2021-01-01", zone="Europe/Rome") == ["2021-03-27 09:00"]


def test_a_union_counts_a_century():
    series = as_calendar([Daily(9), Weekly("mon", [9, 17])]).series(find_zone("Europe/Rome"))
    assert series.count(micros("1900-01-01"), micros("2000-01-01"), 10**6) == 36_524 + 5_218


@pytest.mark.parametrize(
    ("when", "period", "needs_start", "lists"),
    [
        (Daily(9), "day", False, set()),
        (Monthly(1, 9, every=3).shifted(-1), "month", True, set()),
        ([Weekly(0, 9), Weekly(4, 17, every=2)], "week", True, set()),
        ([Yearly(1, 1, 0), BusinessDays(9, holidays=Holidays("a"))], None, False, {"a"}),
        (BusinessDays(9, holidays=Holidays("a"), nth=-1).shifted(1), "month", False, {"a"}),
        (Cron("@daily"), None, False, set()),
    ],
)
def test_what_a_schedule_needs_to_know(when, period, needs_start, lists):
    calendar = as_calendar(when)
    assert (calendar.period, calendar.needs_start, calendar.stored_lists) == (
        period,
        needs_start,
        lists,
    )


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Daily("24:00"), "time of day.*'24:00'"),
        (lambda: Daily([]), "at must not be empty"),
        (lambda: Daily(time(9, tzinfo=UTC)), "no zone"),
        (lambda: Daily(9, every=0), "every must be"),
        (lambda: Daily(9, days=30, months="feb"), "never match"),
        (lambda: Weekly("fridy", 9), "did you mean 'friday'"),
        (lambda: Weekly(None, 9), "needs weekdays"),
        (lambda: Monthly(0, 9), "days must be"),
        (lambda: Monthly(29, 9), "February.*short='last'"),
        (lambda: Monthly(1, 9, short="first"), "short must be"),
        (lambda: Yearly("apr", 31, 9, short="skip"), "never match"),
        (lambda: Every(days=3), "only choose dates"),
        (lambda: Every(15), "no unit"),
        (lambda: Every(seconds=0.5), "at least 1 s"),
        (lambda: Every(seconds=1.0001), "whole milliseconds"),
        (lambda: Every(hours=1).shifted(1), "no local times"),
        (lambda: At(), "at least one"),
        (lambda: At(datetime(2027, 1, 1)), "naive"),
        (lambda: BusinessDays(9, nth=24), "never match"),
        (lambda: BusinessDays(9, weekend=range(7)), "never match"),
        (lambda: BusinessDays(9, holidays="IT"), "Holidays"),
        (lambda: BusinessDays(9, holidays=Holidays("a", defer=True)), "cannot defer"),
        (lambda: as_calendar("0 9 * * *"), r"Cron\('0 9"),
        (lambda: as_calendar([]), "at least one"),
        (lambda: as_calendar([Provider("p")]), "stands alone"),
        (lambda: as_calendar([Daily(9)] * 1_001), "limit is 1,000"),
        (lambda: Provider("p", {"a": 1}), "config must be a string"),
        (lambda: upcoming(Provider("p"), after=NOW), "only the provider"),
        (lambda: upcoming(Daily(9, every=2), after=NOW), "needs a start"),
        (lambda: upcoming(Daily(9), after=datetime(2027, 1, 1)), "naive"),
        (lambda: upcoming(BusinessDays(9, holidays=Holidays("a")), after=NOW), "lists="),
    ],
)
def test_refusals_name_the_cause(build, cause):
    with pytest.raises(InvalidInput, match=cause):
        build()


def test_names_may_be_given_as_ranges():
    assert Weekly("Mon-Fri", "09:00") == Weekly(range(5), "09:00")
    assert Daily("09:00", months=["nov-feb", "jul"]) == Daily("09:00", months=[1, 2, 7, 11, 12])
