"""The faults. Each returns once it has ended, with False if it never struck."""

import resource
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import ceil
from typing import NamedTuple

import psycopg

from chaos import load
from chaos.clocks import faked
from chaos.fleet import WORKER
from kalends.store.meta import VERSION
from tests.support.helpers import connect, sql
from tests.support.postgres import IS_ROOT

HOUR = 3600


class Fault(NamedTuple):
    name: str
    strike: Callable
    store: str | None = None
    needs: str | None = None
    """What it shares with no other fault in its round: "everything" has a round to itself."""
    weight: float = 1.0


FAULTS = {}


def fault(strike=None, *, name=None, **options):
    if strike is None:
        return partial(fault, **options)
    name = name or strike.__name__
    FAULTS[name] = Fault(name, strike, **options)
    return strike


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result


def _hold(stage, random):
    """Sometimes less than a lease, sometimes more."""
    time.sleep(stage.lease * random.uniform(0.1, 1.5))


# Processes


@fault(weight=2)
def kill(stage, random):
    random.choice(stage.fleet.workers).kill()


@fault
def terminate(stage, random):
    stage.fleet.replace(random.randrange(stage.plan.workers))


@fault(weight=2)
def freeze(stage, random):
    worker = random.choice(stage.fleet.workers)
    worker.send_signal(signal.SIGSTOP)
    _hold(stage, random)
    worker.send_signal(signal.SIGCONT)


def _trap(point, action, leases, stage, random):
    seconds = leases * stage.lease
    trap = stage.folder / "traps" / point / f"{action}_{seconds}_{random.getrandbits(60)}"
    trap.touch()
    if not within(5 * stage.lease, lambda: not trap.exists()):
        with suppress(FileNotFoundError):
            trap.unlink()
            return False
    pid = within(5, lambda: stage.journal.sprung.get(trap.name))
    time.sleep(seconds)
    if action == "freeze":
        stage.fleet.signal(pid, signal.SIGCONT)
    return True


for name, point, action, leases, weight in (
    ("kill_before_commit", "before_commit", "kill", 0, 1),
    ("kill_after_commit", "after_commit", "kill", 0, 1),
    ("freeze_before_commit", "before_commit", "freeze", 1.5, 1),
    ("freeze_after_commit", "after_commit", "freeze", 1.5, 1),
    ("freeze_in_handler", "handler", "freeze", 2, 0.5),
    ("freeze_in_provider", "provider", "freeze", 2, 0.5),
    ("handler_exits", "handler", "exit", 0, 1),
    ("handler_blocks_loop", "coroutine", "sleep", 1.5, 1),
    ("handler_burns_cpu", "handler", "burn", 1.2, 0.5),
    ("handler_outlives_lease", "handler", "sleep", 4, 0.15),
):
    fault(partial(_trap, point, action, leases), name=name, weight=weight)


@fault(needs="everything", weight=0.03)
def run_keeps_crashing(stage, random):
    run = stage.app.runs.add(stage.app.core.tasks["poison"].bind())
    within(60 * stage.lease, lambda: stage.app.runs.get(run).state == "failed")


@fault(needs="database", weight=0.2)
def preloaded_gunicorn(stage, random):
    bind = f"unix:{stage.folder}/gunicorn.sock"
    # On the true clock, since gunicorn's time.sleep raises under libfaketime.
    command = ("gunicorn", "-c", "python:chaos.preloaded", "-b", bind)
    with stage.fleet.helper(*command, LD_PRELOAD="") as master:
        has_forked = within(60, lambda: f"gunicorn-{master.pid}" in stage.journal.sprung)
        _hold(stage, random)
    return has_forked


@fault(needs="helper", weight=0.4)
def eight_writers(stage, random):
    name = f"writers-{random.getrandbits(60)}"
    with stage.fleet.helper("chaos.writers", name, 8, 0.01):
        has_forked = within(60, lambda: name in stage.journal.sprung)
        _hold(stage, random)
    return has_forked


# Clocks


@fault(store="postgres", weight=0.5)
def worker_clock_an_hour_off(stage, random):
    env = faked(FAKETIME=random.choice(["+1h", "-1h"]))
    stage.fleet.replace(random.randrange(stage.plan.workers), **env)


@fault(needs="database", weight=0.5)
def database_clock_back_an_hour(stage, random):
    stage.clock.step(-HOUR)
    time.sleep(1)
    _hold(stage, random)
    stage.clock.step(HOUR)
    time.sleep(1)


@fault(needs="database", weight=0.3)
def database_clock_forward_and_back(stage, random):
    step = ceil(1.5 * stage.lease)
    stage.clock.step(step)
    time.sleep(1.5)
    stage.clock.step(-step)
    time.sleep(step + 1)  # Nothing new comes due until the clock is back where it was.


# PostgreSQL


def _stop_server(mode, stage, random):
    stage.server.stop(mode)
    _hold(stage, random)
    stage.server.start()


