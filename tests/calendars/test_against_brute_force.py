"""Every kind of calendar, around awkward clock changes and over several years."""

import os
from datetime import UTC, timedelta
from random import Random

import pytest

from kalends.calendars import as_calendar, calendar_from_json, find_zone
from kalends.errors import InvalidInput
from kalends.instants import to_micros
from tests.calendars import samples
from tests.calendars.oracle import CHANGES, DAY, assert_series, midnight

ROUNDS = int(os.environ.get("KALENDS_TEST_ROUNDS", "1"))
SHIFTABLE = [samples.cron, samples.periodic, samples.business_days, samples.rrule]
KINDS = [*SHIFTABLE, samples.every, samples.at]


def check(kinds, change, reach, rng, shift=0):
    name, day = change
    start = midnight(day).replace(tzinfo=UTC) - timedelta(days=rng.randint(5, 900), hours=12)
    scene = samples.Scene(find_zone(name), day - DAY * reach, day + DAY * reach, start, shift)
    members, expected = [], set()
    for kind in kinds:
        build, slots = kind(rng, scene)
        try:
            members.append(build())
        except InvalidInput as error:
            assert "never match" in str(error)
            assert not slots
        expected |= slots
    if members:
        calendar = as_calendar(members).shifted(shift)
        print(repr(calendar), scene)
        assert calendar_from_json(calendar.to_json()) == calendar
        assert str(calendar)[0].isupper()
        after, through = (
            midnight(edge).replace(tzinfo=UTC) for edge in (scene.first + DAY, scene.last - DAY)
        )
        assert_series(calendar.series(scene.zone, to_micros(start)), expected, after, through, rng)


@pytest.mark.parametrize("kind", KINDS)
def test_around_clock_changes(kind):
    rng = Random(1)
    for change in CHANGES * 8 * ROUNDS:
        check([kind], change, 3, rng)


@pytest.mark.parametrize("kind", KINDS)
def test_over_years(kind):
    rng = Random(2)
    for change in CHANGES * 2 * ROUNDS:
        check([kind], change, 500, rng)


def test_unions_count_a_shared_instant_once():
    rng = Random(3)
    for change in CHANGES * 6 * ROUNDS:
        check(rng.choices(KINDS, k=rng.randint(2, 4)), change, rng.choice([3, 3, 60]), rng)


def test_shifting_keeps_local_times():
    rng = Random(4)
    for change in CHANGES * 6 * ROUNDS:
        kinds = rng.choices(SHIFTABLE, k=rng.randint(1, 2))
        check(kinds, change, rng.choice([3, 3, 60]), rng, shift=rng.choice([-40, -3, -1, 1, 2]))
