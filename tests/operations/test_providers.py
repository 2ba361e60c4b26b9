import asyncio
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from kalends import (
    CatchUp,
    Every,
    EverySlot,
    Exclusion,
    InvalidInput,
    Provider,
    ProviderError,
    ProviderFailed,
    Schedule,
    Scheduler,
    Skip,
    Target,
)
from tests.support.helpers import eventually, log_of, story, utc

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
HOURLY = Provider("hourly", "its config")


class Hourly:
    def __init__(self):
        self.asks, self.fault = [], None

    def __call__(self, ask):
        self.asks.append(ask)
        if self.fault:
            return self.fault(ask)
        return ask.after.replace(minute=0, second=0, microsecond=0) + HOUR


def down(ask):
    raise ConnectionError("the calendar is down")


@pytest.fixture
def hourly(app):
    return app.provider("hourly", deterministic=True)(Hourly())


def test_it_is_told_what_it_is_asked_about(app, clock, job, hourly):
    info = app.schedules.put(Schedule("s", job, HOURLY, zone="Romance Standard Time"))
    clock.play(app, 2 * HOUR)
    assert [(a.after.hour, a.run_number, a.schedule_id) for a in hourly.asks] == [
        (12, 1, None),
        (13, 2, info.id),
        (14, 3, info.id),
    ]
    ask = hourly.asks[0]
    assert (ask.provider, ask.config, ask.zone, ask.schedule_key) == (
        "hourly",
        "its config",
        "Europe/Paris",
        "s",
    )


@pytest.mark.parametrize("is_async", [False, True])
def test_each_call_has_a_fresh_scope_and_none_retires(make_app, clock, is_async):
    scopes = []

    @contextmanager
    def scope():
        yield object()

    def twice(ask):
        scopes.append(ask.scope)
        return ask.after + HOUR if ask.run_number <= 2 else None

    async def twice_async(ask):
        return twice(ask)

    app = make_app(scope=scope)
    app.provider("twice")(twice_async if is_async else twice)
    app.schedules.put(Schedule("s", app.task("t")(lambda: None), Provider("twice")))
    clock.play(app, DAY)
    assert story(app, "s") == [("produced", 1)] * 2 + [("retired", 1)]
    assert len(set(scopes)) == 3


@pytest.mark.parametrize("fault", [down, lambda ask: ask.after, lambda ask: datetime(2030, 1, 1)])
def test_a_named_slot_runs_once_and_the_rest_wait_out_the_outage(app, clock, job, hourly, fault):
    events = []
    app.on(ProviderFailed, events.append)
    app.schedules.put(Schedule("s", job, HOURLY, misfire=EverySlot()))
    hourly.fault = fault
    clock.play(app, 3 * HOUR)
    assert story(app, "s") == [("produced", 1)]
    waits = [(event.retry_at - utc("2027-03-01T13:00")) / MINUTE for event in events[:6]]
    assert waits == [1, 3, 7, 15, 30, 45]
    info = app.schedules.get("s")
    assert (info.status, info.note) == ("active", events[-1].note)
    assert f"Failure {len(events)} " in info.note
    hourly.fault = None
    clock.play(app, 15 * MINUTE)
    assert [entry.due_at.hour for entry in log_of(app, "s")] == [13, 14, 15]
    assert app.schedules.get("s").note is None


def test_being_down_across_restarts_never_fails_the_schedule(app, make_app, clock, job, hourly):
    app.schedules.put(Schedule("s", job, HOURLY))
    for _ in range(7):
        clock.advance(DAY)
        restarted = make_app()
        restarted.provider("hourly")(down)
        restarted.settle()
        restarted.close()
    assert app.schedules.get("s").status == "active"
    assert "Failure 7 " in app.schedules.get("s").note


def test_a_failure_midway_through_the_cap_check_replays_nothing_more(app, clock, job, hourly):
    app.schedules.put(Schedule("s", job, HOURLY, misfire=CatchUp(10, 9 * DAY)))
    hourly.fault = lambda ask: down(ask) if ask.after.hour > 17 else ask.after + HOUR
    clock.advance(DAY)
    app.settle()
    assert story(app, "s") == [("produced", 1)]


def test_a_caller_gets_the_error_and_nothing_is_written(app, job, hourly):
    before = app.schedules.put(Schedule("s", job, HOURLY))
    hourly.fault = down
    for call in (
        lambda: app.schedules.put(Schedule("new", job, HOURLY)),
        lambda: app.schedules.reschedule("s", Provider("hourly", "other")),
        lambda: app.schedules.reevaluate("s"),
    ):
        with pytest.raises(ProviderError, match="is down"):
            call()
    assert app.schedules.list() == [before]
    assert app.schedules.retire("s").status == "retired"


def test_put_refuses_what_the_provider_cannot_do(app, job, hourly):
    app.provider("moody")(Hourly())
    with pytest.raises(InvalidInput, match="did you mean 'hourly'"):
        app.schedules.put(Schedule("s", job, Provider("hourl")))
    policy = CatchUp(3, DAY, overflow="skip_oldest")
    with pytest.raises(InvalidInput, match="deterministic"):
        app.schedules.put(Schedule("s", job, Provider("moody"), misfire=policy))
    for backoff in (0, (MINUTE, 2 * DAY)):
        with pytest.raises(InvalidInput, match="provider_backoff"):
            Scheduler(provider_backoff=backoff)


