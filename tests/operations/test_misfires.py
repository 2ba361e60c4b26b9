from datetime import date, timedelta

import pytest

from kalends import (
    CatchUp,
    Daily,
    Every,
    EverySlot,
    Schedule,
    ScheduleHalted,
    Skip,
    Target,
)
from tests.support.helpers import story, utc

HOUR = timedelta(hours=1)


@pytest.fixture
def outage(app, clock, job):
    """An hourly schedule, settled after some hours without a worker."""

    def outage(hours, misfire, target=job, **options):
        app.schedules.put(Schedule("s", target, Every(hours=1), misfire=misfire, **options))
        clock.advance(hours * HOUR)
        app.settle()
        return story(app, "s")

    return outage


def test_skip_runs_only_a_timely_newest_slot(outage, seen):
    assert outage(5, Skip(grace=3 * HOUR)) == [("late", 4), ("produced", 1)]
    assert seen[0].slot == utc("2027-03-01T17:00")


def test_skip_logs_all_when_the_newest_is_late(outage):
    assert outage(5.5, Skip()) == [("late", 5)]


def test_every_slot_replays_in_order(outage, seen):
    assert outage(5, EverySlot()) == [("produced", 1)] * 5
    assert [c.slot.hour for c in seen] == [13, 14, 15, 16, 17]
    assert [c.previous_slot for c in seen[1:]] == [c.slot for c in seen[:-1]]


def test_max_pending_bounds_the_unfinished_work(app, outage):
    assert len(outage(9, EverySlot(max_pending=3), Target("nobody.has"))) == 3
    assert app.schedules.get("s").next_at == utc("2027-03-01T16:00")
    app.runs.cancel(app.runs.list()[0])
    app.settle()
    assert app.runs.count(state="scheduled") == 3
    assert app.runs.count() == 4


def test_overlap_allow_lifts_that_bound(outage):
    assert len(outage(2500, EverySlot(), Target("nobody.has"), overlap="allow")) == 2500


def test_old_slots_are_dropped_before_the_cap_is_checked(outage):
    assert outage(10, CatchUp(3, 2 * HOUR)) == [("too_old", 7)] + [("produced", 1)] * 3


def test_skip_oldest_keeps_the_newest(outage, seen):
    policy = CatchUp(2, 100 * HOUR, overflow="skip_oldest")
    assert outage(10, policy) == [("overflow", 8)] + [("produced", 1)] * 2
    assert [c.slot.hour for c in seen] == [21, 22]


def test_a_halt_lasts_across_restarts_and_resuming_replays_all(app, make_app, clock, outage, seen):
    events = []
    app.on(ScheduleHalted, events.append)
    assert outage(4, CatchUp(3, 5 * HOUR)) == [("halted", 4)]
    clock.advance(6 * HOUR)
    make_app().settle()
    assert (app.schedules.get("s").status, len(events), seen) == ("halted", 1, [])
    assert app.schedules.resume("s").discarded == 0
    app.settle()
    assert len(seen) == 10


def test_resuming_a_halt_can_drop_the_backlog(app, outage):
    outage(4, CatchUp(3, 5 * HOUR))
    result = app.schedules.resume("s", backlog="drop")
    assert (result.discarded, result.next_at) == (4, utc("2027-03-01T17:00"))


def test_a_replay_stops_at_max_runs(outage):
    assert outage(9, EverySlot(max_pending=5), max_runs=2) == [("produced", 1)] * 2 + [
        ("retired", 1)
    ]


def test_a_pause_keeps_the_backlog_by_default_only_under_catch_up(app, clock, job, seen):
    app.schedules.put(Schedule("s", job, Every(hours=1), misfire=EverySlot()))
    app.schedules.pause("s")
    clock.advance(3 * HOUR)
    app.schedules.resume("s")
    app.settle()
    assert len(seen) == 3


def test_backfill_from_includes_its_day(app, job, seen):
    options = {"backfill_from": date(2027, 2, 27), "misfire": EverySlot()}
    app.schedules.put(Schedule("s", job, Daily("00:00"), **options))
    app.settle()
    assert [c.slot.day for c in seen] == [27, 28, 1]
