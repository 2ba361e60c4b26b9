"""Leases, timeouts and interrupts, in workers inside the test's process."""

import asyncio
import threading
import time
from datetime import timedelta

import pytest

from kalends import Context, LeaseLost, NewRun, RunExpired
from kalends.instants import SECOND
from kalends.store import claims
from kalends.worker.presence import Presence
from kalends.worker.sweeper import Sweeper
from tests.support.helpers import eventually, sql


def reaches(app, run, state):
    eventually(lambda: app.runs.get(run).state == state)
    return app.runs.get(run)


def waiting_task(app, kind, started, release, **options):
    """A task that waits for `release`, in one of the ways that a handler can."""

    def blocking(ctx: Context):
        started.append(ctx)
        release.wait()

    async def blocking_the_loop(ctx: Context):
        blocking(ctx)

    def burning(ctx: Context):
        started.append(ctx)
        while not release.is_set():
            pass

    def heeding(ctx: Context):
        started.append(ctx)
        while not (ctx.cancelled or release.wait(0.01)):
            pass

    async def awaiting(ctx: Context):
        started.append(ctx)
        while not release.is_set():
            await asyncio.sleep(0.01)

    return app.task("wait", **options)(locals()[kind])


@pytest.fixture
def release():
    yield (event := threading.Event())
    event.set()


@pytest.mark.parametrize("kind", ["blocking", "blocking_the_loop", "burning"])
def test_a_lease_is_renewed_whatever_the_handler_does(make_app, url, release, kind):
    app, started = make_app(clock=None, lease=1.5), []
    run = app.runs.add(waiting_task(app, kind, started, release).bind())
    with app.running():
        eventually(lambda: started)
        [(token, first)] = sql(url, "SELECT token, lease_until FROM kalends_runs")
        later = f"SELECT token FROM kalends_runs WHERE lease_until > {first + 3 * SECOND // 2}"
        assert eventually(lambda: sql(url, later)) == [(token,)]
        release.set()
        reaches(app, run, "succeeded")
    assert len(started) == 1


def test_a_slow_listener_does_not_hold_up_renewal(make_app, url, release):
    app, started, told = make_app(clock=None, lease=1.5), [], threading.Event()
    app.on(RunExpired, lambda _: (told.set(), release.wait()))
    app.runs.add(waiting_task(app, "blocking", started, release).bind())
    other = make_app(clock=None).task("unknown here")(lambda: None)
    with app.running():
        eventually(lambda: started)
        app.runs.add(other.bind(), expires=timedelta(milliseconds=1))
        eventually(told.is_set)
        latest = "SELECT max(lease_until) FROM kalends_runs"
        before = sql(url, latest)
        eventually(lambda: sql(url, latest) > before)
        release.set()


def test_a_handler_hears_that_its_lease_has_gone(live_app, url, release):
    started, lost = [], []
    live_app.on(LeaseLost, lost.append)
    run = live_app.runs.add(waiting_task(live_app, "heeding", started, release).bind())
    with live_app.running():
        eventually(lambda: started)
        sql(url, "UPDATE kalends_runs SET token = 1")
        assert eventually(lambda: lost)[0].run_id == run.id
    assert sql(url, "SELECT state, token FROM kalends_runs") == [("running", 1)]


def test_an_async_handler_is_cancelled_at_its_timeout(live_app, release):
    task = waiting_task(
        live_app, "awaiting", started := [], release, timeout=0.1, attempts=2, backoff=0.01
    )
    with live_app.running():
        run = reaches(live_app, live_app.runs.add(task.bind()), "failed")
    assert [error.type for error in run.errors] == ["TimeoutError"] * 2
    assert [ctx.attempt for ctx in started] == [1, 2]


def test_a_def_handler_is_told_of_its_timeout(live_app, release):
    task = waiting_task(live_app, "heeding", [], release, timeout=0.1, attempts=1)
    with live_app.running():
        run = reaches(live_app, live_app.runs.add(task.bind()), "failed")
    assert "timeout of 0.1 s" in run.errors[0].message


def test_a_def_handler_past_its_timeout_is_stuck_and_no_retry_runs_beside_it(live_app, release):
    task = waiting_task(live_app, "blocking", started := [], release, timeout=0.1, backoff=3600)
    run = live_app.runs.add(task.bind())
    with live_app.running():
        eventually(lambda: live_app.runs.get(run).stuck and live_app.workers()[0].stuck == 1)
        assert (live_app.runs.get(run).state, len(started)) == ("running", 1)
        release.set()
        run = reaches(live_app, run, "scheduled")
    assert (run.stuck, run.attempts, run.errors[0].type) == (False, 1, "TimeoutError")


@pytest.mark.parametrize("kind", ["heeding", "awaiting"])
def test_an_interrupted_handler_ends_cancelled(live_app, release, kind):
    run = live_app.runs.add(waiting_task(live_app, kind, started := [], release).bind())
    with live_app.running():
        eventually(lambda: started)
        live_app.runs.interrupt(run)
        reaches(live_app, run, "cancelled")


@pytest.mark.parametrize("kind", ["heeding", "awaiting", "blocking"])
def test_stopping_hands_back_without_spending_an_attempt(live_app, release, kind):
    run = live_app.runs.add(waiting_task(live_app, kind, started := [], release, attempts=1).bind())
    with live_app.running(grace=0):
        eventually(lambda: started)
    assert (live_app.runs.get(run).state, live_app.runs.get(run).attempts) == ("scheduled", 0)
    release.set()
    time.sleep(0.05)  # What an abandoned handler does next must not count.
    with live_app.running():
        assert reaches(live_app, run, "succeeded").attempts == 1
    assert [ctx.attempt for ctx in started] == [1, 1]


def claim_and_vanish(app):
    with app.core.db.transaction() as session:
        return claims.claim(session, claims.Terms(1, 1, app.core.lease), {"job": 10}, 10)


def test_after_an_outage_holders_get_a_round_in_which_to_renew(app, job, clock):
    run, sweeper = app.runs.add(job.bind()), Sweeper(Presence(app.core, app.core.db))
    claim_and_vanish(app)
    sweeper.turn()
    clock.advance(timedelta(hours=1))
    sweeper.turn()
    assert app.runs.get(run).state == "running"
    clock.advance(timedelta(seconds=10))
    sweeper.turn()
    assert (app.runs.get(run).state, app.runs.get(run).attempts) == ("scheduled", 0)


@pytest.mark.parametrize(("lost", "at_once"), [(2, 20), (3, 1)])
def test_suspects_run_a_few_at_a_time_and_then_alone(live_app, url, release, lost, at_once):
    task = waiting_task(live_app, "awaiting", started := [], release)
    live_app.runs.add_many(NewRun(task.bind()) for _ in range(30))
    sql(url, f"UPDATE kalends_runs SET ready_at = NULL, lost = {lost}")
    with live_app.running(concurrency=50):
        eventually(lambda: len(started) >= at_once)
        live_app.runs.add(task.bind())
        eventually(lambda: len(started) > at_once)
        assert live_app.runs.count(state="running") == at_once + 1
        release.set()
        eventually(lambda: live_app.runs.count(state="succeeded") == 31)


def test_the_suspect_that_has_lost_the_fewest_leases_goes_first(app, job, url, seen):
    older, newer = app.runs.add(job.bind()), app.runs.add(job.bind())
    sql(url, f"UPDATE kalends_runs SET ready_at = NULL, lost = 2 + {newer.id} - id")
    app.settle()
    assert [ctx.run_id for ctx in seen] == [newer.id, older.id]
