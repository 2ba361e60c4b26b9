"""Each kind of connection that `tx=` takes, on each store."""

import asyncio
import sqlite3
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from inspect import isawaitable

import psycopg
import pytest
import sqlalchemy as sa
from asgiref.sync import sync_to_async
from sqlalchemy import orm
from sqlalchemy.ext import asyncio as sa_asyncio

from kalends import Conflict, Daily, InvalidInput, NewRun, Schedule, Scheduler
from tests.entities.books import django_on, engine_for, forget_django_connection
from tests.support.helpers import connect, sql
from tests.support.postgres import scratch_database


class Caller:
    """An application that holds a connection, and calls Kalends in the way that suits it."""

    def __init__(self, url, kind, stack):
        self.url = url
        self._stack = stack
        self._is_async = kind.startswith("async")
        self._run = stack.enter_context(asyncio.Runner()).run
        self._text = str
        self.tx = getattr(self, f"_{kind}")()

    def call(self, app, name, *args, **options):
        group, method = name.split(".")
        calls = getattr(app.aio if self._is_async else app, group)
        return self._wait(getattr(calls, method)(*args, tx=self.tx, **options))

    def write(self):
        self._wait(self.tx.execute(self._text("INSERT INTO orders VALUES (1)")))

    def commit(self):
        self._wait(self.tx.commit())

    def rollback(self):
        self._wait(self.tx.rollback())

    def _wait(self, result):
        async def awaited():
            return await result

        return self._run(awaited()) if isawaitable(result) else result

    def _closing(self, held):
        self._stack.callback(lambda: self._wait(held.close()))
        return held

    def _driver(self):
        return self._stack.enter_context(connect(self.url))

    def _async_driver(self):
        if self.url.startswith("sqlite"):
            return self._driver()
        return self._closing(self._wait(psycopg.AsyncConnection.connect(self.url)))

    def _connection(self):
        self._text = sa.text
        return self._closing(engine_for(self.url).connect())

    def _session(self):
        self._text = sa.text
        return self._closing(orm.scoped_session(orm.sessionmaker(engine_for(self.url))))

    def _async_engine(self, driver):
        self._text = sa.text
        url = self.url.replace("sqlite:", "sqlite+aiosqlite:").replace("ql:", f"ql+{driver}:")
        return sa_asyncio.create_async_engine(url, poolclass=sa.NullPool)

    def _async_connection(self):
        return self._closing(self._wait(self._async_engine("psycopg").connect()))

    def _async_session(self):
        maker = sa_asyncio.async_sessionmaker(self._async_engine("asyncpg"))
        return self._closing(sa_asyncio.async_scoped_session(maker, lambda: "one scope"))

    def _django(self):
        from django.db import connection, transaction

        def there(function, *args):
            return self._wait(sync_to_async(function)(*args)) if self._is_async else function(*args)

        there(django_on, self.url)
        self._stack.callback(there, forget_django_connection)
        there(transaction.set_autocommit, False)
        there(lambda: connection.vendor == "sqlite" and connection.cursor().execute("BEGIN"))
        insert = "INSERT INTO orders VALUES (1)"
        self.write = partial(there, lambda: connection.cursor().execute(insert))
        self.commit = partial(there, transaction.commit)
        self.rollback = partial(there, transaction.rollback)
        return connection

    _async_django = _django


KINDS = [f"{a}{b}" for a in ("", "async_") for b in ("driver", "connection", "session", "django")]


@pytest.fixture(params=KINDS)
def caller_on(request):
    with ExitStack() as stack:
        yield lambda url: Caller(url, request.param, stack)


@pytest.fixture
def caller(url, app, caller_on):
    sql(url, "CREATE TABLE orders (n integer)")
    app.now()
    return caller_on(url)


def test_kalends_writes_first_and_the_caller_rolls_back(app, job, caller):
    caller.call(app, "runs.add", job)
    caller.call(app, "runs.add_many", [NewRun(job, key="a"), NewRun(job, key="b")])
    caller.call(app, "schedules.put", Schedule("n", job, Daily("02:00")))
    caller.call(app, "schedules.pause", "n")
    caller.call(app, "schedules.trigger", "n")
    caller.call(app, "schedules.resume", "n")
    caller.call(app, "schedules.reschedule", "n", Daily("03:00"))
    caller.call(app, "schedules.pause_many", prefix="n")
    caller.call(app, "schedules.retire", "n")
    caller.call(app, "schedules.delete", "n")
    caller.call(app, "runs.reschedule", "a", timedelta(days=1), expires=timedelta(hours=1))
    caller.call(app, "runs.cancel", "a")
    caller.call(app, "runs.delete", "a")
    caller.call(app, "runs.cancel_many", prefix="c")
    caller.rollback()
    assert (app.runs.count(), app.schedules.count()) == (0, 0)


def test_a_duplicate_key_leaves_the_transaction_usable(app, job, url, caller):
    first = caller.call(app, "runs.add", job, key="k")
    assert caller.call(app, "runs.add", job, key="k").id == first.id
    with pytest.raises(Conflict):
        caller.call(app, "runs.add_many", [NewRun(job, key="x"), NewRun(job.bind(n=1), key="k")])
    caller.write()
    assert app.runs.count() == 0
    caller.commit()
    assert [run.key for run in app.runs.list()] == ["k"]
    assert sql(url, "SELECT n FROM orders") == [(1,)]


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_first_use_inside_a_transaction_that_has_written(app, job, url, caller_on, ending):
    sql(url, "CREATE TABLE orders (n integer)")
    caller = caller_on(url)
    caller.write()
    caller.call(app, "runs.add", job)
    getattr(caller, ending)()
    assert app.runs.count() == (ending == "commit")


def test_a_connection_to_another_database_is_refused(
    app, job, url, tmp_path, postgres_server, caller_on
):
    with ExitStack() as stack:
        other = f"sqlite:///{tmp_path}/other.db"
        if not url.startswith("sqlite"):
            other = stack.enter_context(scratch_database(postgres_server))
        neighbour = Scheduler(other)
        neighbour.now()
        caller = caller_on(other)
        with pytest.raises(InvalidInput, match="another database"):
            caller.call(app, "runs.add", job)
        caller.commit()
        assert neighbour.runs.count() == 0
        neighbour.close()


def test_in_autocommit_mode_each_call_is_still_all_or_nothing(app, job, url):
    app.runs.add(job, key="k")
    from django.db import connection

    django_on(url)
    with engine_for(url, isolation_level="AUTOCOMMIT").connect() as autocommitting:
        for name, tx in {"sqlalchemy": autocommitting, "django": connection}.items():
            with pytest.raises(Conflict):
                app.runs.add_many([NewRun(job, key="x"), NewRun(job.bind(n=1), key="k")], tx=tx)
            app.runs.add_many([NewRun(job, key=name)], tx=tx)
    forget_django_connection()
    assert [run.key for run in app.runs.list()] == ["k", "sqlalchemy", "django"]


def test_the_callers_row_factory_is_its_own(app, job, url):
    with connect(url) as tx:
        factory = sqlite3.Row if url.startswith("sqlite") else psycopg.rows.dict_row
        tx.row_factory = factory
        assert app.runs.add(job, key="k", tx=tx).key == "k"
        assert tx.row_factory is factory


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_what_is_no_open_connection_is_refused(app, job, url):
    for tx, complaint in [
        (engine_for(url), "not a Engine"),
        (orm.Session(), "no single engine"),
        (sa_asyncio.AsyncSession(), "app.aio"),
    ]:
        with pytest.raises(InvalidInput, match=complaint):
            app.runs.add(job, tx=tx)
