import sys
from datetime import UTC, date, datetime, timedelta
from random import Random

import pytest

from kalends.calendars import Blackouts, Exclusion, Holidays, Window, find_zone
from kalends.errors import InvalidInput, MissingExtra
from kalends.instants import LATEST, MINUTE, to_datetime, to_micros
from tests.calendars.oracle import CHANGES, DAY, micros, midnight, reading, utc

ROME = find_zone("Europe/Rome")


def first_window(exclusion, after, lists=None):
    return Blackouts([exclusion], ROME, lists or {}).next_window(micros(after), LATEST)


def test_dates_include_both_ends_and_instants_leave_out_the_last():
    start, end = "2021-03-27T00:00+01:00", "2021-03-29T00:00+02:00"
    expected = Window(micros(start), micros(end) - 1, "Move", False)
    assert (
        first_window(Exclusion("2021-03-27", "2021-03-28", reason="Move"), "2021-01-01") == expected
    )
    assert first_window(Exclusion(start, end, reason="Move"), "2021-01-01") == expected


@pytest.mark.parametrize(
    ("holidays", "day", "label"),
    [
        (Holidays(country="it"), "2021-04-04T00:00+02:00", "Easter"),
        (Holidays(country="US", subdiv="tx"), "2021-03-02T00:00+01:00", "Texas"),
        (Holidays(market="NYSE"), "2021-04-02T00:00+02:00", "Good Friday"),
        (Holidays("office"), "2021-06-01T00:00+02:00", "Outing"),
    ],
)
def test_a_holiday_gives_its_label(holidays, day, label):
    window = first_window(holidays, "2021-03-01", {"office": {date(2021, 6, 1): "Outing"}})
    assert window.first == micros(day)
    assert label in window.reason


def test_labels_ignore_the_hosts_language(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "de")
    assert first_window(Holidays(country="DE"), "1999-12-20").reason == "Christmas Day"


def test_release_chains_through_adjoining_exclusions():
    exclude = [
        Exclusion(date(2021, 3, 20), date(2021, 3, 28), defer=True),
        Holidays(dates=[date(2021, 3, 29)]),
        Exclusion("2021-03-30T08:00+02:00", "2021-03-30T10:00+02:00"),
    ]
    release = Blackouts(exclude, ROME).release
    assert release(micros("2021-03-25T07:00+01:00")) == micros("2021-03-30T07:00+02:00")
    assert release(micros("2021-03-25T09:00+01:00")) == micros("2021-03-30T10:00+02:00")
    assert release(micros("2021-03-29T09:00+02:00")) is None


def test_an_endless_deferral_is_released_at_the_end_of_time():
    blackouts = Blackouts([Exclusion(date.min, date.max, defer=True)], ROME)
    assert blackouts.release(0) == LATEST


def random_exclusion(rng, day):
    defer, first = rng.random() < 0.6, day + DAY * rng.randint(-2, 2)
    start = midnight(first).replace(tzinfo=UTC) + timedelta(hours=rng.randrange(24))
    return rng.choice(
        [
            Holidays(dates=[first, first + DAY * rng.randint(1, 2)], defer=defer),
            Exclusion(first, first + DAY * rng.randint(0, 1), reason="days", defer=defer),
            Exclusion(
                start, start + timedelta(hours=rng.randint(1, 30)), reason="hours", defer=defer
            ),
        ]
    )


def covers(exclusion, instant, zone):
    day = reading(instant, zone).date()
    if isinstance(exclusion, Holidays):
        return day in exclusion.dates
    if isinstance(exclusion.start, datetime):
        return exclusion.start <= instant < exclusion.end
    return exclusion.start <= day <= exclusion.end


@pytest.mark.parametrize(("name", "day"), CHANGES)
def test_windows_and_releases_against_brute_force(name, day):
    rng, zone = Random(name), find_zone(name)
    origin = to_micros(midnight(day - DAY * 4).replace(tzinfo=UTC))
    instants = range(origin, origin + 10 * 1440 * MINUTE, 30 * MINUTE)
    for _ in range(8):
        exclude = [random_exclusion(rng, day) for _ in range(rng.randint(1, 4))]
        blackouts = Blackouts(exclude, zone)
        windows, cursor = [], origin - 1
        while window := blackouts.next_window(cursor, instants[-1]):
            assert cursor < window.first <= window.last
            windows.append(window)
            cursor = window.last
            releases = [blackouts.release(at) for at in instants if window.first <= at <= cursor]
            assert not window.defer or releases == sorted(releases)
        for instant in instants:
            holders = [each for each in exclude if covers(each, to_datetime(instant), zone)]
            defers = any(each.defer for each in holders)
            fates = [each.defer for each in windows if each.first <= instant <= each.last]
            assert fates == ([defers] if holders else [])
            release = blackouts.release(instant)
            assert (release is not None) == defers
            if defers:
                assert release > instant
                assert not any(covers(each, to_datetime(release), zone) for each in exclude)


def test_a_release_into_a_gap_comes_at_its_end():
    blackouts = Blackouts([Holidays(dates="2021-03-27", defer=True)], ROME)
    assert blackouts.release(micros("2021-03-27T02:30+01:00")) == micros("2021-03-28T03:00+02:00")


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Holidays(), "exactly one"),
        (lambda: Holidays("a", country="IT"), "exactly one"),
        (lambda: Holidays("a", subdiv="RM"), "needs a country"),
        (lambda: Holidays(country="XX"), "country 'XX'"),
        (lambda: Holidays(country="DE", subdiv="XX"), "it has .*BY"),
        (lambda: Holidays(market="NYSEE"), "did you mean 'NYSE'"),
        (lambda: Holidays(dates=[utc("2027-01-01")]), "without a time"),
        (lambda: Holidays("a", defer="no"), "true or false"),
        (lambda: Exclusion(date(2027, 1, 2), date(2027, 1, 1)), "is empty"),
        (lambda: Exclusion(utc("2027-01-01"), utc("2027-01-01")), "is empty"),
        (lambda: Exclusion(date(2027, 1, 1), utc("2027-01-02")), "two dates or two instants"),
        (lambda: Exclusion(datetime(2027, 1, 1), datetime(2027, 1, 2)), "naive"),
    ],
)
def test_refusals_name_the_cause(build, cause):
    with pytest.raises(InvalidInput, match=cause):
        build()


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "holidays", None)
    with pytest.raises(MissingExtra, match=r"kalends\[holidays\]"):
        Holidays(country="NO")
