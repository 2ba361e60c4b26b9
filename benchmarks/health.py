"""`health` and `activity` on 100,000 schedules and a million runs, and on a tenth of that.

python -m benchmarks.health [POSTGRES_URL]
"""

import sys
import tempfile
import timeit
from functools import partial

from kalends import Scheduler
from kalends.operations.health import activity, health
from tests.support.postgres import scratch_database

NUMBERS = """WITH RECURSIVE numbers (n) AS (
    SELECT CAST(:first AS bigint) UNION ALL SELECT n + 1 FROM numbers WHERE n < :last)"""
# Half of the rows are one tenant's; the rest are spread over a thousand.
TENANT = "CASE WHEN n % 2 = 0 THEN 'large' ELSE 'small' || (n % 2000) END"
# All within the last day. A fifth are due and waiting, and one in a hundred has failed.
RUNS = f"""{NUMBERS} INSERT INTO kalends_runs
    (task, tenant, arguments, state, created_at, due_at, ready_at, started_at, finished_at)
SELECT 'task' || (n % 23), {TENANT}, :empty, state, at, at,
    CASE WHEN state = 'scheduled' THEN at END,
    CASE WHEN state <> 'scheduled' THEN at + 1000 END,
    CASE WHEN state <> 'scheduled' THEN at + 2000 END
FROM (SELECT n, {{now}} - 86400000000 + (n - :first) * 86400000000 / (:last - :first) AS at,
    CASE WHEN n % 5 = 0 THEN 'scheduled' WHEN n % 101 = 0 THEN 'failed'
        ELSE 'succeeded' END AS state
    FROM numbers) AS made"""
SCHEDULES = f"""{NUMBERS} INSERT INTO kalends_schedules (version, created_at, cursor, wake_at,
    runs_created, failures, status, tenant, key, name, task, timing, arguments)
SELECT 0, 0, 0, CASE WHEN n % 7 <> 0 THEN {{now}} + (n % 1000 - 300) * 60000000 END, 0, 0,
    CASE WHEN n % 7 = 0 THEN 'halted' ELSE 'active' END, {TENANT}, 'key' || n, '', 'task0',
    :empty, :empty FROM numbers"""


def measure(url):
    app = Scheduler(url)
    stored = 0
    for runs in (100_000, 1_000_000):
        with app.core.db.session() as session:
            session.run(RUNS, first=stored + 1, last=runs, empty="{}")
            session.run(SCHEDULES, first=stored // 10 + 1, last=runs // 10, empty="{}")
            if url.startswith("postgres"):
                session.run("VACUUM ANALYZE")
        stored = runs
        for call in (health, activity):
            times = []
            for tenant in (None, "large", "small1"):
                timed = partial(call, app.core, tenant=tenant)
                best = min(timeit.repeat(timed, number=1, repeat=7))
                times.append(f"{tenant or 'all'} {best * 1000:.1f} ms")
            print(f"{url.partition(':')[0]}, {runs:,} runs, {call.__name__}: {', '.join(times)}")
    app.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(f"sqlite:///{folder}/kalends.db")
    for server in sys.argv[1:]:
        with scratch_database(server) as url:
            measure(url)
