from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from kalends import (
    Conflict,
    Context,
    Fail,
    InvalidInput,
    LocalTime,
    NewRun,
    NotFound,
    Retry,
    StateError,
    Target,
)
from tests.support.helpers import utc

HOUR = timedelta(hours=1)


def test_a_run_waits_for_its_time_and_then_runs_once(app, clock, job, seen):
    run = app.runs.add(job.bind(n=7), at=HOUR, key="k")
    assert run == app.runs.get(run.id) == app.runs.get("k")
    assert (run.state, run.due_at, run.arguments) == ("scheduled", clock.now() + HOUR, {"n": 7})
    app.settle()
    assert seen == []
    clock.advance(HOUR)
    app.settle()
    app.settle()
    assert [(c.run_id, c.attempt, c.slot, c.idempotency_key) for c in seen] == [
        (run.id, 1, None, "key:k")
    ]
    done = app.runs.get(run)
    assert (done.state, done.attempts, done.finished_at) == ("succeeded", 1, clock.now())


def test_a_key_names_one_run_in_each_tenant(app, job):
    first = app.runs.add(job.bind(n=1), key="k", at=HOUR)
    assert app.runs.add(job.bind(n=1), key="k") == first
    with pytest.raises(Conflict, match="'k'"):
        app.runs.add(job.bind(n=2), key="k")
    other = app.runs.add(job.bind(n=2), key="k", tenant="acme")
    assert app.runs.get("k", tenant="acme") == other != first
    with pytest.raises(NotFound):
        app.runs.get(first.id, tenant="acme")


def test_replace_overwrites_all_but_a_success(app, clock, job):
    first = app.runs.add(job.bind(n=1), key="k", at=HOUR)
    app.runs.cancel("k")
    new = app.runs.add(job.bind(n=2), key="k", replace=True)
    assert (new.id, new.arguments, new.due_at) == (first.id, {"n": 2}, clock.now())
    app.settle()
    with pytest.raises(StateError, match="succeeded"):
        app.runs.add(job.bind(n=3), key="k", replace=True)


def test_add_many_returns_runs_in_order_and_is_all_or_nothing(app, job):
    old = app.runs.add(job.bind(n=1), key="old")
    keys = [None, "old", "new", None, "new"]
    runs = app.runs.add_many(
        NewRun(job.bind(n=1 if key else i), key=key) for i, key in enumerate(keys)
    )
    assert runs == [app.runs.get(run.id) for run in runs]
    assert (runs[1], runs[2], app.runs.count()) == (old, runs[4], 4)
    with pytest.raises(Conflict):
        app.runs.add_many([NewRun(job), NewRun(job.bind(n=9), key="old")])
    assert app.runs.count() == 4
    assert app.runs.add_many([]) == []


def test_many_identical_runs_are_all_stored(app, job):
    assert len({run.id for run in app.runs.add_many([NewRun(job)] * 25_000)}) == 25_000
    assert app.runs.count(state="scheduled") == 25_000


def test_text_stays_text(app, job):
    key = "'; -- %s :now {given} \\ \" \n é𝄞 100%_"
    app.runs.add_many([NewRun(job, key=key, tenant=key), NewRun(job, key="1", tenant="null")])
    assert [(r.key, r.tenant) for r in app.runs.list()] == [(key, key), ("1", "null")]
    assert app.runs.cancel_many(prefix="%", tenant=key) == 0
    assert app.runs.cancel_many(prefix="'; --", tenant=key) == 1


def test_list_pages_and_filters(app, job):
    runs = app.runs.add_many(NewRun(job.bind(n=n), tenant="ab"[n % 2]) for n in range(150))
    app.runs.cancel(runs[3])
    page = app.runs.list()
    assert page[4:] + app.runs.list(after=page[-1].id) == runs[4:]
    assert app.runs.list(tenant="b", newest_first=True, limit=2) == [runs[149], runs[147]]
    assert [run.id for run in app.runs.list(state="cancelled")] == [runs[3].id]
    assert (app.runs.count(task=job), app.runs.count(task="other")) == (150, 0)


def test_the_state_policy(app, job):
    run = app.runs.add(job, at=HOUR, expires=HOUR)
    for call in (app.runs.delete, app.runs.interrupt):
        with pytest.raises(StateError, match="scheduled"):
            call(run)
    assert app.runs.cancel(run).state == "cancelled"
    with pytest.raises(StateError):
        app.runs.cancel(run)
    again = app.runs.retry(run)
    assert (again.state, again.expires_at, again.finished_at) == ("scheduled", None, None)
    app.settle()
    with pytest.raises(StateError):
        app.runs.reschedule(run, HOUR)
    app.runs.delete(run)
    assert app.runs.add(job).id > run.id


