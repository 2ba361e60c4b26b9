import random
from dataclasses import replace
from datetime import date, timedelta

import pytest

from kalends import Cron, Daily, Every, EverySlot, InvalidInput, Monthly, Schedule, Weekly
from kalends.store import meta
from tests.support.helpers import sql, story, utc

DAY, HOUR = timedelta(days=1), timedelta(hours=1)


@pytest.fixture(params=["put", "reschedule"])
def edit(request, app):
    def edit(when, zone="UTC"):
        if request.param == "reschedule":
            return app.schedules.reschedule("s", when, zone=zone)
        return app.schedules.put(replace(app.schedules.get("s").definition, when=when, zone=zone))

    return edit


@pytest.fixture
def until(app, clock):
    return lambda text: clock.play(app, utc(text) - clock.now())


def times(seen):
    return [f"{c.slot:%d %H:%M}" for c in seen]


@pytest.mark.parametrize(
    ("old", "edits", "today"),
    [
        (["02:00"], [["03:00"]], ["02:00"]),
        (["03:00"], [["02:00"]], ["02:00"]),
        (["02:00"], [["03:00"], ["04:00"], ["01:00"]], ["02:00"]),
        (["03:00"], [["02:00"], ["03:00"], ["02:00"]], ["02:00"]),
        (["02:00"], [["03:00"], ["03:00", "04:00"]], ["02:00", "04:00"]),
        (["02:00", "14:00"], [["03:00", "15:00"]], ["02:00", "15:00"]),
        (["01:00", "02:00"], [["09:00"]], ["01:00", "02:00"]),
        (["02:00", "14:00"], [["01:00", "02:00"]], ["02:00", "01:00"]),
    ],
)
def test_an_edit_at_half_past_two_keeps_the_day(app, job, seen, edit, until, old, edits, today):
    app.schedules.put(Schedule("s", job, Daily(old), start=utc("2027-03-02T00:00")))
    until("2027-03-02T02:30")
    for at in edits:
        edit(Daily(at))
        app.settle()
    until("2027-03-03T23:00")
    assert times(seen) == [f"02 {at}" for at in today] + [f"03 {at}" for at in edits[-1]]


def test_moving_a_bill_does_not_bill_twice_or_never(app, job, seen, edit, until):
    app.schedules.put(Schedule("s", job, Monthly(1, "09:00")))
    until("2027-04-10T00:00")
    assert edit(Monthly(15, "09:00")).next_at == utc("2027-05-15T09:00")
    until("2027-06-10T00:00")
    edit(Monthly(1, "09:00"))
    until("2027-07-20T00:00")
    assert [f"{c.slot:%b %d}" for c in seen] == ["Apr 01", "May 15", "Jun 01", "Jul 01"]


@pytest.mark.parametrize("hour", range(0, 24, 3))
@pytest.mark.parametrize(
    "zones", [("Asia/Tokyo", "America/New_York"), ("America/New_York", "Asia/Tokyo")]
)
def test_a_change_of_zone_gives_each_date_one_run(app, job, seen, until, zones, hour):
    schedule = Schedule("s", job, Daily("09:00"), zone=zones[0], misfire=EverySlot())
    app.schedules.put(schedule)
    until(f"2027-03-04T{hour:02}:30")
    app.schedules.put(replace(schedule, zone=zones[1]))
    until("2027-03-08T00:00")
    days = [c.local_slot.day for c in seen]
    assert days == list(range(days[0], days[0] + len(days)))


def test_from_now_ignores_the_period_and_rebase_needs_one(app, job, until):
    app.schedules.put(Schedule("s", job, Weekly("tue", "09:00")))
    until("2027-03-03T00:00")
    friday = Weekly("fri", "09:00")
    assert app.schedules.reschedule("s", friday, mode="rebase").next_at.day == 12
    assert app.schedules.reschedule("s", friday, mode="from_now").next_at.day == 5
    with pytest.raises(InvalidInput, match="Cron"):
        app.schedules.reschedule("s", Cron("0 9 * * 5"), mode="rebase")


def test_put_keeps_what_was_owed_and_reschedule_discards_it(app, clock, job, seen):
    schedule = Schedule("s", job, Every(hours=1), misfire=EverySlot())
    app.schedules.put_many([schedule, replace(schedule, key="t")])
    clock.advance(2.5 * HOUR)
    app.schedules.put(replace(schedule, when=Daily("20:00")))
    assert app.schedules.reschedule("t", Daily("20:00")).discarded == 2
    clock.play(app, 6 * HOUR)
    assert times(c for c in seen if c.schedule_key == "s") == ["01 13:00", "01 14:00", "01 20:00"]
    assert story(app, "t") == [("discarded", 2), ("produced", 1)]


