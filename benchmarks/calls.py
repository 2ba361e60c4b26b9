"""The calls that applications make: `python -m benchmarks.calls [CASE...] [URL]`."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
from datetime import timedelta
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.timing import run_cases, scratch_app, scratch_url, seconds
from kalends import Daily, Every, NewRun, Retention, Schedule
from kalends.testing import Clock
from tests.support.helpers import connect
from tests.support.postgres import free_port

DAY = timedelta(days=1)
JOBS = """
from kalends import Scheduler

app = Scheduler()
app.runs.count()


@app.task
def job(account: int, kind: str = "daily"): ...
"""


def task_of(app):
    @app.task
    def job(account: int, kind: str = "daily"): ...

    job.bind(account=0)
    return job


def rate(n, action):
    return f"{n / seconds(action):,.0f} a second"


def adding(server):
    with scratch_app(server) as app:
        job, n = task_of(app), 3_000
        yield "add", rate(n, lambda: [app.runs.add(job.bind(account=i)) for i in range(n)])
        keyed = lambda: [app.runs.add(job.bind(account=i), key=f"k{i}") for i in range(n)]  # noqa: E731
        yield "add, with a key", rate(n, keyed)

        async def caller():
            for i in range(n // 50):
                await app.aio.runs.add(job.bind(account=i))

        async def callers():
            await asyncio.gather(*(caller() for _ in range(50)))

        yield "add, from 50 async callers", rate(n, lambda: asyncio.run(callers()))
        address = app.core.db.address
        with connect(address.location if server else str(address)) as tx:

            def in_transactions():
                for i in range(n):
                    app.runs.add(job.bind(account=i), tx=tx)
                    tx.commit()

            yield "add, with tx= and a commit each", rate(n, in_transactions)
        many = (NewRun(job.bind(account=i), key=f"m{i}") for i in range(100_000))
        yield (
            "add_many of 100,000, with arguments and keys",
            rate(100_000, lambda: app.runs.add_many(many)),
        )


def over_http(server):
    """Against `kalends web` in a process of its own, on one connection."""
    with scratch_url(server) as url, tempfile.TemporaryDirectory() as folder:
        Path(folder, "jobs.py").write_text(JOBS)
        token, port = secrets.token_urlsafe(), free_port()
        env = os.environ | {"KALENDS_URL": url, "KALENDS_WEB_TOKEN": token}
        command = [sys.executable, "-m", "kalends", "web", "jobs:app", "--allow-changes"]
        command += ["--port", str(port)]
        with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE) as web:
            web.stdout.readline()
            client = HTTPConnection("127.0.0.1", port)
            headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}

            def post(n):
                for i in range(n):
                    body = json.dumps({"task": "job", "arguments": {"account": i}})
                    client.request("POST", "/api/runs", body, headers)
                    answer = client.getresponse()
                    text = answer.read()
                    if answer.status != 200:
                        sys.exit(text)

            try:
                post(1)
                yield "add, through HTTP", rate(1_000, lambda: post(1_000))
            finally:
                web.terminate()


def defining(server):
    with scratch_app(server) as app:
        job = task_of(app)

        def schedules(n, prefix):
            at = lambda i: f"{i % 24}:{i % 59:02}"  # noqa: E731
            return [Schedule(f"{prefix}{i}", job.bind(account=i), Daily(at(i))) for i in range(n)]

        few, many = schedules(500, "one"), schedules(100_000, "many")
        yield "put", rate(500, lambda: [app.schedules.put(each) for each in few])
        yield "put_many of 100,000", rate(100_000, lambda: app.schedules.put_many(many))
        yield "the same again, unchanged", rate(100_000, lambda: app.schedules.put_many(many))
        app.declare(*schedules(1_000, "declared"))
        for label in ("first", "second"):
            running = app.running()
            yield (
                f"a worker's {label} start with 1,000 declared",
                f"{seconds(running.__enter__):.3f} s",
            )
            running.__exit__()


def records(server):
    clock = Clock("2027-03-01T00:00Z")
    with scratch_app(server, clock=clock, retention=Retention(30 * DAY, 30 * DAY)) as app:
        job, start = task_of(app), clock.now()
        app.schedules.put(Schedule("hourly", job.bind(account=1), Every(hours=1)))
        yield "clock.play over 1,000 slots", rate(1_000, lambda: clock.play(app, 1_000 * DAY / 24))
        yield "settle with nothing due", f"{seconds(app.settle) * 1e3:.1f} ms"
        app.schedules.put(Schedule("s", job.bind(account=1), Every(seconds=1)))
        span = (start, start + timedelta(seconds=99_999))
        fill = lambda: app.schedules.backfill("s", *span, force=True)  # noqa: E731
        yield "backfill of 100,000 slots", rate(100_000, fill)
        yield (
            "history, beside 100,000 entries",
            f"{seconds(lambda: app.schedules.history('s')) * 1e3:.1f} ms",
        )
        why = lambda: app.schedules.why("s", start + DAY)  # noqa: E731
        yield "why, beside 100,000 entries", f"{seconds(why) * 1e3:.1f} ms"
        app.schedules.delete("s")
        clock.advance(31 * DAY)
        yield "pruning 100,000 runs and their entries", rate(100_000, app.settle)


if __name__ == "__main__":
    run_cases([adding, over_http, defining, records])
