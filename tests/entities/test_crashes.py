"""A real worker is killed at each point; another then finishes what it left."""

import signal
from datetime import timedelta

import pytest

from kalends import At, Schedule
from tests.entities.books import create_tables
from tests.entities.dying import define
from tests.support.helpers import eventually, sql, story

# The call after which it dies, and the rows that must be there at that moment.
POINTS = {
    "schedule taken": ("kalends.entities.entity.Entity.is_gone", []),
    "row inserted": ("kalends.entities.entity.Entity.make", []),
    "log written": ("kalends.store.log.append", []),
    "slot committed": ("kalends.worker.producer.Producer._announce", None),
    "body under way": ("tests.entities.dying.mid_body", [("new", 0)]),
    "row moved": ("kalends.entities.steps.HeldRow.move", [("new", 0)]),
    "success written": ("kalends.store.claims.succeed", [("new", 0)]),
    "body committed": ("kalends.worker.transactions.HandlerTransaction.commit", [("done", 1)]),
}
CASES = [("model", point) for point in POINTS] + [
    (kind, point) for kind in ("django", "plain") for point in ("log written", "success written")
]


@pytest.mark.parametrize(("kind", "point"), CASES, indirect=["kind"])
def test_one_row_and_one_charge_wherever_the_worker_dies(live_app, spawn, url, kind, point):
    create_tables(url)
    bills = define(live_app, kind, url)
    slot = live_app.now() - timedelta(seconds=1)
    live_app.schedules.put(Schedule("n", bills.template(kind="a"), At(slot), backfill_from=slot))
    call, rows_at_death = POINTS[point]

    worker = spawn("tests.entities.dying:app", DIE_AFTER=call, KIND=kind)
    assert worker.wait(90) == -signal.SIGKILL
    rows = sql(url, "SELECT state, charges FROM bills")
    assert len(rows) == 1 if rows_at_death is None else rows == rows_at_death

    eventually(lambda: live_app.settle(raises=True) or live_app.runs.count(state="succeeded") == 2)
    assert sql(url, "SELECT state, charges FROM bills") == [("done", 1)]
    assert [run.task for run in live_app.runs.list()] == ["bill.new", "receipt"]
    assert story(live_app, "n") == [("produced", 1), ("retired", 1)]
