"""Whether size slows a worker, and whether retention holds the database's size.

    python -m benchmarks.scale [POSTGRES_URL]

It takes a quarter of an hour or so, and about 5 GB of disk.
"""

import logging
import multiprocessing
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from statistics import median

from kalends import Every, NewRun, Retention, Schedule, Scheduler, Yearly
from kalends.instants import SECOND
from kalends.store import claims
from kalends.store.schedules import Stored
from tests.support.helpers import connect, eventually, sql
from tests.support.postgres import Server, scratch_database

SIZES = (100_000, 1_000_000)
ENDED_PER_SCHEDULE = 10
DRAINED = 20_000
STEADY_SCHEDULES, STEADY_SECONDS, SAMPLES = 500, 150, 6

_SERIES = "WITH RECURSIVE series (n) AS (SELECT {} UNION ALL SELECT n + 1 FROM series WHERE n < {})"


def app_on(url, **options):
    app = Scheduler(url, **options)
    return app, app.task("noop")(lambda: None)


def grow(url, have, want):
    """Copies of the first schedule, each with its ended runs."""
    copied = ", ".join(Stored._fields[1:-1])
    sql(
        url,
        f"""{_SERIES.format(have + 1, want)} INSERT INTO kalends_schedules ({copied}, key)
        SELECT {copied}, 's' || (10000000 + n) FROM kalends_schedules, series WHERE id = 1""",
    )
    ended = f"({int(time.time() - 86_400) * SECOND} + n)"
    sql(
        url,
        f"""{_SERIES.format(have * ENDED_PER_SCHEDULE + 1, want * ENDED_PER_SCHEDULE)}
        INSERT INTO kalends_runs (created_at, due_at, slot, started_at, finished_at, schedule_id,
            schedule_key, attempts, state, task, tenant, arguments)
        SELECT {", ".join([ended] * 5)}, n / {ENDED_PER_SCHEDULE},
            's' || (10000000 + n / {ENDED_PER_SCHEDULE}), 1, 'succeeded', 'noop', '', '{{}}'
        FROM series""",
    )
    with connect(url) as connection:
        if url.startswith("sqlite"):
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            connection.autocommit = True
            connection.execute("VACUUM ANALYZE")


def claim_milliseconds(app, task):
    """The median time to claim 100 runs, without the commit."""
    app.runs.add_many(NewRun(task.bind()) for _ in range(DRAINED))
    terms, times = claims.Terms(1, 1, app.core.lease), []
    for _ in range(DRAINED // 100):
        with app.core.db.transaction() as session:
            started = time.perf_counter()
            runs = claims.claim(session, terms, {task.name: 100}, 100)
            times.append(time.perf_counter() - started)
            assert len(claims.succeed(session, terms.token, [run.id for run in runs])) == 100
    return median(times) * 1e3


def drain(url):
    """In a fresh process: the seconds to the first run, and the peak memory after all of them."""
    app, calls = Scheduler(url), []
    app.task("noop")(lambda: calls.append(time.perf_counter()))
    started = time.perf_counter()
    with app.running():
        eventually(lambda: len(calls) == DRAINED, 600)
        time.sleep(3)  # Long enough for a round of pruning.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return calls[0] - started, int(peak) / 1024


def megabytes(url):
    if url.startswith("sqlite"):
        path = Path(url.removeprefix("sqlite:///"))
        return sum(each.stat().st_size for each in path.parent.glob(f"{path.name}*")) / 1e6
    return sql(url, "SELECT pg_database_size(current_database())")[0][0] / 1e6


def size(store, url):
    app, task = app_on(url)
    app.schedules.put(Schedule("first", task, Yearly("feb", 29, "00:00", short="skip")))
    for have, want in zip((0, *SIZES), SIZES, strict=False):
        grow(url, have, want)
        claim = claim_milliseconds(app, task)
        app.runs.add_many(NewRun(task.bind()) for _ in range(DRAINED))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            first, memory = pool.apply(drain, [url])
        print(
            f"{store}, {want:,} schedules, {want * ENDED_PER_SCHEDULE:,} ended runs, "
            f"{megabytes(url):,.0f} MB: claim of 100 {claim:.2f} ms, "
            f"first run after {first:.2f} s, worker's peak memory {memory:.1f} MiB",
            flush=True,
        )
    app.close()


def retention(store, url):
    kept = timedelta(seconds=10)
    app, task = app_on(url, lease=2, retention=Retention(runs=kept, log=kept))
    app.schedules.put_many(
        Schedule(f"s{n}", task, Every(seconds=1), overlap="allow") for n in range(STEADY_SCHEDULES)
    )
    with app.running():
        for _ in range(SAMPLES):
            time.sleep(STEADY_SECONDS / SAMPLES)
            [(made, left)] = sql(url, "SELECT max(id), count(*) FROM kalends_runs")
            line = f"{made:,} runs made, {left:,} kept, {megabytes(url):.1f} MB"
            print(f"{store}, 10 s of retention: {line}", flush=True)
    app.close()


def main(server_url=None):
    logging.basicConfig(level=logging.ERROR)
    with ExitStack() as stack:
        # Retention is seconds here instead of weeks, so vacuum has to come round sooner too.
        server_url = server_url or stack.enter_context(Server("autovacuum_naptime=5s")).url
        for measure in (size, retention):
            with tempfile.TemporaryDirectory() as folder:
                measure("SQLite", f"sqlite:///{folder}/kalends.db")
            with scratch_database(server_url) as url:
                measure("PostgreSQL", url)


if __name__ == "__main__":
    main(*sys.argv[1:])
