import re
from collections import Counter
from dataclasses import replace
from datetime import date, timedelta
from random import Random

import pytest

from kalends import CatchUp, Daily, Every, EverySlot, Exclusion, FireOnce, Schedule, Skip, Target
from kalends.operations.health import health
from tests.support.helpers import eventually, log_of, slots_dealt_with, utc

DAY, HOUR = timedelta(days=1), timedelta(hours=1)


def said(app, time, key="s"):
    return app.schedules.why(key, utc(f"2027-03-01T{time}")).sentence


def test_why_has_a_verdict_for_any_instant(app, clock, job):
    app.schedules.put(Schedule("s", job, Every(hours=1), zone="Europe/Rome"))
    clock.advance(2 * HOUR)
    app.settle()
    clock.advance(HOUR)
    verdicts = {
        "11:00": "not_a_slot",
        "13:00": "produced",
        "13:30": "not_a_slot",
        "14:00": "coalesced",
        "15:00": "never_looked",
        "16:00": "not_yet",
    }
    answers = {at: app.schedules.why("s", utc(f"2027-03-01T{at}")) for at in verdicts}
    assert {at: each.verdict for at, each in answers.items()} == verdicts
    assert str(answers["13:00"]) == "2027-03-01 14:00 CET produced run 1, which succeeded."


def test_why_names_a_failure_and_a_pause(app, clock):
    app.schedules.put(Schedule("s", app.task("t", attempts=1)(lambda: 1 / 0), Every(hours=1)))
    clock.play(app, HOUR)
    app.schedules.pause("s", "audit")
    assert "ZeroDivisionError" in str(app.schedules.why("s", clock.now()))
    clock.advance(HOUR)
    assert "paused (audit)" in str(app.schedules.why("s", clock.now()))


def test_a_pause_is_not_blamed_for_slots_missed_before_it(app, clock, job):
    app.schedules.put(Schedule("s", job, Every(hours=1)))
    clock.set("2027-03-01T14:30Z")
    app.schedules.pause("s")
    clock.set("2027-03-01T15:30Z")
    app.schedules.pause("s", "audit")
    clock.set("2027-03-01T16:30Z")
    assert "overdue before the pause at 2027-03-01 14:30" in said(app, "14:00")
    assert said(app, "15:00").endswith("dealt with: the schedule is paused (audit).")
    assert app.schedules.resume("s").discarded == 4
    assert "already overdue when the schedule was paused" in said(app, "14:00")
    assert said(app, "15:00").endswith("because the schedule was paused (audit).")


def test_an_old_note_does_not_hide_that_no_worker_is_running(app, clock):
    app.schedules.put(Schedule("s", Target("nobody.has"), Every(hours=1)))
    clock.play(app, 5 * HOUR)
    assert "overlap" in app.schedules.get("s").note
    clock.advance(HOUR)
    assert said(app, "18:00").endswith(": no worker has looked at it; no worker is running.")


def test_why_and_health_say_what_the_running_workers_lack(app, make_app, clock, job):
    app.declare(Schedule("s", job, Every(hours=1)))
    app.schedules.put(Schedule("typo", Target("jobb"), Every(hours=1)))
    app.settle()
    clock.advance(HOUR)
    deployed = make_app()
    with deployed.running():
        eventually(lambda: app.schedules.history("typo"))
        assert said(app, "13:00").endswith("; no running worker declares the schedule.")
        assert said(app, "13:00", "typo").endswith("; no running worker serves its task.")
        warning = "1 schedule is stopped: declared in code that no live worker has."
        eventually(lambda: warning in health(app.core).warnings)


def test_why_says_when_a_waiting_run_will_start(app, clock, job):
    broken = app.task("t", backoff=(4 * HOUR, 4 * HOUR))(lambda: 1 / 0)
    app.schedules.put(Schedule("s", broken, Daily("13:00")))
    app.schedules.put(Schedule("spread", job, Daily("13:00"), jitter=6 * HOUR))
    clock.play(app, HOUR)
    assert re.search(r"retried at 2027-03-01 1[67]:.*, after ZeroDivisionError", said(app, "13:00"))
    [run] = app.runs.list(schedule="spread")
    assert f"which is due at {run.due_at:%Y-%m-%d %H:%M}" in said(app, "13:00", "spread")


def test_why_knows_that_a_schedule_has_ended(app, clock, job):
    app.schedules.put(Schedule("s", job, Every(hours=1), until=utc("2027-03-01T13:30")))
    assert said(app, "14:00").endswith("is not one of its slots; none follows.")
    clock.play(app, 3 * HOUR)
    assert "is after the schedule's end" in said(app, "14:00")


