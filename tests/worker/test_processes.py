"""Real worker processes, killed, frozen and signalled."""

import signal
import time
from datetime import UTC, datetime

import pytest

from kalends import Every, EverySlot, NewRun, Schedule
from tests.support.helpers import eventually, slots_dealt_with, sql
from tests.worker import subject


def state_of(app, run):
    return app.runs.get(run).state


def test_four_workers_and_a_kill_run_every_slot_of_a_thousand_schedules(live_app, start, notes):
    workers = [start(lease=2) for _ in range(4)]
    eventually(lambda: len(live_app.workers()) == 4, 90)
    slots = range(first := int(time.time()) - 1, first + 5)
    since, until = (datetime.fromtimestamp(slot, UTC) for slot in (slots[0], slots[-1]))
    when = {"misfire": EverySlot(), "backfill_from": since, "until": until}
    live_app.schedules.put_many(
        Schedule(f"s{n}", subject.tick, Every(seconds=1), **when) for n in range(1_000)
    )
    held = live_app.runs.add(subject.hold.bind())
    victim = int(eventually(lambda: notes["held"])[0].split()[0])
    eventually(lambda: notes["tick"])
    next(worker for worker in workers if worker.pid == victim).kill()
    notes.write("release")

    eventually(lambda: live_app.schedules.count(status="retired") == 1_000, 120)
    eventually(lambda: live_app.runs.count(state="succeeded") == live_app.runs.count(), 60)
    handled = {tuple(note.split()) for note in notes["tick"]}
    assert sorted((key, int(slot)) for key, slot, _ in handled) == sorted(
        (f"s{n}", slot) for n in range(1_000) for slot in slots
    )
    assert slots_dealt_with(live_app.schedules.history(limit=10**6)) == 1_000 * len(slots)
    assert live_app.runs.count(task="tick") == 1_000 * len(slots)
    assert live_app.runs.get(held).attempts == 1


@pytest.mark.parametrize("fails", [False, True])
def test_a_worker_frozen_past_its_lease_changes_nothing(live_app, url, start, notes, fails):
    run = live_app.runs.add(subject.freeze_once.bind(fails=fails))
    frozen = start(lease=1)
    eventually(lambda: notes["frozen"])
    start(lease=30)
    eventually(lambda: notes["held"])
    before = sql(url, "SELECT state, token, attempts, errors FROM kalends_runs")
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    assert frozen.wait(60) == 0
    assert sql(url, "SELECT state, token, attempts, errors FROM kalends_runs") == before

    notes.write("release")
    eventually(lambda: state_of(live_app, run) == "succeeded")
    assert (live_app.runs.get(run).attempts, list(live_app.runs.get(run).errors)) == (1, [])


def test_a_run_that_keeps_crashing_its_worker_fails_and_its_neighbours_do_not(live_app, start):
    neighbours = live_app.runs.add_many(NewRun(subject.neighbour.bind()) for _ in range(5))
    culprit = live_app.runs.add(subject.crash.bind())
    workers = [start(lease=0.6)]

    def have_all_ended():
        if workers[-1].poll() is not None:
            workers.append(start(lease=0.6))
        return all(run.finished_at for run in live_app.runs.list())

    eventually(have_all_ended, 120)
    failed = live_app.runs.get(culprit)
    assert (failed.state, [error.type for error in failed.errors]) == ("failed", ["WorkerLost"])
    assert {state_of(live_app, run) for run in neighbours} == {"succeeded"}


def test_sigterm_lets_a_handler_end_and_claims_no_more(live_app, start, notes):
    first, second = live_app.runs.add_many(NewRun(subject.hold.bind()) for _ in range(2))
    worker = start("--concurrency", "1")
    eventually(lambda: notes["held"])
    worker.terminate()
    time.sleep(1.5)
    notes.write("release")
    assert worker.wait(60) == 0
    assert (state_of(live_app, first), state_of(live_app, second)) == ("succeeded", "scheduled")
    assert live_app.workers() == []


def test_a_second_signal_hands_runs_back_without_spending_an_attempt(live_app, start, notes):
    run = live_app.runs.add(subject.hold.bind())
    worker = start("--grace", "1h")
    eventually(lambda: notes["held"])
    worker.terminate()
    worker.send_signal(signal.SIGINT)
    assert worker.wait(60) == 0
    handed_back = live_app.runs.get(run)
    assert (handed_back.state, handed_back.attempts, handed_back.started_at) == (
        "scheduled",
        0,
        None,
    )