def test_an_unknown_key_blocks_and_only_then_fails(app, make_app, clock, job, hourly, seen):
    app.schedules.put(Schedule("s", job, HOURLY))
    lacking = make_app()
    clock.play(lacking, 59 * MINUTE)
    assert app.schedules.get("s").status == "blocked"
    app.settle()
    assert app.schedules.get("s").status == "active"
    app.close()
    clock.play(lacking, HOUR)
    app.settle()
    assert (app.schedules.get("s").status, seen) == ("failed", [])
    app.schedules.resume("s")
    app.settle()
    assert [c.slot.hour for c in seen] == [13]


def test_reevaluate_asks_again_and_discards_the_backlog(app, clock, job, hourly):
    app.schedules.put(Schedule("s", job, HOURLY))
    hourly.fault = lambda ask: ask.after + MINUTE
    assert app.schedules.reevaluate("s").next_at == utc("2027-03-01T12:01")
    clock.advance(DAY)
    result = app.schedules.reevaluate("s")
    assert (result.discarded, result.exact) == (250, False)


def test_the_other_features_work_over_a_provider(app, clock, job, hourly, seen):
    freeze = Exclusion(utc("2027-03-01T14:00"), utc("2027-03-01T15:30"), defer=True)
    schedule = Schedule(
        "s", job, HOURLY, exclude=[freeze], misfire=EverySlot(), until=date(2027, 3, 1)
    )
    app.schedules.put(schedule)
    assert [slot.excluded for slot in app.schedules.preview("s", 4)] == [False, True, True, False]
    clock.play(app, 3 * HOUR)
    clock.advance(2 * HOUR)
    assert app.schedules.why("s", utc("2027-03-01T16:00")).verdict == "never_looked"
    app.schedules.put(replace(schedule, when=Every(hours=3)))
    clock.play(app, DAY)
    assert [c.slot.hour for c in seen] == [13, 14, 15, 16, 17, 18, 21]


def test_skip_finds_the_newest_slot_of_a_long_backlog(app, clock, job, hourly, seen):
    app.schedules.put(Schedule("s", job, HOURLY, misfire=Skip()))
    clock.advance(100 * DAY)
    app.settle()
    assert [c.slot for c in seen] == [clock.now()]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_timeout_cancels_the_call(app, job, is_async):
    asks = []

    def hang(ask):
        asks.append(ask)
        eventually(lambda: ask.cancelled)

    async def hang_async(ask):
        asks.append(ask)
        await asyncio.Event().wait()

    app.provider("hang", timeout=0.2)(hang_async if is_async else hang)
    with pytest.raises(ProviderError, match="timed out"):
        app.schedules.put(Schedule("s", job, Provider("hang")))
    assert eventually(lambda: asks)[0].cancelled


def test_one_that_hangs_delays_no_other_schedule_and_not_the_shutdown(live_app):
    app, hung, never = live_app, [], threading.Event()
    tick = app.task("tick")(lambda: None)

    @app.provider("hang", timeout=3600)
    def hang(ask):
        if ask.schedule_id:
            hung.append(ask)
            never.wait()
        return datetime.now(UTC) + timedelta(seconds=0.1)

    app.provider("quick")(lambda ask: ask.after + timedelta(seconds=0.2))
    app.schedules.put_many(Schedule(f"hang{n}", tick, Provider("hang")) for n in range(40))
    app.schedules.put(Schedule("quick", tick, Provider("quick")))
    app.schedules.put(Schedule("plain", tick, Every(seconds=1)))
    with app.running():
        eventually(lambda: hung and all(len(log_of(app, key)) > 1 for key in ("quick", "plain")))
    eventually(lambda: all(ask.cancelled for ask in hung))
    assert app.schedules.get("hang0").note is None
    never.set()


def test_no_lock_is_held_while_it_is_asked(app, clock, hourly):
    def meddling(ask):
        app.schedules.pause("s")
        return ask.after + HOUR

    app.schedules.put(Schedule("s", Target("t"), HOURLY))
    hourly.fault = meddling
    clock.play(app, HOUR)
    assert (app.schedules.get("s").status, log_of(app, "s")) == ("paused", [])


def test_a_wrong_config_can_be_mended_and_nothing_is_lost(app, clock, job, hourly, seen):
    schedule = Schedule("s", job, HOURLY, misfire=EverySlot())
    app.schedules.put_many([schedule, replace(schedule, key="t")])
    hourly.fault = lambda ask: ask.after + HOUR if ask.config == "right" else down(ask)
    clock.advance(3 * HOUR)
    with pytest.raises(ProviderError, match="from_now"):
        app.schedules.put(replace(schedule, when=Every(hours=1)))
    result = app.schedules.reschedule("t", Every(hours=1), mode="from_now")
    assert (result.discarded, result.exact) == (1, False)
    app.schedules.put(replace(schedule, when=Provider("hourly", "right")))
    app.settle()
    assert [c.slot.hour for c in seen] == [13, 14, 15]


def test_a_new_calendar_takes_over_where_a_removed_provider_left_off(
    app, make_app, clock, job, hourly, seen
):
    schedule = Schedule("s", job, HOURLY, misfire=EverySlot())
    app.schedules.put(schedule)
    clock.advance(6 * HOUR)
    make_app().schedules.put(replace(schedule, when=Every(hours=2)))
    app.settle()
    assert [c.slot.hour for c in seen] == [13, 14, 16, 18]
