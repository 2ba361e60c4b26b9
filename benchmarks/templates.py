"""10,000 schedules due at once, by target: `python -m benchmarks.templates [POSTGRES_URL]`.

"Produced" is the time to deal with every slot: a row each for a template, a run each for a task.
"Done" is the time that a worker takes to finish it all, which for a task includes an empty handler.
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import timedelta

from kalends import Daily, Schedule, Scheduler
from kalends.testing import Clock
from kalends.worker.presence import Presence
from kalends.worker.producer import Producer
from tests.entities.books import KINDS, create_tables, forget_django_connection, register
from tests.support.helpers import START
from tests.support.postgres import scratch_database

SCHEDULES = 10_000
ROUNDS = 3


@contextmanager
def scratch_file():
    with tempfile.TemporaryDirectory() as folder:
        yield f"sqlite:///{folder}/kalends.db"


def targets(app, kind, url):
    if kind == "task":

        @app.task
        def bill(kind: str, charges: int):
            pass

        return [bill.bind(kind="rent", charges=n) for n in range(SCHEDULES)]
    create_tables(url)
    bills = register(app, kind, url)
    return [bills.template(kind="rent", charges=n) for n in range(SCHEDULES)]


def produce(app):
    producer = Producer(Presence(app.core, app.core.db), None)
    while producer.produce():
        pass


def finish(app):
    is_busy = """SELECT 1 FROM kalends_runs WHERE ready_at IS NOT NULL
        UNION ALL SELECT 1 FROM kalends_schedules WHERE next_at <= {now} LIMIT 1"""
    with app.running(), app.core.db.session() as session:
        while session.value(is_busy):
            time.sleep(0.02)


def best_seconds(url, kind):
    clock = Clock(START)
    app = Scheduler(url, clock=clock)
    app.schedules.put_many(
        Schedule(f"s{n}", target, Daily("02:00"), overlap="allow")
        for n, target in enumerate(targets(app, kind, url))
    )
    times = {produce: [], finish: []}
    for work in [produce, finish] * ROUNDS:
        app.runs.cancel_many(task="bill")
        clock.advance(timedelta(days=1))
        started = time.perf_counter()
        work(app)
        times[work].append(time.perf_counter() - started)
    assert app.schedules.get("s0").runs_created == 2 * ROUNDS
    app.close()
    if kind == "django":
        forget_django_connection()
    return min(times[produce]), min(times[finish])


def compare(store, scratch):
    seconds = {}
    for kind in ("task", *KINDS):
        with scratch() as url:
            produced, done = seconds[kind] = best_seconds(url, kind)
        task_produced, task_done = seconds["task"]
        print(
            f"{store:<11}{kind:<7} produced {produced:5.2f} s ({produced / task_produced:.2f}x)"
            f"   done {done:5.2f} s ({done / task_done:.2f}x)"
        )


if __name__ == "__main__":
    compare("SQLite", scratch_file)
    if len(sys.argv) > 1:
        compare("PostgreSQL", lambda: scratch_database(sys.argv[1]))
