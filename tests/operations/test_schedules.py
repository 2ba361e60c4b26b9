from datetime import date, timedelta

import pytest

from kalends import (
    At,
    Cron,
    Daily,
    Every,
    InvalidInput,
    NotFound,
    RepeatedOverlap,
    Retention,
    Schedule,
    ScheduleFailed,
    StateError,
    Target,
    Weekly,
)
from tests.support.helpers import log_of, sql, story, utc

DAY, HOUR = timedelta(days=1), timedelta(hours=1)


def test_slots_run_at_local_time_across_a_clock_change(app, clock, job, seen):
    clock.set("2027-03-26T12:00Z")
    schedule = Schedule("s", job.bind(n=1), Daily("02:30"), zone="europe/stockholm")
    assert app.schedules.put(schedule).next_at == utc("2027-03-27T01:30")
    clock.play(app, 3 * DAY)
    assert [f"{c.local_slot:%d %H:%M}" for c in seen] == ["27 02:30", "28 03:00", "29 02:30"]
    assert [c.previous_slot for c in seen] == [None, seen[0].slot, seen[1].slot]
    assert seen[0].idempotency_key == "schedule:s:2027-03-27T01:30:00+00:00"
    info = app.schedules.get("s")
    assert (info.definition, info.runs_created, info.last_at) == (schedule, 3, seen[2].slot)
    assert [e.run_id for e in log_of(app, "s")] == [r.id for r in app.runs.list(schedule="s")]


def test_an_outage_gives_one_run_that_stands_for_the_rest(app, clock, job, seen):
    app.schedules.put(Schedule("s", job, Every(seconds=1)))
    clock.advance(7 * DAY)
    app.settle()
    assert [(c.slot, c.coalesced) for c in seen] == [(utc("2027-03-01T12:00:01"), 604_799)]
    assert log_of(app, "s")[0].exact


def test_bounds_include_their_days_and_the_schedule_retires(app, clock, job, seen):
    days = {"start": date(2027, 3, 3), "until": date(2027, 3, 4)}
    app.schedules.put(Schedule("s", job, Daily(["00:00", "23:59"]), zone="Asia/Tokyo", **days))
    app.schedules.put(Schedule("twice", job, Every(hours=1), max_runs=2))
    clock.play(app, 5 * DAY)
    assert story(app, "s") == [("produced", 1)] * 4 + [("retired", 1)]
    assert story(app, "twice") == [("produced", 1)] * 2 + [("retired", 1)]
    assert app.schedules.count(status="retired") == 2
    assert app.schedules.put(Schedule("twice", job, Every(hours=1), max_runs=3)).status == "active"
    assert app.schedules.put(Schedule("past", job, At(clock.now()))).status == "retired"


def test_overlap_skips_and_says_so_after_three(app, clock):
    events = []
    app.on(RepeatedOverlap, events.append)
    app.schedules.put(Schedule("skip", Target("nobody.has"), Every(hours=1)))
    app.schedules.put(Schedule("allow", Target("nobody.has"), Every(hours=1), overlap="allow"))
    clock.play(app, 5 * HOUR)
    assert story(app, "skip") == [("produced", 1)] + [("overlap", 1)] * 4
    assert story(app, "allow") == [("produced", 1)] * 5
    assert [event.schedule_key for event in events] == ["skip"]
    assert "4 slots in a row" in app.schedules.get("skip").note


def test_overlap_wait_holds_the_slot_until_the_work_ends(app, clock):
    app.schedules.put(Schedule("s", Target("nobody.has"), Every(hours=1), overlap="wait"))
    for _ in range(3):
        clock.advance(HOUR)
        app.settle()
    assert story(app, "s") == [("produced", 1)]
    app.runs.cancel_many(schedule="s")
    app.settle()
    assert story(app, "s") == [("produced", 1), ("produced", 2)]


def test_jitter_is_fixed_by_key_and_slot(app, clock):
    def delays():
        app.schedules.put_many(Schedule(k, Target("x"), Daily("13:00"), jitter=HOUR) for k in "ab")
        clock.advance(HOUR)
        app.settle()
        return [run.due_at - run.slot for run in app.runs.list(state="scheduled")]

    first = delays()
    app.schedules.delete("a"), app.schedules.delete("b")
    clock.advance(-HOUR)
    assert sorted(delays()) == sorted(first)
    assert len(set(first)) == 2
    assert all(timedelta() <= delay < HOUR for delay in first)


def test_pause_keeps_the_phase_and_logs_what_it_missed(app, clock, job):
    app.schedules.put(Schedule("s", job, Weekly("tue", "09:00", every=2), start=date(2027, 3, 1)))
    assert app.schedules.pause("s", "audit").note == "audit"
    clock.play(app, 21 * DAY)
    result = app.schedules.resume("s")
    assert (result.next_at, result.discarded, result.exact) == (utc("2027-03-30T09:00"), 2, True)
    assert story(app, "s") == [("paused", 2)]
    assert [c.action for c in app.schedules.changes("s")] == ["resumed", "paused", "created"]


