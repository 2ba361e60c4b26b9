"""Steps that never land on a calendar's chosen days."""

from datetime import UTC, date, datetime, timedelta

import pytest

from kalends import Daily, Every, InvalidInput, Monthly, Schedule, Yearly, upcoming


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.mark.parametrize(
    ("when", "missing", "hitting"),
    [
        (Every(timedelta(weeks=1), weekdays="mon"), None, date(2027, 1, 4)),
        (Daily("09:00", every=14, weekdays="mon"), date(2027, 1, 5), date(2027, 1, 4)),
        (Monthly(1, "09:00", every=2, months="feb"), date(2027, 1, 1), date(2027, 2, 1)),
        (Yearly("feb", 29, "09:00", every=4, short="skip"), date(2027, 1, 1), date(2028, 1, 1)),
    ],
)
def test_they_are_refused_with_the_day_counted_from(app, job, when, missing, hitting):
    with pytest.raises(InvalidInput, match=r"never match: counted from \w+day .* pass a start"):
        app.schedules.put(Schedule("k", job, when, start=missing))
    assert app.schedules.count() == 0
    assert app.schedules.put(Schedule("k", job, when, start=hitting)).status == "active"


def test_the_zone_decides_which_day_the_epoch_is():
    when, after = Every(timedelta(weeks=1), weekdays="wed"), datetime(2027, 1, 1, tzinfo=UTC)
    assert next(upcoming(when, after=after, zone="America/Lima")).day == 7
    with pytest.raises(InvalidInput, match="Thursday 1 January 1970"):
        upcoming(when, after=after)
