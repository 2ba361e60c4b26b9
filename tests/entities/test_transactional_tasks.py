import asyncio
import time
from datetime import timedelta

import pytest
import sqlalchemy as sa

from kalends import Context, InvalidInput, NewRun, StoreError
from kalends.errors import StoreUnavailable
from kalends.worker import attempt, transactions
from kalends.worker.transactions import Driver
from tests.entities import books
from tests.support.helpers import eventually, sql

CHARGE = "INSERT INTO charges VALUES (1)"


@pytest.fixture
def charges(url):
    sql(url, "CREATE TABLE charges (n integer)")
    return lambda: sql(url, "SELECT count(*) FROM charges")[0][0]


@pytest.mark.parametrize("style", ["def", "async def", "sqlalchemy", "async sqlalchemy", "django"])
def test_writes_commit_only_with_success(app, clock, url, job, seen, charges, style):
    library = style.split()[-1].replace("def", "driver")
    statement = sa.text(CHARGE) if library == "sqlalchemy" else CHARGE
    if library == "django":
        books.django_on(url)

    def charge(ctx: Context):
        (ctx.tx.cursor() if library == "django" else ctx.tx).execute(statement)
        app.runs.add(job, tx=ctx.tx)
        assert ctx.attempt == 2

    async def charge_async(ctx: Context):
        await ctx.tx.execute(statement)
        await app.aio.runs.add(job, tx=ctx.tx)
        assert ctx.attempt == 2

    handler = charge_async if "async" in style else charge
    run = app.runs.add(app.task("charge", transactional=library, backoff=1)(handler))
    app.settle()
    assert (charges(), app.runs.count()) == (0, 1)
    clock.play(app, timedelta(minutes=1))
    run = app.runs.get(run.id)
    assert (charges(), len(seen), run.state, run.attempts) == (1, 1, "succeeded", 2)
    if library == "django":
        books.forget_django_connection()


def test_an_async_handler_reads_through_cursors(app, charges):
    read = []

    @app.task(transactional=True)
    async def count(ctx: Context):
        async with ctx.tx.cursor() as cursor:
            await cursor.execute(CHARGE)
        cursor = await ctx.tx.execute("SELECT n FROM charges")
        read.extend([row async for row in cursor])
        read.append(await ctx.tx.run_sync(lambda tx: tx.execute("SELECT 2").fetchone()))

    app.runs.add(count)
    app.settle(raises=True)
    assert read == [(1,), (2,)]


def test_a_handler_cannot_commit_early(app, charges):
    @app.task(transactional=True, attempts=1)
    def eager(ctx: Context):
        ctx.tx.execute(CHARGE)
        ctx.tx.commit()

    run = app.runs.add(eager)
    app.settle()
    assert charges() == 0
    assert "commit" in app.runs.get(run.id).errors[0].message


@pytest.mark.parametrize("is_async", [False, True])
def test_a_swallowed_timeout_commits_nothing(app, charges, is_async):
    def slow(ctx: Context):
        ctx.tx.execute(CHARGE)
        time.sleep(0.3)

    async def slow_async(ctx: Context):
        try:
            await ctx.tx.execute(CHARGE)
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            return

    register = app.task("slow", transactional=True, attempts=1, timeout=0.2)
    run = app.runs.add(register(slow_async if is_async else slow))
    app.settle()
    assert (charges(), app.runs.get(run.id).errors[0].type) == (0, "TimeoutError")


def test_a_handler_that_stops_when_interrupted_commits_nothing(live_app, charges):
    @live_app.task(transactional=True)
    def patient(ctx: Context):
        live_app.runs.interrupt(ctx.run_id)
        eventually(lambda: ctx.cancelled)
        ctx.tx.execute(CHARGE)

    run = live_app.runs.add(patient)
    with live_app.running():
        eventually(lambda: live_app.runs.get(run.id).state == "cancelled")
    assert charges() == 0


