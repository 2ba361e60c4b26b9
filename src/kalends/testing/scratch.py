"""Putting an existing app on a scratch database."""

import logging
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Any

from kalends.app.scheduler import Scheduler, open_database
from kalends.db.borrowed_link import first_line
from kalends.entities.entity import Entity
from kalends.testing.clock import Clock

log = logging.getLogger("kalends.testing")


@contextmanager
def sandbox(app: Scheduler, at: datetime | str | None = None, *, sql: str = "") -> Iterator[Clock]:
    """Within the block the app uses a new SQLite file and the test clock that this yields.

    The file has the tables that the script `sql` creates, and those of SQLAlchemy entities.
    """
    clock, real = Clock(at), app.core.db
    tables = [each.table for each in app.core.entities.values() if isinstance(each, Entity)]
    with tempfile.TemporaryDirectory(prefix="kalends-") as folder:
        path = f"{folder}/sandbox.db"
        url = f"sqlite:///{path}"
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(sql)
        for metadata in {table.metadata for table in tables if table.metadata}:
            _create_missing(metadata, url)
        app.core.db = scratch = open_database(url, clock)
        try:
            yield clock
        finally:
            app.core.db = real
            scratch.close()


def _create_missing(metadata: Any, url: str) -> None:
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import SQLAlchemyError

    engine = create_engine(url, poolclass=NullPool)
    for table in metadata.tables.values():
        try:
            table.create(engine, checkfirst=True)
        except SQLAlchemyError as error:  # One that only PostgreSQL can hold may not be needed.
            cause = first_line(error)
            log.warning("The sandbox lacks the table %s; create it with sql=: %s", table, cause)
