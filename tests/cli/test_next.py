import pytest


def marks(document):
    return [(slot["local"], slot["clock_change"]) for slot in document["slots"]]


def test_the_sentence_and_the_slots(bare):
    assert bare.text("next '30 2 * * *' -z europe/berlin -n 2 --after '2027-03-26 12:00'") == (
        "At 02:30 every day (Europe/Berlin)\n"
        "Day  Slot                   Clock change\n"
        "Sat  2027-03-27 02:30 CET\n"
        "Sun  2027-03-28 03:00 CEST  clocks went forward 1 h\n"
    )


def test_both_passes_of_a_repeated_hour_are_marked(bare):
    found = bare.json("next '30 * * * *' -z Europe/Berlin -n 3 --after 2027-10-31T02:00+02:00")
    assert marks(found) == [
        ("2027-10-31T02:30:00+02:00", "the first 02:30 of two"),
        ("2027-10-31T02:30:00+01:00", "clocks went back 1 h; the second 02:30 of two"),
        ("2027-10-31T03:30:00+01:00", None),
    ]
    assert found["slots"][0]["at"] == "2027-10-31T00:30:00+00:00"


def test_a_bare_rule_begins_at_midnight_or_at_start(bare):
    line = "next FREQ=WEEKLY;BYDAY=FR -n 1 --after 2027-03-01T12:34"
    assert marks(bare.json(line)) == [("2027-03-05T00:00:00+00:00", None)]
    assert marks(bare.json(line, "--start", "2027-01-01 9:15"))[0][0] == "2027-03-05T09:15:00+00:00"


def test_a_rule_with_a_zone_is_shown_in_it(bare):
    rule = r"DTSTART;TZID=Asia/Tokyo:20270301T090000\nRRULE:FREQ=DAILY;COUNT=1"
    found = bare.json("next --after 2027-01-01", rule)
    assert marks(found) == [("2027-03-01T09:00:00+09:00", None)]
    assert "no slot after" in bare("next --after 2028-01-01", rule).stderr


@pytest.mark.parametrize(
    ("typed", "slot"),
    [
        ("2027-10-31 02:15 CEST", "2027-10-31T02:30:00+02:00"),
        ("2027-10-31 02:15 cet", "2027-10-31T02:30:00+01:00"),
        ("2027-10-31 02:15 UTC", "2027-10-31T03:30:00+01:00"),
        ("2027-10-31T02:15Z", "2027-10-31T03:30:00+01:00"),
        ("2027-10-31", "2027-10-31T00:30:00+02:00"),
    ],
)
def test_times_as_they_are_typed(bare, typed, slot):
    assert marks(bare.json("next '30 * * * *' -z Europe/Berlin --after", typed))[0][0] == slot


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("'61 * * * *'", "minute field"),
        ("0 9 a b c", "in quotes"),
        ("@daily -z Berlin", "did you mean 'Europe/Berlin'?"),
        ("@daily --after 01/02/2027", "is not a time such as"),
        ("@daily --after 09:00", "is not a time such as"),
        ("@daily --after +3y", "is not a length of time"),
        ("@daily --after 9999-12-31", "outside the years"),
        ("@daily --after '2027-03-01 09:00 PST'", "is not PST in UTC"),
        ("@daily -z Europe/Berlin --after 2027-03-28T02:30", "does not exist"),
        ("@daily -z Europe/Berlin --after 2027-10-31T02:30", "write 2027-10-31T02:30:00+02:00 or"),
        ("""'{"kind": "daily", "at": "09:00", "every": 2}'""", "needs --start"),
        ("""'{"kind": daily}'""", "not valid JSON"),
    ],
)
def test_mistakes(bare, line, words):
    assert words in bare.error(f"next {line}")
