import copy
import pickle
import re
from datetime import date
from importlib.resources import files
from itertools import pairwise
from zoneinfo import ZoneInfo, _zoneinfo

import pytest

from kalends.calendars import day_start, find_zone, local_day, zone_names, zone_rules_version
from kalends.calendars.engine.timeline import _PROBE_STEP
from kalends.errors import InvalidInput
from tests.calendars.oracle import micros


@pytest.mark.parametrize(
    "name", ["europe/BERLIN", "w. europe standard time", ZoneInfo("Europe/Berlin")]
)
def test_names(name):
    zone = find_zone(name)
    assert zone.key == "Europe/Berlin"
    assert zone is copy.deepcopy(zone) is pickle.loads(pickle.dumps(zone))


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("Europe/Berln", "'Europe/Berlin'"),
        ("new york", "'America/New_York'"),
        ("../zones", "unknown zone"),
        ("localtime", "unknown zone"),
        (None, "must be a name"),
    ],
)
def test_unknown_names(name, hint):
    with pytest.raises(InvalidInput, match=hint):
        find_zone(name)


def test_the_rules_have_a_version():
    assert re.fullmatch(r"20\d\d[a-z]+", zone_rules_version())


@pytest.mark.parametrize(
    ("name", "day", "start"),
    [
        ("America/Havana", date(2021, 3, 14), "2021-03-14T01:00-04:00"),
        ("America/Havana", date(2021, 11, 7), "2021-11-07T00:00-04:00"),
        ("America/Sao_Paulo", date(2018, 2, 18), "2018-02-18T00:00-03:00"),
        ("Pacific/Apia", date(2011, 12, 31), "2011-12-31T00:00+14:00"),
    ],
)
def test_day_start(name, day, start):
    zone = find_zone(name)
    assert day_start(day, zone) == micros(start)
    assert local_day(micros(start) - 1, zone) < local_day(micros(start), zone) == day


def test_a_skipped_day_is_empty():
    apia = find_zone("Pacific/Apia")
    assert day_start(date(2011, 12, 30), apia) == day_start(date(2011, 12, 31), apia)


def test_a_day_stays_begun_when_the_clocks_go_back_across_midnight():
    second_pass = micros("2006-10-28T23:30-03:30")
    assert local_day(second_pass, find_zone("America/St_Johns")) == date(2006, 10, 29)


def test_no_zone_changes_twice_between_two_probes():
    for name in zone_names():
        with files("tzdata").joinpath("zoneinfo", name).open("rb") as file:
            zone = _zoneinfo.ZoneInfo.from_file(file)  # The Python version shows its transitions.
        offsets = [rule.utcoff for rule in [zone._tti_before, *zone._ttinfos] if rule]
        changes = [
            at
            for at, (old, new) in zip(zone._trans_utc, pairwise(offsets), strict=True)
            if old != new
        ]
        assert all(later - earlier > _PROBE_STEP for earlier, later in pairwise(changes)), name
