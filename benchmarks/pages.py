"""Every page and list call at 100,000 schedules and a million runs, beside a tenth of that.

    python -m benchmarks.pages [POSTGRES_URL]

Each time is the median of several requests, in process. The two sizes take turns, so that a busy
machine slows both alike. It prints the slowest calls, those that grow most, and those that
are off target: over 200 ms, or over twice their time on the tenth.
"""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing

from fastapi.testclient import TestClient

from kalends import Daily, Every, Schedule, Scheduler
from kalends.instants import DAY, HOUR, SECOND, to_micros
from kalends.notify import Hub
from kalends.testing import Clock
from kalends.web import create_app
from tests.support.helpers import connect
from tests.support.postgres import Server, scratch_database

SCHEDULES = 100_000
RUNS_EACH = 10
REPEATS = 9
CLOCK = Clock("2027-03-31T12:00:30+00:00")
NOW = to_micros(CLOCK.now())
MONTH = 30 * DAY

# A `limit` is there where the tenth has too few matches to fill a page: the answers must be alike.
LISTS = [
    *("schedules", "schedules?status=paused", "schedules?status=halted", "schedules?after=s9"),
    *("schedules?search=s12", "schedules?search=nothing", "schedules?tenant=t7"),
    *("schedules?search=account", "schedules?search=777&limit=15", "schedules?search=zz"),
    *("runs", "runs?state=succeeded", "runs?state=failed", "runs?state=scheduled"),
    *("runs?state=expired", "runs?task=job", "runs?task=nothing", "runs?tenant=t7"),
    *("runs?schedule=secondly", "runs?schedule=secondly&state=failed&limit=15", "runs/5000"),
    *("runs?state=scheduled&after={half}", "runs?state=failed&task=job"),
    *("runs?tenant=t7&state=scheduled", "runs?schedule=secondly&state=scheduled"),
    *("deliveries", "deliveries?state=failed", "workers"),
]
LOG = ["", "?outcome=skipped", "?outcome=halted", "?tenant=t7", "?schedule=secondly"]
LOG += ["?schedule=secondly&outcome=skipped"]
PATHS = [
    *("/", "/?period=week", "/?tenant=t7", "/schedules/new", "/schedule/edit?key=s1001"),
    *(f"/schedule?key={key}" for key in ("s1001", "hourly", "secondly", "secondly&zoom=year")),
    "/schedule?key=secondly&at=2027-03-31T12:00Z",
    *(f"/{prefix}{path}" for prefix in ("", "api/") for path in LISTS),
    *(f"/{prefix}{query}" for prefix in ("log", "api/history") for query in LOG),
    *("/api/schedules?task=nothing", "/api/changes?schedule=hourly", "/api/inbox"),
    *("/api/health", "/api/activity"),
]


def numbers(count):
    return f"""WITH RECURSIVE numbers(n) AS (
        SELECT CAST(1 AS bigint) UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"""


def runs(count, schedule_id, last, step):
    """Runs at a steady pace. One in 500 failed, and one in 100 is still to come."""
    return f"""{numbers(count)}
    INSERT INTO kalends_runs (created_at, due_at, ready_at, started_at, finished_at, schedule_id,
        slot, attempts, state, task, tenant, schedule_key, arguments)
    SELECT at, CASE WHEN n % 100 = 7 THEN at + {MONTH} ELSE at END,
        CASE WHEN n % 100 = 7 THEN at + {MONTH} END, CASE WHEN n % 100 <> 7 THEN at + 900 END,
        CASE WHEN n % 100 <> 7 THEN at + 5000 END, s.id, at, 1,
        CASE WHEN n % 100 = 7 THEN 'scheduled' WHEN n % 500 = 3 THEN 'failed' ELSE 'succeeded' END,
        'job', s.tenant, s.key, '{{}}'
    FROM (SELECT n, {last} - ({count} - n) * {step} AS at FROM numbers) AS slots
    CROSS JOIN kalends_schedules AS s WHERE s.id = {schedule_id} ORDER BY n"""


