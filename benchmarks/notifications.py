"""Inbox notifications that fall due at once, beside runs that do nothing; and email.

python -m benchmarks.notifications [POSTGRES_URL]
"""

import multiprocessing
import os
import resource
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg

from kalends import NewRun, Scheduler
from kalends.notify import Email, Hub, Notification
from tests.notify.servers import smtp_server
from tests.support.postgres import Server, scratch_database

MANY, FEW, EMAILS = 100_000, 20_000, 1_000


def make_app(url):
    app = Scheduler(url)

    @app.task
    async def nothing():
        pass

    return app, Hub(app), nothing


def digest(number):
    return Notification(
        scope=("user", f"user-{number}"),
        category="digest.morning",
        title="Your morning summary",
        body=f"{number} new jobs match.",
        recipients=[f"user-{number}"],
        idempotency_key=f"digest:user-{number}",
    )


def seconds_to_drain(app, url):
    # Two index probes, so that watching takes little from the worker.
    is_busy = """SELECT (SELECT ready_at FROM kalends_runs WHERE ready_at IS NOT NULL
            ORDER BY task DESC, ready_at DESC LIMIT 1) IS NOT NULL
        OR EXISTS (SELECT 1 FROM kalends_runs WHERE state = 'running')"""
    with psycopg.connect(url, autocommit=True) as watcher:
        watcher.execute("SET enable_seqscan = off")
        started = time.perf_counter()

        def watch():
            while watcher.execute(is_busy).fetchone()[0]:
                time.sleep(0.05)
            seconds = time.perf_counter() - started
            os.kill(os.getpid(), signal.SIGTERM)
            return seconds

        with ThreadPoolExecutor() as pool:
            watching = pool.submit(watch)
            app.run()
            return watching.result()


def work(url):
    """In a process of its own, so that the peak of memory is the worker's."""
    seconds = seconds_to_drain(make_app(url)[0], url)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(server_url, count, *, notifies):
    with scratch_database(server_url) as url:
        app, hub, nothing = make_app(url)
        for start in range(0, count, 1_000):
            numbers = range(start, start + 1_000)
            app.runs.add_many(
                NewRun(hub.target(digest(n)) if notifies else nothing) for n in numbers
            )
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, megabytes = pool.submit(work, url).result()
        with closing(app), psycopg.connect(url) as connection:
            assert app.runs.count(state="succeeded") == count
            delivered = "SELECT count(*) FROM kalends_deliveries WHERE state = 'delivered'"
            assert connection.execute(delivered).fetchone()[0] == count * notifies
    return count / seconds, megabytes


def measure_email(server_url):
    with scratch_database(server_url) as url, smtp_server() as mailbox:
        with closing(Scheduler(url)) as app:
            channel = Email(f"smtp://127.0.0.1:{mailbox.port}", sender="app@example.org")
            hub = Hub(app, [channel], addresses=lambda who: {"email": f"{who}@example.org"})
            hub.send_many(map(digest, range(EMAILS)))
            seconds = seconds_to_drain(app, url)
        assert len(mailbox.accepted) == EMAILS
        return EMAILS / seconds, len(mailbox.connections)


def main():
    with ExitStack() as stack:
        server_url = sys.argv[1] if len(sys.argv) > 1 else stack.enter_context(Server()).url
        drain, _ = measure(server_url, MANY, notifies=False)
        print(f"drain, {MANY:,} runs: {drain:,.0f} a second")
        for count in (FEW, MANY):
            rate, megabytes = measure(server_url, count, notifies=True)
            print(
                f"inbox, {count:,} notifications: {rate:,.0f} a second, "
                f"{rate / drain:.0%} of drain, peak memory {megabytes:.0f} MB"
            )
        rate, connections = measure_email(server_url)
        print(f"email, {EMAILS:,} letters: {rate:,.0f} a second over {connections} connections")


if __name__ == "__main__":
    main()
