from datetime import date

import pytest

from kalends.calendars.holiday_files import read_holiday_file
from kalends.errors import InvalidInput

TWO_DAYS = {date(2027, 1, 6): "Epiphany", date(2027, 12, 24): "Eve, half day"}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "holidays"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_holiday_file(path, **options)

    return read


def ics(*events, head=""):
    body = "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\n{head}{body}END:VCALENDAR\n"


@pytest.mark.parametrize(
    "text",
    [
        '2027-01-06,Epiphany\n2027-12-24,"Eve, half day"',
        "\ufeffnr;Datum;Anlass\r\n1;06.01.2027;Epiphany\r\n2;24.12.2027;Eve, half day\r\n",
        "sep=;\rEpiphany;1/6/27\r;\rEve, half day;12/24/27 12:00 AM\r",
        "Wed\tJan 6th, 2027\tEpiphany\nFri\tFriday, 24 December 2027\tEve, half day",
        "Closed days\nSaved|2026-10-01\n\nName|Date\nEpiphany|20270106\nEve, half day|2027/12/24",
        "date;kind;name\n# note\n46393;a;Epiphany\ndate;kind;name\n46745;b;Eve, half day\nTotal;2",
        "changed;date;name\n2026-01-01;2027年1月6日;Epiphany\n;24-Dec-27;Eve, half day\nAsk HR",
    ],
)
def test_csv_as_people_save_it(read, text):
    assert read(text) == TWO_DAYS


def test_a_bare_list_of_dates(read):
    assert read("2027-01-06\n2027-12-24T00:00:00Z") == dict.fromkeys(TWO_DAYS, "")


def test_labels_of_one_day_are_joined(read):
    assert read("2027-01-06,A\n2027-01-06,B\n2027-01-06,A") == {date(2027, 1, 6): "A; B"}


def test_ranges_include_their_end_unless_a_calendar_program_wrote_them(read):
    assert len(read("From,To\n2027-12-24,2027-12-26\n2027-12-31,")) == 4
    assert len(read("Start Date,End Date,End Time\n2027-12-24,2027-12-25,00:00")) == 1


def test_day_first_settles_a_file_that_reads_both_ways(read):
    assert list(read("01/02/2027", day_first=True)) == [date(2027, 2, 1)]
    assert list(read("01/02/2027", day_first=False)) == [date(2027, 1, 2)]
    assert list(read("05/05/2027")) == [date(2027, 5, 5)]


@pytest.mark.parametrize("pattern", ["epiph", "^(?!eve)", "*NY"])
def test_match(read, pattern):
    assert list(read("2027-01-06,Epiphany\n2027-12-24,Eve", match=pattern).values()) == ["Epiphany"]


@pytest.mark.parametrize(
    ("event", "days"),
    [
        ("DTSTART;VALUE=DATE:20271224", [24]),
        ("DTSTART;VALUE=DATE:20271224\nDTEND;VALUE=DATE:20271226", [24, 25]),
        ("DTSTART;VALUE=DATE:20271224\nDURATION:P3D", [24, 25, 26]),
        ("DTSTART;TZID=Own:20271224T000000\nDTEND;TZID=Own:20271225T000000", [24]),
        ("DTSTART:20271224T220000\nDTEND:20271225T010000", [24, 25]),
        ("DTSTART:20271223T230000Z\nDTEND:20271224T230000Z", [24]),
        ("DTSTART:20271201\nRRULE:FREQ=WEEKLY;UNTIL=20271214T230000Z", [1, 8, 15]),
        ("DTSTART:20271201\nRRULE:FREQ=DAILY;COUNT=3\nEXDATE:20271202\nRDATE:20271209", [1, 3, 9]),
        ("DTSTART:20271224\nBEGIN:VALARM\nDURATION:P9D\nEND:VALARM", [24]),
    ],
)
def test_events(read, event, days):
    found = read(ics(event, head="X-WR-TIMEZONE:Europe/Rome\n"))
    assert list(found) == [date(2027, 12, day) for day in days]


def test_an_endless_event_repeats_to_a_fixed_horizon(read):
    found = read(ics("DTSTART:20001224\nRRULE:FREQ=YEARLY\nSUMMARY:Eve\\, ha\n lf day"))
    assert found == {date(year, 12, 24): "Eve, half day" for year in range(2000, 2101)}


def test_moved_and_cancelled_occurrences(read):
    text = ics(
        "UID:a\nDTSTART:20270101\nRRULE:FREQ=DAILY;COUNT=3",
        "UID:a\nRECURRENCE-ID:20270102\nDTSTART:20270109",
        "UID:a\nRECURRENCE-ID:20270103\nDTSTART:20270103\nSTATUS:CANCELLED",
    )
    assert list(read(text)) == [date(2027, 1, 1), date(2027, 1, 9)]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("01/02/2027", {}, "'01/02/2027' on line 1.*day_first=True"),
        ("13/01/2027\n01/13/2027", {}, "line 1 puts the day first.*line 2 puts the month"),
        ("01/13/2027", {"day_first": True}, "day_first=True puts the day first"),
        ("2027-02-30,A\n2027-03-01,B", {}, "'2027-02-30' on line 1 is not a date"),
        ("2027-02,A\n2027-03-01,B", {}, "line 1 is not a date"),
        ("2027 holidays\n2027-03-01\nDec 25", {}, "'Dec 25' on line 3"),
        ("date,name\nTBD,A\n2027-03-01,B", {}, "'TBD' on line 2"),
        ("date,name\n2027-03-01,B\n,C", {}, "line 3 is not a date"),
        ("2027-03-01\n2027-03-01T23:00:00Z", {}, "line 2 is not a date"),
        ("2027-01-01,2027-01-02", {}, "columns 1 and 2"),
        ("start,end\n2027-01-02,2027-01-01", {}, "line 2 ends before"),
        ('2027-01-01,"A\n2027-01-02,B', {}, "line 1 is not valid CSV"),
        ("", {}, "no column holds dates"),
        ("2027-01-01,Año".encode("cp1252"), {}, "line 1 is not UTF-8"),
        (b"x" * 10_000_001, {}, "limit is 10 MB"),
        ("2027-01-01,A", {"match": "B"}, "no label fits"),
        ("2027-01-01,A", {"match": "("}, "not a regular expression"),
        (ics(), {}, "no holidays"),
        (ics("SUMMARY:A"), {}, "event 'A': it has no DTSTART"),
        (ics("DTSTART:20270101\nRRULE:FREQ=NEVER"), {}, "FREQ=NEVER"),
        (ics("DTSTART:20270101\nDURATION:3"), {}, "DURATION"),
        (ics("DTSTART:20270101\nDTEND:90000101"), {}, "too many days"),
        (ics("DTSTART:20271223T230000Z\nDURATION:P1D"), {}, "X-WR-TIMEZONE"),
        (ics("DTSTART:20270101").removesuffix("END:VCALENDAR\n"), {}, "cut short"),
    ],
    ids=lambda each: str(each)[:25] if len(each) < 999 else "large",
)
def test_refusals_name_the_cause(read, content, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content, **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(InvalidInput, match=r"absent\.csv: No such file"):
        read_holiday_file(tmp_path / "absent.csv")
