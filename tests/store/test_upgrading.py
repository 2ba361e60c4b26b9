"""Upgrading a database that is in use."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kalends import Daily, Schedule, Scheduler, StateError, Target
from kalends.db.database import Database
from kalends.errors import StoreUnavailable
from tests.store.test_released_formats import restore
from tests.support.helpers import connect, eventually, sql


def test_an_upgrade_remembers_what_was_retired_for_good(url, app, job):
    restore(url, 1)
    retire = "UPDATE kalends_schedules SET status = 'retired', note = '{}' WHERE key = '{}'"
    sql(url, retire.format("It was retired by application.", "edited"))
    sql(url, retire.format("Its calendar has no slot left.", "union"))
    assert app.schedules.put(Schedule("union", job, Daily("09:00"))).status == "active"
    with pytest.raises(StateError, match="retired for good"):
        app.schedules.put(Schedule("edited", job, Daily("09:00")))


def test_a_caller_who_upgrades_sqlite_and_rolls_back_leaves_it_whole(sqlite_url, monkeypatch):
    def find_it_locked(db):
        raise StoreUnavailable("locked")

    restore(sqlite_url, 1)
    with closing(Scheduler(sqlite_url)) as app, connect(sqlite_url) as caller:
        monkeypatch.setattr(Database, "prepare", find_it_locked)
        app.runs.add(Target("job"), key="undone", tx=caller)
        caller.rollback()
        monkeypatch.undo()
        assert app.runs.count(task="job", state="scheduled", tenant="acme") == 1
        assert "undone" not in [run.key for run in app.runs.list()]


@pytest.mark.parametrize("order", [("runs", "schedules"), ("schedules", "runs")])
def test_an_upgrade_gives_way_to_a_transaction_that_needs_both_tables(postgres_url, order):
    restore(postgres_url, 1)
    first, second = (f"UPDATE kalends_{table} SET tenant = tenant" for table in order)
    is_waiting = """SELECT 1 FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    with closing(Scheduler(postgres_url)) as app, ThreadPoolExecutor() as pool:
        with connect(postgres_url) as older:
            older.execute(first)
            upgraded = pool.submit(app.schedules.count, search="bill")
            eventually(lambda: sql(postgres_url, is_waiting))
            older.execute(second)
            older.commit()
        assert upgraded.result() == 1


def test_a_role_keeps_its_rights_when_another_upgrades(postgres_url):
    restore(postgres_url, 1)
    role = postgres_url.rpartition("/")[2]
    rights = "SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public"
    sql(postgres_url, f"CREATE ROLE {role}; GRANT {rights} TO {role}")
    try:
        with closing(Scheduler(postgres_url)) as owner:
            owner.runs.count()
        with closing(Scheduler(f"{postgres_url}?options=-c%20role%3D{role}")) as app:
            for name in ("Before", "After"):
                app.schedules.put(Schedule("new", Target("job"), Daily("09:00"), name=name))
            assert app.schedules.count(search="after") == 1
    finally:
        sql(postgres_url, f"DROP OWNED BY {role}; DROP ROLE {role}")
