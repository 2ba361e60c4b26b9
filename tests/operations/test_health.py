import threading
from datetime import date, timedelta

import pytest

from kalends import CatchUp, Daily, Fail, InvalidInput, NewRun, Schedule
from kalends.model.targets import Target
from kalends.operations import activity as activity_module
from kalends.operations.health import activity, health
from kalends.store.statistics import CAP
from tests.support.helpers import eventually, sql, utc

HOUR = timedelta(hours=1)


@pytest.fixture
def doomed(app):
    @app.task
    def doomed():
        raise Fail("no")

    return doomed


def test_it_takes_a_worker(app, clock):
    assert health(app.core).problems == ["No worker is running."]
    app.settle()
    report = health(app.core)
    assert (report.ok, report.live_workers, report.warnings, report.exact) == (True, 1, [], True)
    clock.advance(HOUR)
    assert not health(app.core).ok


def test_a_live_worker_that_has_stopped_looking_does_not_count(app, url):
    app.settle()
    sql(url, "UPDATE kalends_workers SET progress_at = progress_at - 120000000")
    report = health(app.core)
    assert (report.live_workers, report.progressing_workers) == (1, 0)
    assert "making progress" in report.problems[0]


@pytest.mark.parametrize("tenant", ["", "acme"])
def test_late_work_is_a_problem_of_its_own_tenant(app, clock, job, tenant):
    app.runs.add(job, at=HOUR, tenant=tenant)
    app.runs.add(job, at=9 * HOUR, tenant=tenant)
    app.schedules.put(Schedule("k", job, Daily("14:00"), tenant=tenant))
    clock.advance(4 * HOUR)
    report = health(app.core, tenant=tenant)
    assert (report.due_runs, report.run_lateness, report.schedule_lateness) == (
        1,
        3 * HOUR,
        2 * HOUR,
    )
    assert report.problems == [
        "A run of 'job' has waited 3 h for a worker; the limit is 5 min.",
        "A schedule has been due for 2 h; the limit is 5 min.",
    ]
    assert health(app.core).problems[1:] == report.problems
    assert health(app.core, tenant=tenant, max_lateness=3 * HOUR).ok
    assert health(app.core, tenant="other").ok


def test_a_run_added_for_a_past_time_is_not_yet_late(app, job):
    app.runs.add(job, at=-HOUR)
    assert health(app.core).run_lateness == timedelta()


def test_a_run_that_no_worker_can_do_is_named_and_in_time_fails_the_health(app, clock, job):
    app.runs.add_many([NewRun(Target("gone"))] * 2)
    app.settle()
    report = health(app.core)
    assert (report.ok, report.unknown_tasks) == (True, {"gone": 2})
    assert report.warnings == ["2 runs are waiting for 'gone', which no live worker has."]
    clock.advance(HOUR)
    app.settle()
    assert "'gone' has waited" in health(app.core).problems[0]


def test_what_waits_for_a_person_is_a_warning(app, clock, job, doomed):
    app.schedules.put(Schedule("k", job, Daily("02:00"), misfire=CatchUp(1, timedelta(days=9))))
    app.runs.add(doomed)
    app.holidays.add("near", date(2027, 5, 3))
    app.holidays.add("far", date(2027, 5, 4))
    clock.advance(timedelta(days=3))
    app.settle()
    report = health(app.core)
    assert (report.ok, report.halted_schedules, report.failed_runs) == (True, 1, 1)
    assert report.warnings[2:] == ["The holiday list 'near' has no day after 2027-05-03."]
    assert health(app.core, tenant="acme").warnings == []


def test_a_stuck_handler_fails_the_health_until_it_returns(live_app):
    release = threading.Event()

    @live_app.task(timeout=0.1, attempts=1)
    def hang():
        release.wait(60)

    live_app.runs.add(hang)
    with live_app.running():
        try:
            eventually(lambda: health(live_app.core).stuck_runs)
            assert "1 run is stuck, past the timeout." in health(live_app.core).problems
        finally:
            release.set()
        eventually(lambda: health(live_app.core).ok)


def test_counts_stop_at_a_cap_and_a_small_tenant_stays_exact(app, clock, job):
    app.runs.add_many([NewRun(job, tenant="big")] * (CAP + 1))
    clock.advance(HOUR)
    app.runs.add(job, tenant="small")
    clock.advance(HOUR)
    seen = [health(app.core, tenant=tenant) for tenant in (None, "big", "small")]
    assert [(each.due_runs, each.exact, each.run_lateness) for each in seen] == [
        (CAP, False, 2 * HOUR),
        (CAP, False, 2 * HOUR),
        (1, True, HOUR),
    ]


@pytest.mark.parametrize("tenant", ["", "acme"])
def test_activity_by_bucket(app, clock, job, doomed, tenant):
    app.runs.add_many([NewRun(job, tenant=tenant), NewRun(doomed, tenant=tenant)])
    app.runs.add(job, at=timedelta(minutes=6), tenant=tenant)
    app.runs.cancel(app.runs.add(job, tenant=tenant))
    app.runs.add(job, at=2 * HOUR, tenant="other")
    clock.advance(timedelta(minutes=12))
    app.settle()
    clock.advance(2 * HOUR)
    app.settle()
    first, *rest = activity(app.core, since=3 * HOUR, bucket=HOUR, tenant=tenant)
    assert (first.start, first.succeeded, first.failed) == (utc("2027-03-01T12:00"), 2, 1)
    assert (first.lateness, first.max_lateness) == (timedelta(minutes=10), timedelta(minutes=12))
    assert [bucket.succeeded for bucket in rest] == [0, 0]
    assert [b.succeeded for b in activity(app.core, since=first.start, bucket=HOUR)] == [2, 0, 1]


def test_a_busy_bucket_is_sampled_and_misses_no_failure(app, clock, job, doomed, monkeypatch):
    monkeypatch.setattr(activity_module, "_READ_WHOLE", 10)
    monkeypatch.setattr(activity_module, "_ROWS_SAMPLED", 10)
    app.runs.add_many([NewRun(job)] * 50 + [NewRun(doomed, at=timedelta(minutes=1))])
    clock.play(app, timedelta(minutes=2))
    [bucket] = activity(app.core, since=HOUR, bucket=HOUR)
    assert (bucket.succeeded, bucket.failed, bucket.exact) == (50, 1, False)


def test_too_many_buckets_are_refused(app):
    with pytest.raises(InvalidInput, match="limit is 400"):
        activity(app.core, since=timedelta(days=1), bucket=1)