def test_an_edit_keeps_a_pause_and_the_slots_owed_through_it(app, clock, job, seen):
    schedule = Schedule("s", job, Every(hours=1), misfire=EverySlot())
    app.schedules.put(schedule)
    app.schedules.pause("s")
    clock.advance(2 * HOUR)
    assert app.schedules.put(replace(schedule, when=Every(minutes=30))).status == "paused"
    clock.play(app, HOUR)
    assert seen == []
    app.schedules.resume("s")
    app.settle()
    assert times(seen) == ["01 13:00", "01 14:00", "01 14:30", "01 15:00"]


def test_only_real_changes_are_recorded(app, clock, job):
    first = app.schedules.put(Schedule("s", job, Daily("02:00")))
    clock.advance(3 * DAY)
    assert app.schedules.put(Schedule("s", job, Daily("02:00"))) == first
    app.schedules.put(Schedule("s", job.bind(n=1), Daily("02:00")))
    edited, created = app.schedules.changes("s")
    assert (edited.at, edited.what, created.action) == (
        clock.now(),
        "target: job() -> job(n=1)",
        "created",
    )


@pytest.mark.parametrize("shift", [-1, 1])
def test_armed_slots_follow_a_change_of_zone_rules(app, url, make_app, clock, job, seen, shift):
    app.schedules.put(Schedule("s", job, Daily("14:00"), zone="Europe/Berlin"))
    clock.play(app, 3 * HOUR)
    # As if the last slot had been dealt with, and the next armed, by rules an hour different.
    hour = shift * 3_600_000_000
    moved = ", ".join(f"{c} = {c} + {hour}" for c in ("cursor", "next_at", "wake_at"))
    sql(url, f"UPDATE kalends_schedules SET {moved}")
    sql(url, f"UPDATE kalends_meta SET value = '2001a' WHERE name = '{meta.ZONE_RULES}'")
    make_app().settle()
    assert app.schedules.get("s").next_at == utc("2027-03-02T13:00")
    assert story(app, "s") == [("produced", 1)]


def test_an_edit_that_ignored_the_period_is_still_counted_in_it(app, job, seen, edit, until):
    app.schedules.put(Schedule("s", job, Daily("02:00")))
    until("2027-03-02T02:10")
    app.schedules.reschedule("s", Daily("05:00"), mode="from_now")
    until("2027-03-02T02:20")
    edit(Daily("02:00"))
    until("2027-03-03T23:00")
    assert times(seen) == ["02 02:00", "03 02:00"]


def test_a_calendar_is_not_credited_with_slots_from_before_its_time(app, job, seen, edit, until):
    app.schedules.put(Schedule("s", job, Cron("0 9 20 * *"), backfill_from=utc("2027-03-01T00:00")))
    until("2027-03-03T00:00")
    edit(Monthly(2, "09:00"))
    edit(Monthly(15, "09:00"))
    until("2027-03-31T00:00")
    assert times(seen) == ["15 09:00"]


@pytest.mark.parametrize("seed", range(8))
def test_any_run_of_edits_gives_each_day_one_slot(app, clock, job, seen, seed):
    rng = random.Random(seed)
    zones = ["Asia/Tokyo", "Europe/Berlin", "UTC", "America/New_York"]
    for _ in range(60):
        when = Daily(f"{rng.randrange(24)}:00")
        app.schedules.put(Schedule("s", job, when, zone=rng.choice(zones), misfire=EverySlot()))
        clock.play(app, rng.choice([0.1, 0.1, 3, 11]) * HOUR)
    app.schedules.put(Schedule("s", job, Daily("12:00"), misfire=EverySlot()))
    clock.play(app, 3 * DAY)
    first, last = seen[0].local_slot.date(), seen[-1].local_slot.date()
    assert len(seen) == (last - first).days + 1
    assert app.schedules.get("s").status == "active"


def test_renewing_one_that_ran_out_keeps_the_period(app, job, seen, until):
    app.schedules.put(Schedule("s", job, Monthly(2, "09:00"), until=date(2027, 3, 31)))
    until("2027-03-10T00:00")
    renewed = app.schedules.put(Schedule("s", job, Monthly(15, "09:00")))
    assert (renewed.status, renewed.next_at) == ("active", utc("2027-04-15T09:00"))


def test_lowering_max_runs_retires_at_once_and_only_once(app, clock, job):
    app.schedules.put(Schedule("s", job, Every(hours=1)))
    clock.play(app, 2 * HOUR)
    for most in (2, 1):
        assert app.schedules.put(Schedule("s", job, Every(hours=1), max_runs=most)).next_at is None
    assert story(app, "s") == [("produced", 1), ("produced", 1), ("retired", 1)]