def test_why_remembers_a_deleted_schedule_that_had_the_key(app, clock, job):
    schedule = Schedule("s", job, Every(hours=1))
    app.schedules.put(schedule)
    clock.play(app, HOUR)
    app.schedules.delete("s")
    clock.advance(2 * HOUR)
    app.schedules.put(schedule)
    assert said(app, "13:00").endswith("produced run 1, which succeeded.")
    assert said(app, "12:30").endswith("deleted one with its key at 2027-03-01 13:00 UTC.")
    assert "is before the schedule was stored" in said(app, "14:00")


def test_where_stretches_overlap_each_slot_gets_its_own_reason(app, clock):
    freeze = Exclusion(utc("2027-03-01T15:00"), utc("2027-03-02T00:00"), defer=True)
    never_ends = Target("nobody.has")
    app.schedules.put(
        Schedule("s", never_ends, Every(hours=1), exclude=freeze, misfire=EverySlot())
    )
    clock.set("2027-03-01T16:30Z")
    app.settle()
    app.schedules.pause("s")
    clock.advance(HOUR)
    app.schedules.resume("s", backlog="drop")
    clock.advance(HOUR)
    app.schedules.retire("s")
    answers = [app.schedules.why("s", utc(f"2027-03-01T{hour}:00")) for hour in range(14, 19)]
    reasons = [each.occurrence.reason for each in answers]
    assert reasons == ["discarded", "discarded", "discarded", "paused", "discarded"]


@pytest.mark.parametrize("seed", range(6))
def test_each_entry_explains_as_many_slots_as_it_stands_for(app, clock, seed):
    random, start = Random(seed), clock.now()
    edges = [start + hours * HOUR for hours in sorted(random.sample(range(1, 40), 12))]
    windows = [
        Exclusion(first, last, defer=random.random() < 0.7)
        for first, last in zip(edges[::2], edges[1::2], strict=True)
    ]
    policy = random.choice([FireOnce(), EverySlot(), CatchUp(3, 5 * HOUR, overflow="skip_oldest")])
    slow = app.task("slow", attempts=2, backoff=(6 * HOUR, 6 * HOUR))(lambda: 1 / 0)
    app.schedules.put(
        Schedule("s", slow, Every(hours=1), exclude=windows, misfire=policy, overlap="skip")
    )
    while clock.now() < start + 45 * HOUR:
        clock.advance(random.randint(1, 12) * HOUR)
        if random.random() < 0.3:
            app.schedules.pause("s")
            clock.advance(random.randint(0, 4) * HOUR)
            app.schedules.resume("s", backlog="drop")
        app.settle()
    app.schedules.retire("s")
    slots = (start + hours * HOUR for hours in range(1, (clock.now() - start) // HOUR + 1))
    cited = Counter(app.schedules.why("s", slot).occurrence.id for slot in slots)
    log = app.schedules.history("s")
    assert cited == {e.id: 1 + e.coalesced for e in log if e.outcome in ("produced", "skipped")}


def test_the_past_is_judged_by_the_calendar_that_it_had(app, clock, job):
    schedule = Schedule("s", job, Daily("02:00"))
    app.schedules.put(schedule)
    clock.set("2027-03-03T02:30Z")
    app.settle()
    app.schedules.put(replace(schedule, when=Daily("03:00")))
    clock.play(app, 2 * DAY)
    assert app.schedules.why("s", utc("2027-03-03T02:00")).verdict == "coalesced"
    assert app.schedules.why("s", utc("2027-03-03T03:00")).verdict == "not_a_slot"
    made = app.schedules.backfill("s", date(2027, 3, 2), date(2027, 3, 9))
    assert [run.slot for run in made] == [utc("2027-03-03T02:00")]


def test_manual_runs_stand_outside_the_cursor_and_the_sum(app, clock, job, seen):
    app.schedules.put(Schedule("s", job, Every(hours=1), misfire=Skip(), overlap="allow"))
    clock.advance(3 * HOUR)
    app.settle()
    clock.advance(HOUR)
    before = app.schedules.get("s")
    app.schedules.trigger("s"), app.schedules.trigger("s")
    span = (utc("2027-03-01T12:00"), utc("2027-03-02T00:00"))
    assert [run.slot.hour for run in app.schedules.backfill("s", *span)] == [12, 13, 14]
    assert app.schedules.backfill("s", *span) == []
    assert app.schedules.get("s") == before
    app.settle()
    assert len({c.idempotency_key for c in seen}) == len(seen) == 7
    assert slots_dealt_with(log_of(app, "s")) == 4
    assert app.schedules.why("s", utc("2027-03-01T13:00")).verdict == "produced"


def test_preview_ends_with_the_schedule(app, job):
    app.schedules.put(Schedule("s", job, Daily("02:00"), max_runs=2))
    assert [slot.at.day for slot in app.schedules.preview("s")] == [2, 3]
