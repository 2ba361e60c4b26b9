import pytest

from kalends.calendars import Cron, find_zone
from kalends.errors import InvalidInput
from tests.calendars.oracle import local_slots, micros


@pytest.mark.parametrize(
    ("line", "days"),
    [
        ("0 0 L * *", ["01-31", "02-28", "03-31"]),
        ("0 0 L-29 * *", ["01-02", "03-02", "04-01"]),
        ("0 0 LW * *", ["01-29", "02-26", "03-31"]),
        ("0 0 L-1W * *", ["01-29", "02-26", "03-30"]),
        ("0 0 1W 5,8 *", ["05-03", "08-02"]),
        ("0 0 31W * *", ["01-29", "03-31", "05-31"]),
        ("0 0 10,L * ?", ["01-10", "01-31", "02-10"]),
        ("0 0 * * FriL", ["01-29", "02-26", "03-26"]),
        ("0 0 * * L5", ["01-29", "02-26", "03-26"]),
        ("0 0 * * monday#5", ["03-29", "05-31", "08-30"]),
        ("0 0 * * 5-1/2", ["01-03", "01-08", "01-10"]),
        ("0 0 * * 1/3", ["01-03", "01-04", "01-07"]),
        ("0 0 6 * 7", ["01-03", "01-06", "01-10"]),
        ("0 0 */2 * sun", ["01-03", "01-17", "01-31"]),
        ("0 0 2 nov-feb/2 *", ["01-02", "11-02"]),
        ("\t@Weekly ", ["01-03", "01-10", "01-17"]),
    ],
)
def test_days(line, days):
    assert local_slots(Cron(line), "2027-01-01", len(days)) == [f"2027-{day} 00:00" for day in days]


@pytest.mark.parametrize(
    ("line", "after", "times"),
    [
        ("30 2 * * *", "2021-03-28T00:00+01:00", ["03:00", "02:30"]),
        ("*/20 2 * * *", "2021-03-28T00:00+01:00", ["03:00", "02:00"]),
        ("30 * * * *", "2021-03-28T01:00+01:00", ["01:30", "03:30"]),
        ("30 2,3 * * *", "2021-10-31T00:00+02:00", ["02:30", "03:30"]),
        ("30 */2 * * *", "2021-10-31T01:00+02:00", ["02:30", "02:30", "04:30"]),
    ],
)
def test_clock_changes(line, after, times):
    slots = local_slots(Cron(line), after, len(times), "Europe/Berlin")
    assert [slot[-5:] for slot in slots] == times


def test_a_leap_day_is_found_across_a_century_without_one():
    assert local_slots(Cron("0 0 29 2 *"), "2096-03-01", 1) == ["2104-02-29 00:00"]


def test_slots_end_with_the_supported_years():
    assert local_slots(Cron("@monthly"), "9998-11-15") == ["9998-12-01 00:00", "9999-01-01 00:00"]


def test_counts_a_year_of_seconds():
    series = Cron("* * * * * *").series(find_zone("Australia/Lord_Howe"))
    assert series.count(micros("2021-01-01"), micros("2022-01-01"), 10**9) == 365 * 86_400


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("60 * * * * *", "second field '60'.*0 to 59"),
        ("1,,2 * * * *", "minute field '1,,2'.*found nothing"),
        ("*/0 * * * *", "minute field.*step"),
        ("0 24 * * *", "hour field '24'"),
        ("0 0 1-5W * *", "day-of-month field"),
        ("0 0 L-31 * *", "day-of-month field.*0 to 30"),
        ("0 0 1 JNU *", "month field 'JNU'"),
        ("0 0 * * 1#6", "day-of-week field.*1 to 5"),
        ("0 0 * * L", "day-of-week field"),
        ("0 0 * *", "has 4 fields"),
        ("0 0 1\N{EN DASH}5 * *", "not ASCII"),
        ("@reboot", "unknown cron macro"),
        ("0 0 30 2 *", "never match"),
        ("0 0 */20 * 1#2", "never match"),
        ("1," * 40_000, "64 KiB"),
        (None, "must be a string"),
    ],
    ids=lambda text: str(text)[:30],
)
def test_refusals_name_the_cause(line, cause):
    with pytest.raises(InvalidInput, match=cause):
        Cron(line)