def test_a_worker_that_lost_its_run_commits_nothing(app, make_app, clock, charges):
    rival = make_app()
    rival.task("charge", transactional=True)(lambda: None)

    @app.task(transactional=True)
    def charge(ctx: Context):
        clock.advance(timedelta(minutes=5))
        rival.settle(raises=True)
        ctx.tx.execute(CHARGE)

    run = app.runs.add(charge)
    app.settle(raises=True)
    run = app.runs.get(run.id)
    assert (charges(), run.state, run.attempts) == (0, "succeeded", 1)


def test_an_outage_at_the_start_spends_no_attempt(app, clock, charges, monkeypatch):
    def unavailable(*_):
        raise StoreUnavailable("down")

    @app.task(transactional=True, attempts=1)
    def charge(ctx: Context):
        ctx.tx.execute(CHARGE)

    app.runs.add(charge)
    with monkeypatch.context() as patch:
        patch.setattr(Driver, "lend", unavailable)
        app.settle()
    clock.play(app, timedelta(minutes=1))
    assert charges() == 1


def test_many_at_once_each_write_once(live_app, charges):
    @live_app.task(transactional=True, attempts=1)
    def charge(ctx: Context):
        ctx.tx.execute(CHARGE)

    @live_app.task(transactional=True, attempts=1)
    async def charge_async(ctx: Context):
        await ctx.tx.execute(CHARGE)

    live_app.runs.add_many(NewRun(task) for task in [charge, charge_async] * 40)
    with live_app.running(concurrency=40):
        eventually(lambda: live_app.runs.count(state="succeeded") == 80, 90)
    assert charges() == 80


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_write_beside_the_transaction_says_what_to_do(app, job):
    @app.task(transactional=True)
    def forgetful(ctx: Context):
        ctx.tx.execute("SELECT 1")
        app.runs.add(job)

    app.runs.add(forgetful)
    with pytest.raises(StoreError, match="tx="):
        app.settle(raises=True)


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_what_cannot_be_transactional_is_refused(app):
    with pytest.raises(InvalidInput, match="'sqlalchemy' or 'django'"):
        app.task("a", transactional="peewee")(lambda: None)
    with pytest.raises(InvalidInput, match="plain def"):
        app.task("b", transactional="django")(asyncio.sleep)


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_the_holder_of_the_write_lock_outlives_its_lease(app, clock, charges):
    @app.task(transactional=True)
    def long(ctx: Context):
        ctx.tx.execute(CHARGE)
        clock.advance(timedelta(minutes=5))
        assert not ctx.cancelled

    app.runs.add(long)
    app.settle(raises=True)
    assert charges() == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_waiting_for_a_turn_uses_none_of_the_timeout(app, charges, monkeypatch, is_async):
    lend, skipped = Driver.lend, []

    def lend_after_an_hour(driver, db):
        skipped.append(3600)
        return lend(driver, db)

    def charge(ctx: Context):
        ctx.tx.execute(CHARGE)
        assert not ctx.cancelled

    async def charge_async(ctx: Context):
        await ctx.tx.execute(CHARGE)

    monkeypatch.setattr(Driver, "lend", lend_after_an_hour)
    for module in (attempt, transactions):
        monkeypatch.setattr(module, "monotonic", lambda: time.monotonic() + sum(skipped))
    register = app.task("charge", transactional=True, attempts=1, timeout=60)
    app.runs.add(register(charge_async if is_async else charge))
    app.settle(raises=True)
    assert charges() == 1


def test_a_coroutine_that_waited_past_its_timeout_is_cancelled_later(app, monkeypatch):
    lend, began = Driver.lend, []

    @app.task(transactional=True, attempts=1, timeout=1)
    async def endless(ctx: Context):
        began.append(ctx)
        await asyncio.Event().wait()

    monkeypatch.setattr(Driver, "lend", lambda *args: time.sleep(1.2) or lend(*args))
    run = app.runs.add(endless)
    app.settle()
    assert (len(began), app.runs.get(run.id).errors[0].type) == (1, "TimeoutError")
