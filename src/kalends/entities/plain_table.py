"""A table that is known only by its name. The database says what columns it has."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

from kalends.db.dialect import SQLITE
from kalends.db.session import Row, Session
from kalends.entities.shape import Member, Shape, Values
from kalends.entities.table import Record, Table, insert_in_groups, take_changes
from kalends.errors import InvalidInput
from kalends.limits import check_key
from kalends.store import app_tables
from kalends.store.app_tables import Column, Rows, TableName
from kalends.worker.transactions import Driver, Unit

# By the first word of a declared type. Any other takes what JSON can hold.
_TYPES: dict[str, type] = {
    word: kind
    for kind, words in {
        int: "int integer smallint bigint tinyint",
        bool: "bool boolean",
        float: "real float double",
        Decimal: "numeric decimal",
        str: "text varchar char character clob citext",
        bytes: "blob bytea",
        datetime: "datetime timestamp timestamptz",
        date: "date",
        time: "time",
        timedelta: "interval",
        UUID: "uuid",
    }.items()
    for word in words.split()
}
_DECLARED = re.compile(r"(?P<word>\w*)[^(]*(\((?P<length>\d+)\))?")


class PlainTable(Table):
    library = Driver()

    def __init__(self, name: str) -> None:
        schema, _, table = check_key(name, "a table's name").rpartition(".")
        self.name = TableName(table, schema or None)

    def shape(self, session: Session) -> Shape:
        return _shape(self.name, self._columns(session), session.dialect is SQLITE)

    def insert(self, unit: Unit, rows: Sequence[Values]) -> list[Row]:
        return insert_in_groups(rows, self._rows(unit.session).insert)

    def lock(self, unit: Unit, key: Values) -> Record | None:
        values = self._rows(unit.session).lock(key)
        return None if values is None else Record(values)

    def save(self, unit: Unit, item: Record) -> None:
        columns = self._columns(unit.session)
        key, changes = take_changes(item, [column.name for column in columns if column.is_key])
        if changes:
            Rows(unit.session, self.name, columns).update(key, changes)

    def _rows(self, session: Session) -> Rows:
        return Rows(session, self.name, self._columns(session))

    def _columns(self, session: Session) -> tuple[Column, ...]:
        if columns := app_tables.columns(session, self.name):
            return columns
        raise no_such_table(self.name)


def no_such_table(name: TableName) -> InvalidInput:
    return InvalidInput(
        f"Kalends' database has no table {str(name)!r}: create it there, since an entity cannot "
        "live in another database"
    )


@lru_cache
def _shape(name: TableName, columns: tuple[Column, ...], is_sqlite: bool) -> Shape:
    members = {column.name: _member(column, is_sqlite) for column in columns}
    return Shape(str(name), members, [column.name for column in columns if column.is_key])


def _member(column: Column, is_sqlite: bool) -> Member:
    declared = column.type.lower()
    parts = _DECLARED.match(declared)
    assert parts is not None
    kind: Any = Any if declared.endswith("]") else _TYPES.get(parts["word"], Any)
    return Member(
        column.name,
        kind,
        column.is_nullable,
        is_required=not (column.is_nullable or column.has_default or column.is_generated),
        is_writable=not column.is_generated,
        length=int(parts["length"]) if kind is str and parts["length"] else None,
        is_naive=False if "with time zone" in declared else None,
        convert=_SQLITE_FORMS.get(kind) if is_sqlite else None,
    )


def _as_text(value: object) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, Decimal | UUID) else value


# SQLite has few types, so its tables keep other values in those that it has.
_SQLITE_FORMS = {
    str: _as_text,
    Any: _as_text,
    int: lambda value: int(value) if isinstance(value, bool) else value,
}
