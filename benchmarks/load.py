"""Worker processes under load: `python -m benchmarks.load [CASE...] [URL]`.

Figures come from the runs' own rows. `steady` lasts for STEADY_MINUTES, and runs only if named.
"""

import asyncio
import os
import sys
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from urllib.parse import urlsplit

import psutil

from benchmarks.timing import run_cases, scratch_url, wait_until
from kalends import Every, NewRun, Retention, Schedule, Scheduler, Target
from tests.support.helpers import sql, start_worker

app = Scheduler(retention=Retention(timedelta(minutes=1), timedelta(minutes=1)))
app.task("tiny")(lambda: None)
app.task("urgent", queue="urgent")(lambda: None)
app.task("10ms")(lambda: time.sleep(0.01))
app.task("1s")(lambda: time.sleep(1))


@contextmanager
def fleet(server, workers, route=lambda url: url):
    """A client, its database's URL, and that many workers, all of them ready."""
    with scratch_url(server) as url, closing(Scheduler(url)) as client:
        client.runs.count()
        quiet = ("--log-level", "error")
        processes = [
            start_worker("benchmarks.load:app", route(url), *quiet) for _ in range(workers)
        ]
        try:
            wait_until(lambda: len(client.workers()) == workers, 0.05)
            yield client, url, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()


def drain(client, url, tasks):
    """Seconds from the first start to the last end."""
    first = client.runs.add_many(NewRun(Target(task)) for task in tasks)[0].id
    is_open = f"SELECT 1 FROM kalends_runs WHERE id >= {first} AND finished_at IS NULL LIMIT 1"
    wait_until(lambda: not sql(url, is_open), 0.25)
    span = f"SELECT max(finished_at) - min(started_at) FROM kalends_runs WHERE id >= {first}"
    return sql(url, span)[0][0] / 1e6


def processes(server):
    for workers in (1, 2, 4):
        with fleet(server, workers) as (client, url, _):
            rate = 100_000 / drain(client, url, ["tiny"] * 100_000)
            yield f"100,000 tiny runs, {workers} worker processes", f"{rate:,.0f} a second"


def mixed(server):
    tasks = (["tiny"] * 100 + ["10ms"] * 10 + ["1s"]) * 160
    with fleet(server, 2) as (client, url, _):
        took = drain(client, url, tasks)
        shares = Counter(
            w for (w,) in sql(url, "SELECT worker_id FROM kalends_runs WHERE task = '1s'")
        )
        result = f"{took:.1f} s (4.4 s with no seat idle); 1 s runs split {sorted(shares.values())}"
        yield "16,000 tiny, 1,600 of 10 ms and 160 of 1 s; 2 workers", result


def flood(server):
    with fleet(server, 1) as (client, url, _):
        client.runs.add_many(NewRun(Target(task)) for task in ["1s"] * 10 + ["tiny"] * 200_000)
        for _ in range(20):
            client.runs.add(Target("urgent"))
            time.sleep(0.1)
        wait_until(lambda: client.runs.count(task="urgent", state="succeeded") == 20, 0.1)
        late = sql(url, "SELECT max(finished_at - due_at) FROM kalends_runs WHERE task = 'urgent'")
        yield (
            "due to done in another queue, beside 200,000: the worst of 20",
            f"{late[0][0] / 1e3:.0f} ms",
        )


def future(server):
    with fleet(server, 1) as (client, url, _):
        client.runs.add_many([NewRun(Target("tiny"), at=timedelta(days=9))] * 1_000_000)
        rate = 100_000 / drain(client, url, ["tiny"] * 100_000)
        yield "100,000 tiny runs beside a million future ones", f"{rate:,.0f} a second"


def delayed(server):
    if server:
        with fleet(server, 1, route=through_delay) as (client, url, _):
            rate = 100_000 / drain(client, url, ["tiny"] * 100_000)
            yield "100,000 tiny runs, 2 ms added to each round trip", f"{rate:,.0f} a second"


def through_delay(url):
    """The URL of a loopback proxy that holds everything for 1 ms in each direction."""
    address, loop = urlsplit(url), asyncio.new_event_loop()

    async def pipe(reader, writer):
        with suppress(OSError), closing(writer):
            while data := await reader.read(1 << 20):
                loop.call_later(0.001, writer.write, data)

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(address.hostname, address.port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    proxy = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return url.replace(f":{address.port}/", f":{proxy.sockets[0].getsockname()[1]}/")


def steady(server):
    minutes = int(os.environ.get("STEADY_MINUTES", "60"))
    with fleet(server, 1) as (client, url, (worker,)):
        client.schedules.put_many(
            Schedule(f"s{i}", Target("tiny"), Every(seconds=5)) for i in range(1_000)
        )
        for quarter in range(1, 5):
            time.sleep(minutes * 15)
            late = sorted(
                each
                for (each,) in sql(
                    url, "SELECT started_at - due_at FROM kalends_runs WHERE state = 'succeeded'"
                )
            )
            size = sql(
                url,
                "SELECT pg_database_size(current_database())"
                if server
                else "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
            )[0][0]
            memory = psutil.Process(worker.pid).memory_info().rss
            p99 = late[len(late) * 99 // 100] / 1e3
            result = f"p99 {p99:.0f} ms late, worker {memory >> 20} MiB, database {size >> 20} MiB"
            yield f"1,000 schedules every 5 s, after {minutes * quarter / 4:g} minutes", result


if __name__ == "__main__":
    run_cases(
        [processes, mixed, flood, future, delayed, *([steady] if "steady" in sys.argv else [])]
    )
