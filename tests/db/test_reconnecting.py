"""Connections that are cut, stalled, pooled or inherited."""

import logging
import multiprocessing
import socket
import threading
from contextlib import ExitStack, closing

import pytest

from chaos.pgbouncer import PgBouncer
from chaos.proxy import Proxy
from kalends import Every, NewRun, Schedule, Scheduler, StoreError
from kalends.db.address import parse_url
from kalends.db.database import Database
from kalends.store.migrations import Migrations
from tests.support.helpers import connect, eventually, sql
from tests.support.postgres import Server


@pytest.fixture
def proxy(postgres_url):
    with Proxy(postgres_url) as proxy:
        yield proxy


@pytest.fixture
def app_on():
    apps = []

    def make(url, **options):
        apps.append(app := Scheduler(url, **options))
        return app, app.task("job")(lambda: None)

    yield make
    for app in apps:
        app.close()


def succeeded(url):
    return sql(url, "SELECT count(*) FROM kalends_runs WHERE state = 'succeeded'")[0][0]


def test_a_client_and_a_worker_outlive_restarts_and_the_worker_may_start_in_one(app_on, caplog):
    caplog.set_level(logging.INFO, "kalends")
    with Server("fsync=off") as server:
        app, job = app_on(server.url, lease=2)
        app.declare(Schedule("hourly", job, Every(hours=10_000)))
        server.stop()
        with pytest.raises(StoreError, match="cannot connect"):
            app.runs.count()
        with app.running():
            for count in (1, 2, 3):
                server.start()
                app.runs.add(job.bind())
                eventually(lambda n=count: succeeded(server.url) == n and app.schedules.count())
                server.stop("immediate" if count == 1 else "fast")
    assert "is working again" in caplog.text


def test_a_worker_replaces_connections_that_have_gone_silent(app_on, proxy, postgres_url):
    (app, _), (client, job) = app_on(proxy.url, lease=2), app_on(postgres_url)
    with app.running():
        client.runs.add(job.bind())
        eventually(lambda: succeeded(postgres_url) == 1)
        proxy.stall()
        proxy.resume()
        client.runs.add(job.bind())
        eventually(lambda: succeeded(postgres_url) == 2)


def test_one_silent_connection_condemns_the_idle_ones(proxy):
    db = Database(parse_url(proxy.url), Migrations(), patience=2)
    with db.session(), db.session(), db.session():
        pass
    proxy.stall()
    proxy.resume()
    with pytest.raises(StoreError, match="no reply in 2 s"), db.session() as session:
        session.now()
    with db.session() as session:
        assert session.value("SELECT 1") == 1
    db.close()


@pytest.mark.parametrize("is_pooled", [False, True])
def test_a_patient_transaction_tells_a_slow_statement_from_a_silent_connection(
    postgres_url, is_pooled
):
    with ExitStack() as stack:
        url = stack.enter_context(PgBouncer(postgres_url)).url if is_pooled else postgres_url
        proxy = stack.enter_context(Proxy(url))
        db = stack.enter_context(closing(Database(parse_url(proxy.url), Migrations())))
        db.silence = 0.1
        lock = "SELECT pg_try_advisory_xact_lock(1)"
        with (
            pytest.raises(StoreError, match="gone silent"),
            db.transaction(patient=True) as session,
        ):
            assert session.value(f"{lock}, pg_sleep(1.5)") is True
            proxy.stall()
            proxy.resume()
            assert sql(postgres_url, lock) == [(False,)]
            session.now()
        eventually(lambda: sql(postgres_url, lock) == [(True,)], 10)  # The proxy holds on for 20 s.

        with db.session():
            pass
        proxy.stall()
        proxy.resume()
        with pytest.raises(StoreError, match="gone silent"), db.transaction(patient=True):
            pass


def test_both_ends_of_a_patient_transaction_watch_for_a_dead_machine(proxy):
    db = Database(parse_url(proxy.url), Migrations())
    with db.transaction(patient=True) as session:
        assert session.value("SHOW tcp_keepalives_idle") == "10"
        with socket.socket(fileno=socket.dup(session.link.connection.fileno())) as ours:
            assert ours.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 5
    db.close()


def test_a_call_whose_commit_goes_unanswered_is_safe_to_repeat_with_keys(app_on, proxy):
    app, job = app_on(proxy.url)
    runs = [NewRun(job.bind(), key=key) for key in "ab"]
    app.runs.count()
    proxy.replies_to_lose = 1
    with pytest.raises(StoreError):
        app.runs.add_many(runs)
    assert app.runs.count() == 2
    assert app.runs.add_many(runs) == app.runs.list()


def test_all_of_it_works_behind_pgbouncer_in_transaction_mode(app_on, postgres_url, caplog):
    with PgBouncer(postgres_url) as bouncer:
        app, job = app_on(bouncer.url)
        app.declare(Schedule("once", job, Every(seconds=1), max_runs=1))
        with app.running(), app.running():
            for _ in range(100):
                app.runs.add(job.bind())
            eventually(lambda: succeeded(postgres_url) == 101)
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_children_forked_beside_a_running_worker_write_and_work(app_on, url):
    app, job = app_on(url)

    def child():
        with app.running():
            runs = [app.runs.add(job.bind()) for _ in range(25)]
            eventually(lambda: app.runs.get(runs[-1]).state == "succeeded")

    with app.running():
        app.runs.add(job.bind())
        children = [multiprocessing.get_context("fork").Process(target=child) for _ in range(4)]
        for each in children:
            each.start()
        for each in children:
            each.join(90)
            each.kill()
        assert [each.exitcode for each in children] == [0] * 4
        eventually(lambda: succeeded(url) == app.runs.count() == 101)


def test_a_write_waits_for_another_programs_sqlite_lock(app_on, sqlite_url):
    app, job = app_on(sqlite_url)
    app.runs.count()
    with connect(sqlite_url) as other:
        other.execute("BEGIN IMMEDIATE")
        writer = threading.Thread(target=app.runs.add, args=[job.bind()])
        writer.start()
        impatient = app.core.db.sibling(patience=0.3)
        with pytest.raises(StoreError, match="pass it as tx="), impatient.transaction():
            pass
        assert app.runs.count() == 0
    writer.join()
    impatient.close()
    assert app.runs.count() == 1


def test_sqlites_wal_stays_small_under_large_rows(sqlite_url, tmp_path):
    app = Scheduler(sqlite_url)

    @app.task
    def store(text: str): ...

    for _ in range(200):
        app.runs.add(store.bind(text="x" * 200_000))
    assert (tmp_path / "kalends.db-wal").stat().st_size < 15_000_000
    app.close()
