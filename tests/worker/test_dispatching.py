"""Which runs a worker takes, how many at once, and what one handler can do to the next."""

import asyncio
import sys
import threading
import time
from contextvars import ContextVar
from datetime import timedelta

import pytest

from kalends import InvalidInput, NewRun, Target, threads
from kalends.store import claims
from tests.support.helpers import eventually


def add(app, task, count):
    return app.runs.add_many(NewRun(task.bind()) for _ in range(count))


def succeed(app, count):
    eventually(lambda: app.runs.count(state="succeeded") == count)


class Gate:
    """Handlers that wait until it opens, counted as they come and go."""

    def __init__(self, app, queue="default"):
        self.inside, self.most, self.opened = [], 0, threading.Event()
        self.blocking = app.task(f"{queue}.blocking", queue=queue)(self._block)
        self.awaiting = app.task(f"{queue}.awaiting", queue=queue)(self._await)

    def _block(self):
        self._enter()
        self.opened.wait(60)
        self.inside.pop()

    async def _await(self):
        self._enter()
        while not self.opened.is_set():
            await asyncio.sleep(0.01)
        self.inside.pop()

    def _enter(self):
        self.inside.append(1)
        self.most = max(self.most, len(self.inside))


def test_concurrency_counts_def_and_async_handlers_together_and_nothing_is_hoarded(live_app):
    gate = Gate(live_app)
    for _ in range(20):
        add(live_app, gate.blocking, 1), add(live_app, gate.awaiting, 1)
    with live_app.running(concurrency=3):
        eventually(lambda: len(gate.inside) == 3)
        assert live_app.runs.count(state="running") == 3
        gate.opened.set()
        succeed(live_app, 40)
    assert gate.most == 3


def test_runs_claimed_ahead_are_handed_back_when_handlers_turn_slow(live_app):
    calls, release = [], threading.Event()

    @live_app.task
    def quick_then_slow():
        calls.append(1)
        if len(calls) > 500:
            release.wait(60)

    add(live_app, quick_then_slow, 2_000)
    with live_app.running(concurrency=1):
        succeed(live_app, 500)
        eventually(lambda: live_app.runs.count(state="running") == 1)
        release.set()
        succeed(live_app, 2_000)
    assert len(calls) == 2_000
    assert {run.attempts for run in live_app.runs.list(limit=2_000)} == {1}


def test_a_slow_claim_is_not_taken_for_a_long_wait(live_app, monkeypatch):
    claim, claimed = claims.claim, []

    def slow_claim(*arguments):
        time.sleep(0.3)
        claimed.extend(runs := claim(*arguments))
        return runs

    monkeypatch.setattr(claims, "claim", slow_claim)
    add(live_app, live_app.task("quick")(lambda: time.sleep(0.001)), 200)
    with live_app.running(concurrency=10):
        succeed(live_app, 200)
    assert len(claimed) < 250


def test_a_full_queue_holds_up_no_other(live_app):
    slow, quick = Gate(live_app, "slow"), live_app.task("quick")(lambda: None)
    add(live_app, slow.blocking, 50)
    add(live_app, quick, 50)
    with live_app.running(concurrency=2):
        succeed(live_app, 50)
        slow.opened.set()


@pytest.mark.parametrize(("concurrency", "seats"), [(None, 30), (2, 2)])
def test_a_features_queue_has_its_own_seats_unless_told(live_app, concurrency, seats):
    gate, live_app.core.seats["wide"] = Gate(live_app, "wide"), 30
    add(live_app, gate.awaiting, 40)
    with live_app.running(concurrency=concurrency):
        eventually(lambda: len(gate.inside) == seats)
        gate.opened.set()
        succeed(live_app, 40)
    assert gate.most == seats


def test_a_worker_leaves_other_queues_and_unknown_tasks_alone(live_app, make_app):
    mail = live_app.task("mail", queue="mail")(lambda: None)
    pdf = live_app.task("pdf", queue="pdf")(lambda: None)
    for task in (pdf, make_app().task("unknown")(lambda: None), mail):
        add(live_app, task, 1)
    with live_app.running(queues=["mail"]):
        succeed(live_app, 1)
        assert live_app.workers()[0].queues == ("mail",)
    assert [run.state for run in live_app.runs.list()] == ["scheduled", "scheduled", "succeeded"]


def test_a_task_registered_after_the_start_is_served(live_app):
    with live_app.running():
        add(live_app, live_app.task("late")(lambda: None), 1)
        succeed(live_app, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"queues": ["defualt"]}, "did you mean 'default'"),
        ({"queues": []}, "at least one queue"),
        ({"concurrency": 0}, "concurrency"),
        ({"batch": "10"}, "batch"),
        ({"grace": -1}, "grace"),
    ],
)
def test_bad_options_are_refused(app, job, options, message):
    with pytest.raises(InvalidInput, match=message), app.running(**options):
        pass


def test_a_tasks_arguments_are_made_ready_before_its_first_run_is_due(live_app):
    is_ready = threading.Event()

    class Amount(int):
        @classmethod
        def __get_pydantic_core_schema__(cls, source, schema_of):
            is_ready.set()
            return schema_of(int)

    @live_app.task
    def charge(amount: Amount): ...

    live_app.runs.add(Target("charge", '{"amount":1}'), at=timedelta(days=1))
    assert not is_ready.is_set()
    with live_app.running():
        eventually(is_ready.is_set)


def test_no_context_variable_leaks_from_one_run_to_the_next(live_app):
    user, found = ContextVar("user", default=None), []

    @live_app.task
    def blocking():
        found.append(user.get())
        user.set("someone")

    @live_app.task
    async def awaiting():
        blocking()

    for task in (blocking, awaiting, blocking):
        add(live_app, task, 30)
    with live_app.running(concurrency=1):
        succeed(live_app, 90)
    assert found == [None] * 90


def test_sys_exit_in_a_handler_or_in_its_own_task_stops_nothing_else(live_app):
    async def leave():
        sys.exit(3)

    async def leave_in_a_task():
        await asyncio.create_task(leave())

    async def stay():
        await asyncio.sleep(0.01)

    for number, handler in enumerate([lambda: sys.exit(3), leave, leave_in_a_task]):
        add(live_app, live_app.task(f"exit {number}", attempts=1)(handler), 1)
    with live_app.running():
        eventually(lambda: live_app.runs.count(state="failed") == 3)
        add(live_app, live_app.task(stay), 1)
        succeed(live_app, 1)


def test_a_run_waits_while_no_thread_can_be_started(live_app, monkeypatch):
    refusals = []

    def refuse(job):
        refusals.append(time.monotonic())
        raise RuntimeError("can't start new thread")

    with live_app.running():
        with monkeypatch.context() as patch:
            patch.setattr(threads._threads, "start", refuse)
            [run] = add(live_app, live_app.task("job")(lambda: None), 1)
            eventually(lambda: len(refusals) >= 2)
        succeed(live_app, 1)
    assert live_app.runs.get(run).attempts == 1
