import json
import pickle
import subprocess
import sys
import tomllib
from datetime import date, time, timedelta

import pytest

from kalends import calendars
from kalends.calendars import (
    AnyOf,
    At,
    BusinessDays,
    Calendar,
    Cron,
    Daily,
    Every,
    Exclusion,
    Holidays,
    Monthly,
    Provider,
    RRule,
    Weekly,
    Yearly,
    calendar_from_json,
    exclusion_from_json,
)
from kalends.errors import InvalidInput

SENTENCES = {
    Cron("*/15 9-17 * * mon-fri"): "Every 15 minutes during hours 9 to 17 on Monday to Friday",
    Cron("30 2 * * *"): "At 02:30 every day",
    Cron("0 9 LW * 5#2"): (
        "At 09:00 on the last weekday of the month and on the 2nd Friday of the month"
    ),
    Every(seconds=1.5, weekdays="sun"): "Every 1.5 seconds on Sunday",
    Daily(["17:00", "09:00:30"], every=2): "Every 2 days at 09:00:30 and 17:00",
    Weekly(["fri", "mon"], 9, months=[6, 7, 8]): (
        "Every week on Monday and Friday in June to August at 09:00"
    ),
    Monthly(-1, 23).shifted(-3): "Every month on the last day at 23:00, moved 3 days earlier",
    Yearly("feb", 29, 0, short="skip"): "Every year on the 29th of February at 00:00",
    At("2027-05-01T12:00+02:00", "2027-05-02T00:00Z"): (
        "At 1 May 2027 10:00 UTC and 2 May 2027 00:00 UTC"
    ),
    RRule("FREQ=MONTHLY;BYDAY=-1FR;COUNT=3", dtstart=date(2027, 1, 1)): (
        "Every month on the last Friday of the month at 00:00, 3 times, from 1 January 2027 00:00"
    ),
    BusinessDays(9, holidays=Holidays(country="IT"), weekend="sun", nth=1): (
        "On the 1st working day of each month at 09:00, with Sunday and public holidays in IT off"
    ),
    AnyOf([Daily(9), Every(hours=1)]): "Every day at 09:00; and every hour",
    Provider("tides", "Dover"): "Whenever the provider 'tides' says",
    Holidays("office", defer=True): "Holidays on the list 'office'",
    Holidays(dates=[date(2027, 1, 2)]): "2 January 2027",
    Exclusion(date(2027, 1, 1), date(2027, 1, 6), reason="Freeze"): (
        "From 1 January 2027 to 6 January 2027 (Freeze)"
    ),
}


@pytest.mark.parametrize(("value", "sentence"), SENTENCES.items(), ids=lambda each: str(each)[:30])
def test_every_form_gives_back_an_equal_value(value, sentence):
    read = calendar_from_json if isinstance(value, Calendar) else exclusion_from_json
    stored = json.dumps(value.to_json())
    assert "null" not in stored
    copies = [
        read(json.loads(stored)),
        pickle.loads(pickle.dumps(value)),
        eval(repr(value), vars(calendars)),
    ]
    assert set(copies) == {value}
    assert str(value) == sentence


def test_spelling_does_not_matter():
    assert Weekly(["Friday", 0, "MON"], time(9)) == Weekly(["mon", "fri"], "9:00")
    assert Every(timedelta(minutes=90)) == Every(hours=1, minutes=30)
    assert Cron("0  9 * * mon") == Cron("0 9 * * MON")
    assert Daily(9) != Daily(10)


def test_values_are_immutable():
    with pytest.raises(AttributeError, match="immutable"):
        Daily(9).every = 2


def test_json_leaves_out_defaults_and_can_be_written_in_toml():
    assert Daily("02:00").to_json() == {"v": 1, "kind": "daily", "at": ["02:00"]}
    written = tomllib.loads('kind = "weekly"\nweekdays = "mon"\nat = 09:30:00')
    assert calendar_from_json(written) == Weekly("mon", "09:30")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("daily", "must be an object"),
        ({"at": "09:00"}, '"kind"'),
        ({"kind": ["daily"]}, '"kind"'),
        ({"v": 2, "kind": "daily", "at": "09:00"}, "version 2"),
        ({"kind": "daily"}, "needs the field 'at'"),
        ({"kind": "daily", "at": 9, "weekday": "mon"}, "did you mean 'weekdays'"),
        ({"kind": "any_of", "members": [7]}, "must be an object"),
        ({"kind": "shifted", "calendar": {"kind": "daily", "at": 9}, "days": "3"}, "whole number"),
        (json.loads("[" * 100 + "]" * 100), "nested too deeply"),
    ],
)
def test_malformed_json_is_refused(data, cause):
    with pytest.raises(InvalidInput, match=cause):
        calendar_from_json(data)


def test_importing_loads_no_optional_package():
    code = "import sys, kalends.calendars; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"holidays", "icalendar", "tzlocal", "csv"}.intersection(loaded)
