from collections import Counter
from datetime import date, timedelta
from itertools import pairwise

import pytest

from kalends import (
    CatchUp,
    Context,
    Daily,
    Every,
    Exclusion,
    Fail,
    FireOnce,
    Monthly,
    Provider,
    Schedule,
    Skip,
)
from kalends.calendars import find_zone
from kalends.web.pages.sheet import draw
from kalends.web.pages.windows import Window, Zoom
from tests.support.helpers import utc
from tests.web.support import allow_everything, on_sqlite

DAY = timedelta(days=1)
VERDICTS = {
    "succeeded": "produced",
    "failed": "produced",
    "coalesced": "coalesced",
    "skipped": "skipped",
    "deferred": "deferred",
    "halted": "never_looked",
    "owed": "never_looked",
    "coming": "not_yet",
    "excluded": "not_yet",
    "postponed": "not_yet",
}


@pytest.fixture
def sheet_of(app):
    allow_everything(app)

    def sheet_of(key, zoom=Zoom.WEEKS):
        window = Window.of(zoom, app.now(), find_zone("UTC"))
        return draw(app.acting_as("ada"), app.schedules.get(key), window, app.now())

    return sheet_of


def test_each_mark_agrees_with_why(app, clock, job, sheet_of):
    @app.task
    def broken(ctx: Context):
        if ctx.slot.day == 12:
            raise Fail("no")

    exclude = [
        Exclusion("2027-03-10", "2027-03-10"),
        Exclusion("2027-03-13", "2027-03-14", defer=True),
        Exclusion("2027-03-19", "2027-03-19"),
        Exclusion("2027-03-28", "2027-03-31", defer=True),
        Exclusion("2027-04-02", "2027-04-02"),
    ]
    policies = {"once": FireOnce(), "skip": Skip(), "capped": CatchUp(3, None), "paused": Skip()}
    for key, misfire in policies.items():
        app.schedules.put(Schedule(key, broken, Daily("02:00"), exclude=exclude, misfire=misfire))
    clock.advance(3 * DAY)  # So that one entry reaches in from before the window.
    app.settle()
    clock.play(app, 2 * DAY)
    clock.advance(3 * DAY)
    clock.play(app, 7 * DAY)
    clock.advance(6 * DAY)
    clock.play(app, 3 * DAY)
    app.schedules.pause("paused")
    app.schedules.backfill("skip", date(2027, 3, 17), date(2027, 3, 17))
    clock.play(app, 5 * DAY)

    seen = set()
    for key in policies:
        marks = sheet_of(key).marks
        assert len(marks) == 42
        told = {mark.at: app.schedules.why(key, mark.at).verdict for mark in marks}
        assert {mark.at: VERDICTS[mark.kind] for mark in marks} == told
        seen |= {mark.kind for mark in marks}
    assert seen == VERDICTS.keys()


@on_sqlite
def test_a_schedule_of_every_second(app, clock, job, client, sheet_of):
    app.schedules.put(Schedule("fast", job, Every(seconds=1), misfire=Skip()))
    clock.advance(10 * DAY + timedelta(seconds=20))
    clock.play(app, 10)

    kinds = Counter(mark.kind for mark in sheet_of("fast", Zoom.MINUTE).marks)
    assert kinds == {"skipped": 20, "succeeded": 11, "coming": 29}
    assert "zoom-minute" in client.get("/schedule?key=fast").text
    year = sheet_of("fast", Zoom.YEAR)
    assert year.is_crowded
    assert [mark.kind for mark in year.marks] == ["skipped"]


@on_sqlite
def test_the_log_still_shows_while_a_provider_is_down(app, clock, job, client):
    faults = []

    @app.provider("days")
    def days(ask):
        if faults:
            raise ConnectionError("down")
        return ask.after + DAY

    app.schedules.put(Schedule("asked", job, Provider("days")))
    clock.play(app, 2 * DAY)
    page = client.get("/schedule?key=asked").text
    assert "is-unlogged" not in page
    assert "data-live" not in page
    faults.append(True)
    page = client.get("/schedule?key=asked").text
    assert "Only the log is shown" in page
    assert page.count("mark is-succeeded") == 2


@on_sqlite
@pytest.mark.parametrize(
    ("when", "zoom"), [(Monthly(1, "09:00"), "year"), (Every(minutes=5), "day")]
)
def test_the_zoom_suits_the_schedule(app, job, client, when, zoom):
    app.schedules.put(Schedule("a", job, when))
    assert f"zoom-{zoom}" in client.get("/schedule?key=a").text


@pytest.mark.parametrize(("day", "hours"), [("2027-03-28", 23), ("2027-10-31", 25)])
def test_a_day_has_the_hours_that_it_had(day, hours):
    window = Window.of(Zoom.DAY, utc(f"{day}T12:00"), find_zone("Europe/Berlin"))
    assert len({window.label(start) for start, _ in window.cells}) == hours


@pytest.mark.parametrize("zoom", Zoom)
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu", "America/Santiago"])
def test_windows_leave_no_gap(zoom, zone):
    windows = [Window.of(zoom, utc("2027-10-31T00:58"), find_zone(zone))]
    for _ in range(4):
        windows.append(Window.of(zoom, windows[-1].neighbour(1), find_zone(zone)))
        windows.insert(0, Window.of(zoom, windows[0].neighbour(-1), find_zone(zone)))
    assert all(earlier.end == later.start for earlier, later in pairwise(windows))

    window = windows[4]
    for start, end in window.cells if window.closer else ():
        closer = Window.of(window.closer, window.centre(start, end), window.zone)
        assert closer.start <= start < end <= closer.end
