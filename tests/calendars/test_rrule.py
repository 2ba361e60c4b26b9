from datetime import UTC, date, datetime

import pytest

from kalends.calendars import Cron, RRule, find_zone, parse_calendar, upcoming
from kalends.errors import InvalidInput
from tests.calendars.oracle import local_slots, micros

MONDAY = datetime(2027, 1, 4, 9)


def days_of(text, n=9, **options):
    return [slot[5:10] for slot in local_slots(RRule(text, **options), "2000-01-01", n)]


def test_a_dtstart_that_does_not_match_is_no_slot():
    assert days_of("FREQ=WEEKLY;BYDAY=FR;COUNT=2", dtstart=MONDAY) == ["01-08", "01-15"]


@pytest.mark.parametrize("until", ["20270106", "20270106T090000", "2027-01-06T09:00:00Z"])
def test_until_includes_its_end(until):
    assert days_of(f"rrule:freq=daily;until={until};", dtstart=MONDAY) == [
        "01-04",
        "01-05",
        "01-06",
    ]


def test_lines_join_and_exdate_applies_after_count():
    text = """
        DTSTART:20270104T090000
        RRULE:FREQ=DAILY;COUNT=3
        RRULE:FREQ=WEEKLY;BYDAY=MONDAY;COUNT=2
        RDATE;VALUE=DATE:20270201
        RDATE;VALUE=PERIOD:20270301T090000/PT1H
        EXDATE;VALUE=DATE:20270105
    """
    assert days_of(text) == ["01-04", "01-06", "01-11", "02-01", "03-01"]


def test_folded_lines():
    assert days_of("DTSTART:2027\r\n 0104\r\nRRULE:FREQ=DAI\r\n LY;COUNT=1") == ["01-04"]


def test_without_a_rule_dtstart_is_a_slot():
    assert days_of("DTSTART:20270104T090000\nRDATE:20270109T090000") == ["01-04", "01-09"]


def test_a_zone_on_dtstart_overrides_the_schedules():
    rule = RRule(
        'DTSTART;TZID="Eastern Standard Time":20210312T090000 RRULE:FREQ=DAILY '
        "EXDATE:20210313T140000Z"
    )
    assert local_slots(rule, "2021-01-01", 2, "Asia/Tokyo") == [
        "2021-03-12 23:00",
        "2021-03-14 22:00",
    ]


def test_count_is_of_instants_when_a_gap_merges_two():
    rule = RRule("FREQ=HOURLY;COUNT=3", dtstart=datetime(2021, 3, 28, 1, 30))
    slots = local_slots(rule, "2021-01-01", 9, "Europe/Berlin")
    assert [slot[-5:] for slot in slots] == ["01:30", "03:30", "04:30"]


def test_an_old_rule_answers_without_walking_from_its_start():
    series = RRule("FREQ=SECONDLY;INTERVAL=7", dtstart=date(1970, 1, 1)).series(find_zone("UTC"))
    assert series.next_after(7 * 10**15) == 7 * 10**15 + 7 * 10**6


def test_a_large_count_ends_exactly():
    series = RRule("FREQ=SECONDLY;COUNT=1000000000", dtstart=date(1970, 1, 1)).series(
        find_zone("UTC")
    )
    last = (10**9 - 1) * 10**6
    assert (series.next_after(last - 1), series.next_after(last)) == (last, None)
    assert series.count(last - 5 * 10**6, micros("2030-01-01"), 99) == 5


@pytest.mark.parametrize(
    "text",
    [
        "FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30",
        "FREQ=YEARLY;INTERVAL=2;BYMONTH=2;BYMONTHDAY=29",
        "FREQ=DAILY;INTERVAL=7;BYDAY=TU",
        "FREQ=HOURLY;INTERVAL=2;BYHOUR=10",
        "FREQ=WEEKLY;BYDAY=MO,TU;BYSETPOS=3",
        "FREQ=YEARLY;BYWEEKNO=20;BYMONTH=1",
        "FREQ=MINUTELY;BYSECOND=60",
        "FREQ=DAILY;UNTIL=20270103",
        "FREQ=DAILY;COUNT=1\nEXDATE:20270104T090000",
    ],
)
def test_a_rule_that_never_matches_is_refused(text):
    with pytest.raises(InvalidInput, match="never match"):
        RRule(text, dtstart=MONDAY)