def test_a_running_run_can_be_cancelled_only_once_its_lease_has_lapsed(app, clock):
    @app.task
    def slow(ctx: Context):
        with pytest.raises(StateError, match="interrupt"):
            app.runs.cancel(ctx.run_id)
        clock.advance(31)
        app.runs.cancel(ctx.run_id)

    run = app.runs.add(slow)
    app.settle(raises=True)
    assert app.runs.get(run).state == "cancelled"


def test_failures_back_off_until_the_attempts_are_spent(app, clock, caplog):
    caplog.set_level("CRITICAL", "kalends")  # xdist cannot pass on a log with a lone surrogate.
    times = []

    @app.task(attempts=4, backoff=(100, 250))
    def flaky(ctx: Context):
        times.append(ctx.now)
        raise ValueError(f"boom \0 \udc80 {ctx.attempt}")

    run = app.runs.add(flaky)
    clock.play(app, HOUR)
    gaps = [(b - a).total_seconds() for a, b in zip(times, times[1:])]  # noqa: B905, RUF007
    assert [0.75 * top <= gap <= top for gap, top in zip(gaps, (100, 200, 250), strict=True)] == [
        True
    ] * 3
    failed = app.runs.get(run)
    assert (failed.state, [error.attempt for error in failed.errors]) == ("failed", [1, 2, 3, 4])
    assert "raise ValueError" in failed.errors[0].traceback


def test_a_handler_chooses_its_delay_or_gives_up(app, clock):
    @app.task
    async def picky(ctx: Context):
        raise Retry(after=HOUR) if ctx.attempt == 1 else Fail("no such account")

    run = app.runs.add(picky)
    app.settle()
    assert app.runs.get(run).due_at == clock.now() + HOUR
    clock.advance(HOUR)
    with pytest.raises(Fail):
        app.settle(raises=True)
    assert (app.runs.get(run).state, app.runs.get(run).attempts) == ("failed", 2)


def test_no_attempt_starts_after_expiry(app, clock, job, seen):
    late, timely = (app.runs.add(job, at=HOUR, expires=HOUR * n) for n in (1, 2))
    clock.advance(3 * HOUR)
    app.settle()
    assert (app.runs.get(late).state, [c.run_id for c in seen]) == ("expired", [timely.id])


def test_an_unknown_task_waits_for_a_worker_that_has_it(app, make_app):
    run = app.runs.add(Target("old.name"))
    app.settle()
    assert app.runs.get(run) == run
    newer = make_app()
    newer.task("new.name", aliases=["old.name"])(lambda: None)
    newer.settle()
    assert app.runs.get(run).state == "succeeded"


def test_a_local_time_is_kept_as_typed(app, job):
    local = LocalTime("2027-10-31T02:30", "W. Europe Standard Time", ambiguous="later")
    run = app.runs.get(app.runs.add(job, at=local))
    assert (run.due_at, run.local) == (utc("2027-10-31T01:30"), local)
    with pytest.raises(InvalidInput, match="twice"):
        LocalTime("2027-10-31T02:30", "Europe/Berlin")
    with pytest.raises(InvalidInput, match="does not exist"):
        LocalTime("2027-03-28T02:30", "Europe/Berlin", "later")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"at": datetime(2027, 1, 1)}, "naive"),
        ({"at": "tomorrow"}, "tomorrow"),
        ({"key": "k" * 201}, "200"),
        ({"key": "a\0b"}, "cannot be stored"),
        ({"tenant": None}, "tenant"),
        ({"expires": -HOUR}, "before the run is due"),
        ({"at": HOUR, "expires": datetime(2027, 3, 1, 12, 30, tzinfo=UTC)}, "before the run"),
        ({"at": datetime(9998, 1, 1, tzinfo=UTC), "expires": 99_999 * HOUR}, "year 9998"),
        ({"replace": True}, "needs the key"),
        ({"tx": object()}, "tx="),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(app, job, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        app.runs.add(job, **options)
    assert app.runs.count() == 0


def test_batches_that_share_keys_in_any_order_all_succeed(app, job):
    keys = [str(n) for n in range(8_000)]
    batches = [[NewRun(job, key=key) for key in order] for order in (keys, keys[::-1])]
    app.runs.count()
    with ThreadPoolExecutor() as pool:
        forward, backward = pool.map(app.runs.add_many, batches)
    assert forward == backward[::-1]
