"""Small things that many tests need."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import psycopg

ROOT = Path(__file__).resolve().parents[2]
START = "2027-03-01T12:00:00+00:00"  # A Monday.


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def eventually(condition, seconds=30):
    """Wait for a condition to give something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def connect(url):
    """A caller's own connection, with its driver's default transaction handling."""
    if url.startswith("sqlite"):
        return closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=30))
    return closing(psycopg.connect(url))


def sql(url, statement):
    with connect(url) as connection:
        cursor = connection.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
        return rows


def log_of(app, key, **filters):
    """A schedule's whole log, oldest first."""
    return app.schedules.history(key, limit=10**6, **filters)[::-1]


def story(app, key):
    """The log as (outcome or reason, number of slots) pairs."""
    return [(str(e.reason or e.outcome), 1 + e.coalesced) for e in log_of(app, key)]


def slots_dealt_with(entries):
    counted = ("produced", "skipped", "unknown_target")
    return sum(1 + e.coalesced for e in entries if e.outcome in counted and not e.manual)


def start_worker(reference, url, *options, **env):
    """A real `kalends worker` process."""
    return subprocess.Popen(
        [sys.executable, "-m", "kalends", "worker", reference, *options],
        cwd=ROOT,
        env=os.environ | {"KALENDS_URL": url} | {name: str(value) for name, value in env.items()},
    )
