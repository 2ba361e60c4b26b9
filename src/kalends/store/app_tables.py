"""The application's own tables, where it has no model for them.

These statements hold the application's names, so they go straight to the link: nothing in a name
is ever read as a fragment or a parameter.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from enum import Enum
from typing import Any, NamedTuple

from kalends.db.dialect import SQLITE
from kalends.db.session import Row, Session

Values = Mapping[str, Any]


class TableName(NamedTuple):
    name: str
    schema: str | None = None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    @property
    def quoted(self) -> str:
        return ".".join(_quoted(part) for part in (self.schema, self.name) if part)


class Column(NamedTuple):
    name: str
    type: str
    is_nullable: bool
    has_default: bool
    is_generated: bool
    is_key: bool


def exists(session: Session, table: TableName) -> bool:
    if session.dialect is SQLITE:
        sql = "SELECT 1 FROM sqlite_master WHERE name = :name COLLATE NOCASE"
        return bool(session.value(sql, name=table.name))
    return bool(session.value("SELECT to_regclass(:name) IS NOT NULL", name=table.quoted))


def columns(session: Session, table: TableName) -> tuple[Column, ...]:
    """Empty if there is no such table."""
    if session.dialect is SQLITE:
        # A lone INTEGER PRIMARY KEY is the rowid, which SQLite fills in.
        rows = session.run(
            """SELECT name, type, NOT "notnull" AND pk = 0, dflt_value IS NOT NULL
                OR pk = 1 AND upper(type) = 'INTEGER' AND max(pk) OVER () = 1, hidden > 0, pk > 0
            FROM pragma_table_xinfo(:name) ORDER BY cid""",
            name=table.name,
        )
    else:
        rows = session.run(
            """SELECT attname, format_type(atttypid, atttypmod), NOT attnotnull,
                atthasdef OR attidentity <> '', attgenerated <> '' OR attidentity = 'a',
                EXISTS (SELECT 1 FROM pg_index
                    WHERE indrelid = attrelid AND indisprimary AND attnum = ANY(indkey))
            FROM pg_attribute WHERE attrelid = to_regclass(:name) AND attnum > 0
                AND NOT attisdropped ORDER BY attnum""",
            name=table.quoted,
        )
    return tuple(Column(name, type, *map(bool, flags)) for name, type, *flags in rows)


def insertion(table: TableName, names: Sequence[str], count: int, key: str) -> str:
    """A statement that inserts so many rows and returns their keys, with `%s` for each value."""
    into = f"{table.quoted} ({', '.join(map(_quoted, names))})".replace("%", "%%")
    values = ", ".join([f"({', '.join(['%s'] * len(names))})"] * count)
    return f"INSERT INTO {into} VALUES {values} RETURNING {_quoted(key).replace('%', '%%')}"


class Rows:
    """One table's rows, in one transaction."""

    def __init__(self, session: Session, table: TableName, known: Sequence[Column]) -> None:
        self._link = session.link
        self._is_sqlite = session.dialect is SQLITE
        self._table = self._escaped(table.quoted)
        self._types = {column.name: column.type for column in known}
        self._key = [column.name for column in known if column.is_key]

    def insert(self, rows: Sequence[Values]) -> list[Row]:
        """Insert rows that all set the same columns, and return their keys."""
        names = list(rows[0])
        into = f"INSERT INTO {self._table} ({self._listed(names)})"
        returning = f"RETURNING {self._listed(self._key)}" if self._key else ""
        if not names:
            sql = f"INSERT INTO {self._table} DEFAULT VALUES {returning}"
            keys = [key for _ in rows for key in self._link.run(sql, {})]
        else:
            sql = f"{into} {self._given('new', names)} {returning}"
            # A statement costs SQLite next to nothing, and PostgreSQL a round trip.
            batches = [[row] for row in rows] if self._is_sqlite else [rows]
            keys = [key for each in batches for key in self._link.run(sql, self._sent("new", each))]
        return keys if self._key else [()] * len(rows)

    def lock(self, key: Values) -> dict[str, Any] | None:
        lock = "" if self._is_sqlite else "FOR NO KEY UPDATE"
        sql = f"SELECT {self._listed(list(self._types))} FROM {self._table} {self._where()} {lock}"
        found = self._link.run(sql, self._sent("key", [key]))
        return dict(zip(self._types, found[0], strict=True)) if found else None

    def update(self, key: Values, changes: Values) -> None:
        names = list(changes)
        self._link.run(
            f"UPDATE {self._table} SET ({self._listed(names)}) = ({self._given('new', names)}) "
            + self._where(),
            self._sent("key", [key]) | self._sent("new", [changes]),
        )

    def _where(self) -> str:
        return f"WHERE ({self._listed(self._key)}) = ({self._given('key', self._key)})"

    def _given(self, label: str, names: list[str]) -> str:
        """A query that yields what `_sent` passes under the same label."""
        if self._is_sqlite:
            return "SELECT " + ", ".join(self._parameter(f"{label}_{n}") for n in range(len(names)))
        typed = ", ".join(self._escaped(f"{_quoted(name)} {self._types[name]}") for name in names)
        rows = f"json_to_recordset(CAST({self._parameter(label)} AS json))"
        return f"SELECT * FROM {rows} AS given ({typed})"

    def _sent(self, label: str, rows: Sequence[Values]) -> dict[str, object]:
        if self._is_sqlite:
            return {f"{label}_{n}": _for_sqlite(value) for n, value in enumerate(rows[0].values())}
        return {label: json.dumps(rows, default=_as_text)}

    def _parameter(self, name: str) -> str:
        return f":{name}" if self._link.style == "named" else f"%({name})s"

    def _listed(self, names: list[str]) -> str:
        return self._escaped(", ".join(map(_quoted, names)))

    def _escaped(self, text: str) -> str:
        if getattr(self._link, "reads_quoted_colons", False):
            return text.replace(":", r"\:")
        return text.replace("%", "%%") if self._link.style == "pyformat" else text


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _for_sqlite(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value)
    is_native = isinstance(value, str | int | float | bytes | None)
    return value if is_native and not isinstance(value, Enum) else _as_text(value)


def _as_text(value: object) -> object:
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC)  # A column without a zone would just drop the offset.
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f} seconds"
    if isinstance(value, bytes):
        return rf"\x{value.hex()}"
    return value.value if isinstance(value, Enum) else str(value)
