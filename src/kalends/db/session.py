"""Running shared statements on one connection."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, Protocol, TypeAlias

from kalends.db.dialect import Column, Dialect, ParameterStyle, Shape, render
from kalends.instants import Micros

Row: TypeAlias = tuple[Any, ...]
ClockReader: TypeAlias = Callable[[], Micros]

# One statement's share of a batch: quick to run, and far below either store's limit on a value.
_BATCH_ROWS = 10_000
_BATCH_CHARACTERS = 32 * 1024 * 1024

_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


class Link(Protocol):
    """A connection, ours or a caller's."""

    @property
    def style(self) -> ParameterStyle: ...

    def run(self, sql: str, values: Mapping[str, object]) -> list[Row]: ...


class Numbering:
    """A link that knows the id of the row that it last inserted, without asking."""

    @property
    def last_id(self) -> int | None:
        raise NotImplementedError


class Batch:
    """The columns of a `{given}` relation, as in `Batch("id bigint, note text")`."""

    def __init__(self, columns: str) -> None:
        self.columns = tuple(Column(*column.split()) for column in columns.split(","))
        self._parameters = tuple(f"given_{column.name}" for column in self.columns)
        self.shape = lru_cache(Shape)
        self._single_shape = lru_cache(self._shape_with)

    def single(self, row: Row) -> tuple[dict[str, object], Shape]:
        """How one row travels."""
        cells = zip(self._parameters, row, strict=True)
        values = {name: cell for name, cell in cells if cell is not None}
        return values, self._single_shape(*values)

    def _shape_with(self, *sent: str) -> Shape:
        constant = tuple(c for c in self.columns if f"given_{c.name}" in sent)
        return Shape(constant, null=tuple(c for c in self.columns if c not in constant))


class Session:
    __slots__ = ("_clock", "dialect", "link", "made_work")

    def __init__(self, link: Link, dialect: Dialect, clock: ClockReader | None) -> None:
        self.link = link
        self.dialect = dialect
        self._clock = clock or (None if dialect.clock else _host_clock)
        self.made_work = False
        """Set by a write that workers should hear of sooner than their next look."""

    def now(self) -> Micros:
        return self._clock() if self._clock else int(self.value("SELECT {now}"))

    def run(self, sql: str, /, **values: object) -> list[Row]:
        """Run a statement. A list travels as JSON, for `{in_ints}` and `{in_texts}`."""
        for name, value in values.items():
            if type(value) is list:
                values[name] = _to_json(value)
        return self._send(sql, values, None)

    def value(self, sql: str, /, **values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(sql, **values)
        return rows[0][0] if rows else None

    def column(self, sql: str, /, **values: object) -> list[Any]:
        return [row[0] for row in self.run(sql, **values)]

    def run_batch(self, sql: str, batch: Batch, rows: Sequence[Row]) -> list[Row]:
        """Run a statement over `{given}` rows, in order. Many rows need a transaction."""
        if len(rows) == 1:
            return self._send(sql, *batch.single(rows[0]))
        results: list[Row] = []
        for start in range(0, len(rows), _BATCH_ROWS):
            results += self._send_rows(sql, batch, rows[start : start + _BATCH_ROWS])
        return results

    def insert(self, sql: str, batch: Batch, rows: Sequence[Row]) -> list[Row]:
        """Insert every `{given}` row. Returns, in order, each one's id and the `{now}` it saw."""
        if len(rows) != 1 or not isinstance(self.link, Numbering):
            return sorted(self.run_batch(sql + " RETURNING id, {now}", batch, rows))
        # SQLite sets up a temporary table for RETURNING, which is a tenth of a small commit.
        values, shape = batch.single(rows[0])
        now = values["now"] = self.now()
        self._send(sql, values, shape)
        return [(self.link.last_id, now)]

    def _send_rows(self, sql: str, batch: Batch, rows: Sequence[Row]) -> list[Row]:
        values: dict[str, object] = {}
        constant: list[Column] = []
        varying: dict[Column, Sequence[object]] = {}
        for index, column in enumerate(batch.columns):
            cells = list(map(itemgetter(index), rows))
            # Something has to vary, or the relation would have just one row.
            is_last_chance = not varying and column is batch.columns[-1]
            if cells[0] == cells[-1] and cells.count(cells[0]) == len(cells) and not is_last_chance:
                constant.append(column)
                values[f"given_{column.name}"] = cells[0]
            else:
                varying[column] = cells
        packed = [_to_json(part) for part in self.dialect.pack(list(varying.values()))]
        if sum(map(len, packed)) > _BATCH_CHARACTERS:
            half = len(rows) // 2
            return self.run_batch(sql, batch, rows[:half]) + self.run_batch(sql, batch, rows[half:])
        values.update((f"batch_{index}", part) for index, part in enumerate(packed))
        return self._send(sql, values, batch.shape(tuple(constant), tuple(varying)))

    def _send(self, sql: str, values: dict[str, object], shape: Shape | None) -> list[Row]:
        if self._clock and "now" not in values:
            values["now"] = self._clock()
        text = render(sql, self.dialect, self.link.style, self._clock is not None, shape)
        return self.link.run(text, values)


def _host_clock() -> Micros:
    return time.time_ns() // 1000