fault(partial(_stop_server, "fast"), name="restart", store="postgres", needs="database", weight=0.5)
fault(partial(_stop_server, "immediate"), name="crash", store="postgres", needs="database")


@fault(store="postgres")
def cut_connections(stage, random):
    random.choice(stage.proxies).cut()


@fault(store="postgres", needs="network")
def stall_connections(stage, random):
    stalled = random.sample(stage.proxies, random.randint(1, 2))
    for proxy in stalled:
        proxy.stall()
    _hold(stage, random)
    for proxy in stalled:
        proxy.resume()


@fault(store="postgres", needs="network", weight=2)
def lose_commit_replies(stage, random):
    proxy = random.choice(stage.proxies)
    proxy.replies_to_lose = wanted = random.randint(1, 10)
    within(3 * stage.lease, lambda: proxy.replies_to_lose <= 0)
    left, proxy.replies_to_lose = proxy.replies_to_lose, 0
    return left < wanted


@fault(store="postgres", needs="network", weight=0.5)
def kill_pgbouncer(stage, random):
    stage.bouncer.kill()
    _hold(stage, random)
    stage.bouncer.start()


@fault(store="postgres", needs="database", weight=0.3)
def hold_back_vacuum(stage, random):
    """Lasts into the rounds that follow, until the server is next stopped."""
    connection = stage.enter_context(connect(stage.url))
    connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    connection.execute("SELECT pg_current_xact_id()")
    _hold(stage, random)


@fault(store="postgres", needs="database", weight=0.4)
def full_disk_under_postgres(stage, random):
    pid_file = stage.server.folder / "data/postmaster.pid"
    postmaster = pid_file.read_text().split()[0]
    for pid in [
        postmaster,
        *(pid for (pid,) in sql(stage.url, "SELECT pid FROM pg_stat_activity")),
    ]:
        subprocess.run(
            ["prlimit", f"--pid={pid}", "--fsize=8192"],
            user="postgres" if IS_ROOT else None,
            capture_output=True,
            check=pid == postmaster,
        )
    _hold(stage, random)
    # A server that cannot write its WAL gives up, and is started again once there is room.
    with suppress(subprocess.CalledProcessError):
        if pid_file.exists():
            stage.server.stop("immediate")
    stage.server.start()


# SQLite


@fault(store="sqlite", needs="database")
def full_disk_under_sqlite(stage, random):
    workers, room = list(stage.fleet.workers), random.randint(40_000, 2_000_000)
    _cap_files(workers, room)
    _hold(stage, random)
    _cap_files(workers, resource.RLIM_INFINITY)


def _cap_files(processes, size):
    for process in processes:
        with suppress(ProcessLookupError):
            if process.poll() is None:
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@fault(store="sqlite", needs="database")
def hold_write_lock(stage, random):
    with connect(stage.url) as connection:
        connection.execute("BEGIN IMMEDIATE")
        _hold(stage, random)


@fault(store="sqlite", needs="everything", weight=0)
def hold_write_lock_for_long(stage, random):
    with connect(stage.url) as connection:
        connection.execute("BEGIN IMMEDIATE")
        time.sleep(stage.plan.long_lock)


# Data and deploys


@fault(needs="everything", weight=0.05)
def schema_from_the_future(stage, random):
    change = "UPDATE kalends_meta SET value = CAST(value AS integer) + {} WHERE name = '{}'"
    crashes = stage.fleet.crashes
    sql(stage.url, change.format(1, VERSION))
    with stage.fleet.helper(*WORKER) as worker:
        if not within(60, worker.poll):
            stage.complain("a worker started on a schema from the future")
    sql(stage.url, change.format(-1, VERSION))
    _hold(stage, random)
    stage.fleet.crashes = crashes  # Any worker that was starting has rightly refused too.


@fault(needs="database", weight=0.3)
def corrupt_schedule(stage, random):
    key = f"corrupt-{random.getrandbits(60)}"
    tomorrow = stage.first + 24 * HOUR
    line = load.Line(key, "tally")
    column = random.choice(["timing", "memo"])
    text = random.choice(["{", "[]", "7", '{"v": 99}' if column == "timing" else "x"])
    stage.app.schedules.put(load.schedule_for(stage.app, line, tomorrow))
    where = f"WHERE key = '{key}'"
    sql(stage.url, f"UPDATE kalends_schedules SET {column} = '{text}', wake_at = 1 {where}")
    status = f"SELECT status FROM kalends_schedules {where}"
    if not within(60, lambda: sql(stage.url, status) == [("failed",)]):
        stage.complain(f"a schedule whose {column} is {text} did not fail")


@fault(needs="everything", weight=0.05)
def deploy_and_roll_back(stage, random):
    stored = "SELECT arguments FROM kalends_schedules WHERE key = 'declared'"
    for release in (2, 1):
        stage.fleet.release = release
        for place in range(stage.plan.workers):
            stage.fleet.replace(place)
        if not within(60, lambda n=release: str(n) in sql(stage.url, stored)[0][0]):
            stage.complain(f"the declared schedule did not follow release {release}")
        _hold(stage, random)
