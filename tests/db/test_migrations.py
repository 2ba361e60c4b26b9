import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kalends import Scheduler, StoreError, Target
from kalends.store import meta, migrations
from kalends.store.schema import STEPS
from tests.support.helpers import connect, sql


def start_together(apps):
    barrier = threading.Barrier(len(apps))

    def start(app):
        barrier.wait()
        return app.runs.count()

    with ThreadPoolExecutor(len(apps)) as pool:
        return list(pool.map(start, apps))


def test_twenty_clients_meet_an_empty_database(make_app):
    assert start_together([make_app() for _ in range(20)]) == [0] * 20


@pytest.mark.parametrize(
    "setting", ["default_transaction_isolation = serializable", "datestyle = 'SQL, DMY'"]
)
def test_a_databases_own_settings_do_not_upset_a_migration(postgres_url, setting):
    name = postgres_url.rpartition("/")[2]
    sql(postgres_url, f"ALTER DATABASE {name} SET {setting}")
    apps = [Scheduler(postgres_url) for _ in range(8)]
    assert start_together(apps) == [0] * 8
    for app in apps:
        app.close()


@pytest.mark.parametrize(("ending", "runs"), [("commit", 1), ("rollback", 0)])
def test_the_first_call_can_join_a_sqlite_transaction_that_has_read(sqlite_url, ending, runs):
    app = Scheduler(sqlite_url)
    with connect(sqlite_url) as caller:
        caller.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x); BEGIN")
        caller.execute("SELECT * FROM t").fetchall()
        app.runs.add(app.task("job")(lambda: None), tx=caller)
        getattr(caller, ending)()
    assert app.runs.count() == runs
    app.close()


def test_without_migrate_the_schema_is_left_to_the_printed_sql(make_app, url):
    app = make_app(migrate=False)
    with pytest.raises(StoreError, match="kalends migrate"):
        app.runs.count()
    with pytest.raises(StoreError, match="kalends migrate"), app.running():
        pass
    for statement in migrations.statements(app.core.db.dialect):
        sql(url, statement)
    assert app.runs.count() == 0


def test_a_schema_from_the_future_is_refused_and_left_alone(app, make_app, url):
    app.runs.count()
    sql(url, f"UPDATE kalends_meta SET value = '99' WHERE name = '{meta.VERSION}'")
    with pytest.raises(StoreError, match=r"version 99.*upgrade Kalends"):
        make_app().runs.count()
    with pytest.raises(StoreError, match="version 99"), make_app().running():
        pass
    assert sql(url, "SELECT count(*) FROM kalends_workers") == [(0,)]


def test_an_upgrade_keeps_the_rows_and_one_that_fails_leaves_no_trace(
    app, job, make_app, url, monkeypatch
):
    def add_step(*statements):
        step = dict.fromkeys(STEPS[0], statements)
        monkeypatch.setattr(migrations, "STEPS", (*STEPS, step))

    app.runs.add(job.bind())
    add_step("CREATE TABLE kalends_next (id bigint)", "NONSENSE")
    with pytest.raises(StoreError, match="NONSENSE"):
        make_app().runs.count()
    add_step("CREATE TABLE kalends_next (id bigint)")
    assert start_together([make_app() for _ in range(5)]) == [1] * 5
    assert sql(url, "SELECT count(*) FROM kalends_next") == [(0,)]


def test_others_can_read_a_new_file_whose_first_write_is_still_uncommitted(sqlite_url):
    with closing(Scheduler(sqlite_url)) as app, connect(sqlite_url) as tx:
        tx.execute("BEGIN")
        app.runs.add(Target("t"), tx=tx)
        assert app.runs.count() == 0
        tx.commit()
        assert app.runs.count() == 1