def bulk_load(size):
    """Copies of the first schedule, a fifth of them in tenants; then their runs and log."""
    total = size * RUNS_EACH
    copied = "version, created_at, cursor, next_at, wake_at, runs_created, failures, task, timing"
    yield f"""{numbers(size)}
    INSERT INTO kalends_schedules ({copied}, arguments, status, tenant, key, name)
    SELECT {copied}, arguments, CASE WHEN n % 50 = 9 THEN 'paused' ELSE 'active' END,
        CASE WHEN n % 5 = 0 THEN 't' || (n / 5 % 20) ELSE '' END, 's' || n, 'Account ' || n
    FROM numbers CROSS JOIN kalends_schedules WHERE id = 1 ORDER BY n"""
    yield runs(total * 9 // 10, f"4 + n % {size}", NOW - SECOND, MONTH // total)
    yield runs(MONTH // HOUR, 2, NOW - NOW % HOUR, HOUR)
    yield runs(total // 10, 3, NOW - SECOND, SECOND)
    yield """INSERT INTO kalends_log (schedule_id, due_at, through, at, run_id, coalesced, exact,
        manual, once, outcome, reason, tenant, schedule_key)
    SELECT schedule_id, slot, slot, slot, CASE WHEN ran THEN id END, 0, 1, 0,
        CASE WHEN ran THEN 1 END, CASE WHEN ran THEN 'produced' ELSE 'skipped' END,
        CASE WHEN NOT ran THEN 'overlap' END, tenant, schedule_key
    FROM (SELECT *, id % 97 <> 0 AS ran FROM kalends_runs) AS runs"""
    yield f"""{numbers(size)} INSERT INTO kalends_notifications (accepted_at, tenant, key, content)
    SELECT {NOW}, '', 'note:' || n, '{{"version":1,"title":"Hello"}}' FROM numbers"""
    yield """INSERT INTO kalends_deliveries (notification_id, attempts, state, tenant, recipient,
        channel)
    SELECT id, 1, CASE WHEN id % 99 = 0 THEN 'failed' ELSE 'delivered' END, '',
        'user' || (id % 50), 'inbox' FROM kalends_notifications"""


def dashboard(stack, url, size):
    with closing(Scheduler(url, clock=Clock("2027-03-01T00:00:00+00:00"))) as past:
        job = past.task("job")(lambda: None)
        calendars = {
            "daily": Daily("02:00"),
            "hourly": Every(hours=1),
            "secondly": Every(seconds=1),
        }
        for key, when in calendars.items():
            past.schedules.put(Schedule(key, job, when))
    with connect(url) as connection:
        soon = NOW + SECOND
        connection.execute(
            f"UPDATE kalends_schedules SET cursor = {NOW}, next_at = {soon}, wake_at = {soon}"
        )
        if url.startswith("sqlite"):
            connection.execute("PRAGMA cache_size = -500000")
        for statement in bulk_load(size):
            connection.execute(statement)
        connection.commit()
        if not url.startswith("sqlite"):
            connection.autocommit = True
            connection.execute("VACUUM ANALYZE")  # As autovacuum would have by now.

    app = stack.enter_context(closing(Scheduler(url, clock=CLOCK)))
    app.task("job")(lambda: None)
    Hub(app)
    app.access.allow("schedules", "read", "create", "update", targets=["job"])
    for resource in ("runs", "log", "holidays", "inbox"):
        app.access.allow(resource, "read")
    return stack.enter_context(TestClient(create_app(app, user=lambda request: "user1")))


def milliseconds(client, size, path):
    began = time.perf_counter()
    client.get(path.format(half=size * RUNS_EACH // 2)).raise_for_status()
    return (time.perf_counter() - began) * 1000


def compare(store, new_url):
    with ExitStack() as stack:
        sizes = (SCHEDULES // 10, SCHEDULES)
        clients = [(dashboard(stack, new_url(stack), size), size) for size in sizes]
        times = {}
        for path in PATHS:
            turns = [[milliseconds(*each, path) for each in clients] for _ in range(REPEATS)]
            times[path] = [statistics.median(each) for each in zip(*turns, strict=True)]
    ranked = sorted(times, key=lambda path: -times[path][1])
    missed = [path for path in ranked if times[path][1] > min(200, 2 * times[path][0])]
    typical = times[ranked[len(ranked) // 2]][1]
    print(f"{store}: {len(PATHS)} calls, median {typical:.1f} ms, {len(missed)} off target")
    steepest = sorted(times, key=lambda path: times[path][0] / times[path][1])
    for path in (path for path in ranked if path in ranked[:3] + steepest[:8] + missed):
        small, large = times[path]
        verdict = "  off target" if path in missed else ""
        print(f"  {path:<44}{large:7.1f} ms; on a tenth {small:6.1f} ms{verdict}", flush=True)


def main():
    def sqlite_url(stack):
        return f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/pages.db"

    compare("SQLite", sqlite_url)
    with ExitStack() as outer:
        server = sys.argv[1] if sys.argv[1:] else outer.enter_context(Server("fsync=off")).url
        compare("PostgreSQL", lambda stack: stack.enter_context(scratch_database(server)))


if __name__ == "__main__":
    main()