@pytest.mark.parametrize(
    ("text", "dtstart", "cause"),
    [
        ("COUNT=3", MONDAY, "needs FREQ"),
        ("FREQ=FORTNIGHTLY", MONDAY, "FREQ=FORTNIGHTLY"),
        ("FREQ=DAILY;INTERVAL=0", MONDAY, "INTERVAL"),
        ("FREQ=DAILY;BYHOURS=9", MONDAY, "did you mean 'BYHOUR'"),
        ("FREQ=DAILY;BYHOUR=9;BYHOUR=10", MONDAY, "BYHOUR is given twice"),
        ("FREQ=MONTHLY;BYMONTHDAY=0", MONDAY, "BYMONTHDAY takes"),
        ("FREQ=MONTHLY;BYDAY=XX", MONDAY, "BYDAY takes"),
        ("FREQ=WEEKLY;BYDAY=2MO", MONDAY, "BYDAY=2MO has a number"),
        ("FREQ=MONTHLY;BYWEEKNO=1", MONDAY, "BYWEEKNO cannot"),
        ("FREQ=DAILY;UNTIL=20270230", MONDAY, "UNTIL must be a real date"),
        ("FREQ=DAILY\nEXRULE:FREQ=WEEKLY", MONDAY, "not EXRULE"),
        ("FREQ=DAILY", None, "needs a start"),
        ("FREQ=DAILY", MONDAY.replace(tzinfo=UTC), "naive local time"),
        ("FREQ=DAILY", datetime.min, "outside the years"),
        ("DTSTART:20270101\nRRULE:FREQ=DAILY", MONDAY, "leave out dtstart"),
        ("DTSTART;TZID=Mars:20270101T000000\nRRULE:FREQ=DAILY", None, "unknown zone 'Mars'"),
        ("", MONDAY, "needs a rule"),
    ],
)
def test_refusals_name_the_cause(text, dtstart, cause):
    with pytest.raises(InvalidInput, match=cause):
        RRule(text, dtstart=dtstart)


def test_typed_text_is_told_apart():
    assert parse_calendar("0 9 * * *", dtstart=MONDAY) == Cron("0 9 * * *")
    assert parse_calendar("freq=daily", dtstart=MONDAY).dtstart == MONDAY
    assert parse_calendar(r"DTSTART:20270101\nRRULE:FREQ=DAILY", dtstart=MONDAY).dtstart is None


@pytest.mark.parametrize("prefix", ["/mozilla.org/20070129_1/", "/example.org/Tzfile/", "/"])
@pytest.mark.parametrize(("zone", "hour"), [("Asia/Tokyo", 0), ("America/Argentina/Salta", 12)])
def test_a_zone_may_carry_its_makers_prefix(prefix, zone, hour):
    rule = RRule(f"DTSTART;TZID={prefix}{zone}:20270104T090000\nRRULE:FREQ=DAILY")
    first = next(upcoming(rule, after=datetime(2027, 1, 1, tzinfo=UTC)))
    assert first == datetime(2027, 1, 4, hour, tzinfo=UTC)


def test_a_cron_line_that_names_a_zone_is_not_taken_for_a_rule():
    with pytest.raises(InvalidInput, match=r"cron line .* names a zone"):
        parse_calendar("CRON_TZ=Asia/Tokyo 0 9 * * *")


def test_a_list_of_dates_may_end_in_a_comma():
    text = "DTSTART:20270104T090000\nRRULE:FREQ=DAILY;COUNT=3\nEXDATE:20270105T090000,"
    assert days_of(text) == ["01-04", "01-06"]


def test_a_start_that_is_given_both_ways_must_agree():
    text = "DTSTART:20270104T090000\nRRULE:FREQ=DAILY;COUNT=1"
    assert days_of(text, dtstart=MONDAY) == ["01-04"]
    with pytest.raises(InvalidInput, match="differs"):
        RRule(text, dtstart=MONDAY.replace(hour=10))
