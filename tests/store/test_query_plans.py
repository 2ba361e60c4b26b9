"""The statements of a busy worker, and of the listing calls, read indexes and not tables."""

import json
import re
from datetime import timedelta

import pytest

from kalends import Every, NewRun, Schedule, Target
from kalends.db.postgres import PostgresLink
from kalends.db.sqlite import SqliteLink
from tests.support.helpers import sql

HOUR = timedelta(hours=1)
BIG = ("kalends_runs", "kalends_schedules", "kalends_log", "kalends_search")
ROWS = 6_000


@pytest.fixture
def filled(app, clock, job):
    """Thousands of idle schedules, future runs, due runs of a task nobody has, and log entries."""
    app.schedules.put_many(Schedule(f"idle{n}", job, Every(hours=99_999)) for n in range(ROWS))
    app.runs.add_many([NewRun(job, at=999 * HOUR), NewRun(Target("nobody.has"))] * ROWS)
    app.schedules.put(Schedule("old", Target("nobody.has"), Every(seconds=1)))
    app.schedules.backfill("old", clock.now() - timedelta(seconds=ROWS), clock.now())
    app.schedules.retire("old")
    app.schedules.put(Schedule("busy", job, Every(hours=1), overlap="wait"))
    app.settle()


@pytest.fixture
def wasteful(monkeypatch):
    """From now on each statement is explained where it runs, and noted if it reads too much."""
    found = []

    def watch(link_class, waste_of):
        run = link_class.run

        def explained(link, statement, values):
            if re.match("SELECT|UPDATE|DELETE|WITH", statement):
                found.extend((waste, statement) for waste in waste_of(run, link, statement, values))
            return run(link, statement, values)

        monkeypatch.setattr(link_class, "run", explained)

    def start():
        watch(SqliteLink, sqlite_waste)
        watch(PostgresLink, postgres_waste)
        return found

    return start


def sqlite_waste(run, link, statement, values):
    """Counts the steps of SQLite's machine, which a read of a whole table cannot keep low."""
    ticks = []
    link.connection.execute("SAVEPOINT trial")
    link.connection.set_progress_handler(lambda: ticks.append(1), 1_000)
    link.connection.execute(statement, values).fetchall()
    link.connection.set_progress_handler(None, 0)
    link.connection.execute("ROLLBACK TO trial")
    link.connection.execute("RELEASE trial")
    return [f"{len(ticks)},000 steps"] if len(ticks) * 1_000 > 2 * ROWS else []


def postgres_waste(run, link, statement, values):
    with link.connection.transaction(force_rollback=True):
        plan = run(link, f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", values)[0][0]
    return [
        f"{node['Node Type']} on {node['Relation Name']}"
        for node in nodes(plan[0]["Plan"])
        if node.get("Relation Name") in BIG
        and (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
        > ROWS / 2
    ]


def nodes(node):
    yield node
    for child in node.get("Plans", []):
        yield from nodes(child)


@pytest.mark.parametrize("analyzed", [False, True])
def test_a_workers_statements(app, url, clock, job, seen, filled, wasteful, analyzed):
    if analyzed:
        sql(url, "ANALYZE")
    found = wasteful()
    app.runs.add(job, key="k", expires=HOUR)
    app.runs.add(job, key="k")
    app.runs.add(app.task("broken")(lambda: 1 / 0))
    clock.advance(2 * HOUR)
    app.settle()
    assert [context.schedule_key for context in seen] == ["busy"]
    assert found == [], json.dumps(found, indent=1)


def test_the_listing_calls(app, url, clock, job, filled, wasteful):
    clock.play(app, 2 * HOUR)
    if "postgres" in url:
        sql(url, "ANALYZE")  # As autovacuum would have. Nothing analyzes a SQLite file.
    found = wasteful()
    for wanted in (
        {},
        {"state": "failed"},
        {"task": "rare"},
        {"schedule": "busy"},
        {"schedule": "old", "state": "failed"},
        {"schedule": "old", "state": "cancelled"},
        {"tenant": "t"},
    ):
        app.runs.list(**wanted, newest_first=True)
    for wanted in (
        {},
        {"status": "failed"},
        {"task": "rare"},
        {"prefix": "idle59", "tenant": ""},
        {"after": "idle5"},
        {"search": "no such thing"},
        {"search": "idle"},
        {"search": "e599"},
    ):
        app.schedules.list(**wanted, limit=20)
    for wanted in ({}, {"key": "old"}, {"key": "busy"}, {"outcome": "skipped"}, {"tenant": "t"}):
        app.schedules.history(**wanted)
    app.schedules.history("old", outcome="deferred")
    app.schedules.why("old", clock.now() - 2.5 * HOUR - timedelta(microseconds=1))
    assert found == [], json.dumps(found, indent=1)


def test_this_check_notices_a_scan(app, filled, wasteful):
    found = wasteful()
    with app.core.db.session() as session:
        session.run("SELECT id FROM kalends_schedules WHERE name = 'no such thing'")
    assert len(found) == 1
