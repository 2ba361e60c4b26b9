"""A table of the application's, whichever library it is reached through."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from copy import copy, deepcopy
from typing import Any, Protocol, TypeVar

from kalends.db.borrowed import Borrowed
from kalends.db.database import Database
from kalends.db.session import Row, Session
from kalends.entities.shape import Shape, Values, key_if_model
from kalends.errors import InvalidInput, did_you_mean
from kalends.store.app_tables import TableName
from kalends.worker.transactions import Library, Unit

R = TypeVar("R")

_own_items: ContextVar[frozenset[int]] = ContextVar("own_items", default=frozenset())


class Watcher(Protocol):
    """Hears of the rows that the application inserts through its ORM."""

    def hears(self, tx: object) -> bool:
        """Whether the rows that are inserted through this connection are any of its business."""

    def before_insert(self, item: Any) -> None: ...

    def after_insert(self, tx: object, items: Sequence[Any]) -> None: ...


class Table(ABC):
    """An item is a row as the application sees it: a model's instance, or a `Record`."""

    name: TableName
    library: Library
    metadata: Any = None
    """SQLAlchemy's description of it and of its neighbours, if there is one."""

    @abstractmethod
    def shape(self, session: Session) -> Shape: ...

    @abstractmethod
    def insert(self, unit: Unit, rows: Sequence[Values]) -> list[Row]:
        """Insert rows, with their defaults, and return their primary keys."""

    @abstractmethod
    def lock(self, unit: Unit, key: Values) -> Any:
        """The item, locked until the transaction ends; None if there is no such row."""

    @abstractmethod
    def save(self, unit: Unit, item: Any) -> None: ...

    def declared_shape(self) -> Shape | None:
        """Its shape, if the code says what that is."""
        return None

    def key_of(self, row: Any, shape: Shape) -> object:
        """The primary key of an item. What is no item is taken to be a key already."""
        if key_if_model(row) is not row:
            raise InvalidInput(f"a row of {shape.name} is needed, not a {type(row).__name__}")
        return [row[name] for name in shape.key] if isinstance(row, Record | dict) else row

    def show(self, row: Any, field: str, value: object) -> None:
        """Bring a caller's own item up to date with a value that has been written."""
        if isinstance(row, Record | dict):
            row[field] = value

    def watch(self, watcher: Watcher) -> Callable[[], None]:
        """Hook into the ORM, if there is one. Returns what undoes that."""
        return lambda: None

    def transaction(self, db: Database, tx: object) -> AbstractContextManager[Session]:
        return db.transaction(tx)

    def within(self, session: Session, call: Callable[[Unit], R]) -> R:
        """Call a function that uses this table, inside a transaction from `transaction`."""

        def on(link: Any) -> R:
            local = copy(session)
            local.link = link
            with self._handle(link) as handle:
                result = call(Unit(local, handle))
            session.made_work |= local.made_work
            return result

        if isinstance(session.link, Borrowed):
            return session.link.visit(on)
        return on(session.link)

    def _handle(self, link: Any) -> AbstractContextManager[Any]:
        return nullcontext(link.connection)


class Record:
    """A row of a table with no model. Read and set its columns as attributes, or by name."""

    __slots__ = ("__dict__", "_kalends_stored")
    _kalends_stored: Values

    def __init__(self, values: Values) -> None:
        vars(self).update(values)
        object.__setattr__(self, "_kalends_stored", deepcopy(values))

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self):
            raise AttributeError(f"the row has no column {name!r}{did_you_mean(name, vars(self))}")
        vars(self)[name] = value

    __setitem__ = __setattr__

    def __repr__(self) -> str:
        return f"Record({vars(self)})"


def take_changes(record: Record, key: Sequence[str]) -> tuple[Values, Values]:
    """A record's stored key, and the columns that were changed since it was last asked."""
    stored = record._kalends_stored
    changes = {name: value for name, value in vars(record).items() if value != stored[name]}
    object.__setattr__(record, "_kalends_stored", stored | deepcopy(changes))
    return {name: stored[name] for name in key}, changes


def insert_in_groups(
    rows: Sequence[Values], insert: Callable[[list[Values]], Sequence[Row]]
) -> list[Row]:
    """Insert together the rows that set the same columns. Their keys keep the order given."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for position, row in enumerate(rows):
        groups.setdefault(tuple(row), []).append(position)
    keys: dict[int, Row] = {}
    for positions in groups.values():
        keys.update(zip(positions, insert([rows[each] for each in positions]), strict=True))
    return [keys[position] for position in range(len(rows))]


@contextmanager
def unwatched(items: Sequence[object]) -> Iterator[None]:
    """Hide from the ORM hooks the items whose workflows Kalends is about to start itself."""
    token = _own_items.set(frozenset(map(id, items)))
    try:
        yield
    finally:
        _own_items.reset(token)


def is_watched(item: object) -> bool:
    return id(item) not in _own_items.get()