def test_retire_and_delete_cancel_what_has_not_started(app, clock):
    app.schedules.put_many(Schedule(key, Target("x"), Every(hours=1)) for key in "ab")
    clock.play(app, HOUR)
    clock.advance(2 * HOUR)
    app.schedules.retire("a")
    app.schedules.delete("b")
    assert app.runs.count(state="cancelled") == 2
    assert story(app, "a") == [("produced", 1), ("discarded", 2), ("retired", 1)]
    assert story(app, "b") == [("produced", 1)]
    with pytest.raises(StateError, match="for good"):
        app.schedules.put(Schedule("a", Target("x"), Every(hours=2)))
    with pytest.raises(NotFound):
        app.schedules.get("b")


def test_listing_and_bulk_calls_keep_to_their_tenant(app, job):
    keys = [(tenant, key) for tenant in ("", "acme") for key in ("a:1", "a:2", "b")]
    app.schedules.put_many(Schedule(k, job, Cron("@daily"), tenant=t) for t, k in keys)
    page = app.schedules.list(limit=4)
    assert [(s.tenant, s.key) for s in page + app.schedules.list(after=page[-1])] == keys
    assert app.schedules.pause_many(prefix="a:") == 2
    assert app.schedules.pause_many(tenant="acme") == 3
    assert app.schedules.resume_many(tenant="acme", prefix="a") == 2
    assert app.schedules.count(status="paused") == 3
    assert app.schedules.count(search="A:") == 4
    assert app.schedules.delete_many(tenant="acme") == 3
    with pytest.raises(InvalidInput):
        app.schedules.delete_many()


def test_put_many_is_all_or_nothing(app, job):
    with pytest.raises(InvalidInput, match="two of the schedules"):
        app.schedules.put_many(Schedule("s", job, Daily(at)) for at in ("01:00", "02:00"))
    assert app.schedules.count() == 0


def test_history_pages_through_all_schedules(app, clock, job):
    app.schedules.put_many(Schedule(key, job, Every(hours=1)) for key in "abc")
    clock.play(app, 3 * HOUR)
    everything = app.schedules.history()
    assert [e.due_at.hour for e in everything] == [15] * 3 + [14] * 3 + [13] * 3
    assert app.schedules.history(after=everything[3].id) == everything[4:]
    assert app.schedules.history(since=clock.now()) == everything[:3]
    assert app.schedules.history(outcome="skipped") == []


@pytest.mark.parametrize("column", ["timing", "memo"])
def test_a_corrupt_schedule_fails_alone_and_can_be_put_right(app, url, clock, job, seen, column):
    events = []
    app.on(ScheduleFailed, events.append)
    schedules = [Schedule(key, job, Every(hours=1)) for key in ("bad", "good")]
    app.schedules.put_many(schedules)
    sql(url, f"UPDATE kalends_schedules SET {column} = '[oops' WHERE key = 'bad'")
    clock.play(app, HOUR)
    bad = app.schedules.get("bad")
    assert (bad.status, bad.next_at, events[0].note) == ("failed", None, bad.note)
    assert [c.schedule_key for c in seen] == ["good"]
    app.schedules.put(schedules[0])
    app.settle()
    assert [c.schedule_key for c in seen] == ["good", "bad"]


def test_the_log_stops_a_slot_that_a_wrong_cursor_would_repeat(app, url, clock, job, seen):
    app.schedules.put_many(Schedule(key, job, Every(hours=1), max_runs=9) for key in ("bad", "ok"))
    clock.play(app, HOUR)
    sql(url, "UPDATE kalends_schedules SET cursor = created_at, next_at = NULL WHERE key = 'bad'")
    clock.play(app, 2 * HOUR)
    assert [c.schedule_key for c in seen if c.schedule_key == "bad"] == ["bad"]
    assert "failed 5 times" in app.schedules.get("bad").note
    assert story(app, "ok") == [("produced", 1)] * 3


def test_retention_keeps_failures_and_the_last_entry(make_app, clock):
    app = make_app(retention=Retention(runs=DAY, log=2 * DAY))
    fine = app.task("fine")(lambda: None)
    failure = app.runs.add(app.task("broken", attempts=1)(lambda: 1 / 0))
    app.schedules.put(Schedule("s", fine, Every(hours=1)))
    clock.play(app, 3 * HOUR)
    app.schedules.pause("s")
    clock.play(app, 3 * DAY)
    assert [run.id for run in app.runs.list()] == [failure.id]
    assert [entry.due_at for entry in log_of(app, "s")] == [utc("2027-03-01T15:00")]
    assert app.schedules.why("s", utc("2027-03-01T13:00")).verdict == "pruned"
    with pytest.raises(StateError, match="force=True"):
        app.schedules.backfill("s", date(2027, 3, 1), date(2027, 3, 1))
    app.schedules.resume("s")
    app.settle()
    assert app.runs.count() == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"zone": "Europe/Stokholm"}, "Stockholm"),
        ({"start": utc("2027-01-01T00:00").replace(tzinfo=None)}, "naive"),
        ({"start": date(2027, 2, 1), "until": date(2027, 1, 1)}, "before start"),
        ({"when": Daily("02:00", every=2)}, "start="),
        ({"overlap": "queue"}, "overlap"),
        ({"max_runs": 0}, "max_runs"),
        ({"target": print}, "@app.task"),
        ({"exclude": [date(2027, 1, 1)]}, "exclude"),
    ],
)
def test_a_bad_definition_is_refused_when_built(options, cause):
    with pytest.raises(InvalidInput, match=cause):
        Schedule(**{"key": "s", "target": Target("t"), "when": Daily("02:00"), **options})
