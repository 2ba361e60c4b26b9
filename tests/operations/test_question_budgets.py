"""What a provider is asked in each situation, on backlogs small and large."""

import random
from bisect import bisect_right
from datetime import timedelta

import pytest

from kalends import CatchUp, EverySlot, FireOnce, Provider, Schedule, Target
from tests.support.helpers import log_of, story

YEARS = timedelta(days=3650)
backlogs = pytest.mark.parametrize("n", [10, 300, 20_000])


class Ragged:
    """A calendar with uneven gaps, which records the instants that it is asked about."""

    def __init__(self, clock):
        rng, at = random.Random(1), clock.now()
        self.slots = [
            at := at + timedelta(seconds=rng.choice([60, 61, 300, 4000])) for _ in range(20_100)
        ]
        self.asked = []

    def __call__(self, ask):
        self.asked.append(ask.after)
        return self.slots[bisect_right(self.slots, ask.after)]


@pytest.fixture
def calendar(clock):
    return Ragged(clock)


@pytest.fixture
def worker(make_app, calendar):
    def worker():
        app = make_app()
        app.provider("ragged", deterministic=True)(calendar)
        return app

    return worker


@pytest.fixture
def owing(worker, calendar, clock):
    """A worker that has just looked at a schedule n slots behind, whose runs nobody takes."""

    def owing(n, misfire):
        app = worker()
        app.schedules.put(Schedule("s", Target("t"), Provider("ragged"), misfire=misfire))
        clock.set(calendar.slots[n - 1] + timedelta(seconds=1))
        calendar.asked.clear()
        app.settle()
        return app

    return owing


@pytest.mark.parametrize("misfire", [FireOnce(), EverySlot(), CatchUp(50, YEARS)])
def test_keeping_up_costs_one_question_a_run(owing, calendar, clock, misfire):
    app = owing(1, misfire)
    app.task("t")(lambda: None)
    for slot in calendar.slots[1:30]:
        clock.set(slot + timedelta(milliseconds=7))
        app.settle()
    assert len(calendar.asked) == app.runs.count() == 30


@backlogs
def test_a_reported_count_stops_at_250(owing, calendar, n):
    (entry,) = log_of(owing(n, FireOnce()), "s")
    assert (1 + entry.coalesced, entry.exact) == (min(n, 250), n < 250)
    assert len(calendar.asked) <= min(n, 250)


@backlogs
@pytest.mark.parametrize("over", [0, 1])
def test_the_cap_is_checked_in_full(owing, calendar, n, over):
    app = owing(n, CatchUp(n - over, YEARS))
    assert app.schedules.get("s").status == ("halted" if over else "active")
    assert n - 1 <= len(calendar.asked) <= n + 1


def test_the_cap_check_stops_at_the_cap(owing, calendar):
    assert owing(20_000, CatchUp(400, YEARS)).schedules.get("s").status == "halted"
    assert len(calendar.asked) <= 401


@backlogs
@pytest.mark.parametrize("keep", [1, 4, 9, 40, 270])
def test_skip_oldest_bisects(owing, calendar, n, keep):
    keep = min(keep, n - 1)
    app = owing(n, CatchUp(keep, YEARS, overflow="skip_oldest", max_pending=keep))
    assert [run.slot for run in app.runs.list(limit=keep + 1)] == calendar.slots[n - keep : n]
    assert len(set(calendar.asked)) == len(calendar.asked) <= min(n, 300 + 12 * keep + 40)


@backlogs
@pytest.mark.parametrize("capped", [False, True])
def test_a_replay_asks_once_across_workers_and_restarts(owing, worker, calendar, n, capped):
    room = max(1, n // 40)
    policy = CatchUp(n, YEARS, max_pending=room) if capped else EverySlot(room)
    workers = [owing(n, policy), worker()]
    for turn in range(n // room - 1):
        if turn == 3:
            workers[0].close()
            workers[0] = worker()
        workers[0].runs.cancel_many(task="t")
        workers[turn % 2].settle()
    assert [entry.due_at for entry in log_of(workers[0], "s")] == calendar.slots[: n // room * room]
    assert len(calendar.asked) <= n + 1


@backlogs
def test_no_room_means_no_question(owing, calendar, clock, n):
    app = owing(n, CatchUp(n + 50, YEARS))
    calendar.asked.clear()
    clock.play(app, timedelta(hours=1.2))
    assert (calendar.asked, story(app, "s")) == ([], [("produced", 1)])


def test_a_long_replay_measures_afresh_each_hour(owing, calendar, clock):
    app = owing(10, CatchUp(99, YEARS))
    del calendar.slots[1]
    clock.advance(timedelta(hours=1))
    app.runs.cancel_many(task="t")
    app.settle()
    assert [run.slot for run in app.runs.list()] == calendar.slots[:2]
