"""A SQLAlchemy model, or a Table with no model."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy import event, orm

from kalends.db.session import Row, Session
from kalends.entities.shape import Member, Shape, Values, key_if_model
from kalends.entities.sqlalchemy_session import SqlAlchemy, orm_session
from kalends.entities.table import (
    Record,
    Table,
    Watcher,
    insert_in_groups,
    is_watched,
    take_changes,
    unwatched,
)
from kalends.errors import InvalidInput
from kalends.store.app_tables import TableName
from kalends.worker.transactions import Unit

_LOCK: Any = {"key_share": True}  # FOR NO KEY UPDATE: rows that refer to it can still be added.


class _SqlAlchemyTable(Table):
    library = SqlAlchemy()
    _shape: Shape

    def shape(self, session: Session) -> Shape:
        return self._shape

    def declared_shape(self) -> Shape:
        return self._shape

    def _handle(self, link: Any) -> AbstractContextManager[orm.Session]:
        return orm_session(link)


class CoreTable(_SqlAlchemyTable):
    def __init__(self, table: sa.Table) -> None:
        self.name = TableName(table.name, table.schema)
        self.metadata = table.metadata
        self._table = table

    @cached_property
    def _shape(self) -> Shape:  # type: ignore[override]
        members = {column.key: _member(column.key, [column]) for column in self._table.columns}
        return Shape(self._table.name, members, self._table.primary_key.columns.keys())

    def insert(self, unit: Unit, rows: Sequence[Values]) -> list[Row]:
        return insert_in_groups(rows, partial(_insert_all, unit.tx, self._table))

    def lock(self, unit: Unit, key: Values) -> Record | None:
        query = sa.select(self._table).filter_by(**key).with_for_update(**_LOCK)
        found = unit.tx.execute(query).first()
        return found and Record(dict(zip(self._table.columns.keys(), found, strict=True)))

    def save(self, unit: Unit, item: Record) -> None:
        key, changes = take_changes(item, self._shape.key)
        if changes:
            unit.tx.execute(sa.update(self._table).filter_by(**key).values(changes))

    def key_of(self, row: Any, shape: Shape) -> object:
        return super().key_of(row._asdict() if isinstance(row, sa.Row) else row, shape)


class ModelTable(_SqlAlchemyTable):
    def __init__(self, model: type[Any]) -> None:
        self._model = model
        self._mapper: Any = sa.inspect(model)
        self.name = TableName(self._mapper.local_table.name, self._mapper.local_table.schema)
        self.metadata = self._mapper.local_table.metadata

    @cached_property
    def _shape(self) -> Shape:  # type: ignore[override]
        # Not sooner: the models that it refers to may be defined after the entity is.
        mapper = self._mapper
        members = {
            each.key: _member(each.key, each.columns)
            for each in mapper.column_attrs
            if isinstance(each.columns[0], sa.Column)
        }
        for name in members.keys() & set(self._filled_by_the_model()):
            members[name] = members[name]._replace(is_required=False)
        for each in self._references:
            ((column, remote),) = each.local_remote_pairs
            member = members[mapper.get_property_by_column(column).key]
            convert = partial(_referred_value, each.mapper, remote)
            members[each.key] = members[member.attribute] = member._replace(convert=convert)
        key = [mapper.get_property_by_column(column).key for column in mapper.primary_key]
        return Shape(self._model.__name__, members, key)

    def insert(self, unit: Unit, rows: Sequence[Values]) -> list[Row]:
        if self._is_only_columns(unit.tx):
            keyed = [{self._column_keys[name]: row[name] for name in row} for row in rows]
            return insert_in_groups(keyed, partial(_insert_all, unit.tx, self._mapper.local_table))
        items = [self._build(unit.tx, row) for row in rows]
        with unwatched(items):
            unit.tx.add_all(items)
            unit.tx.flush()
        return [sa.inspect(item).identity for item in items]

    def lock(self, unit: Unit, key: Values) -> Any:
        lock = {**_LOCK, "of": self._model}  # Not the tables of its eager joins.
        return unit.tx.get(self._model, key, with_for_update=lock, populate_existing=True)

    def save(self, unit: Unit, item: Any) -> None:
        unit.tx.flush()

    def key_of(self, row: Any, shape: Shape) -> object:
        if not isinstance(row, self._model):
            return super().key_of(row, shape)
        state = sa.inspect(row)
        return state.identity or self._mapper.primary_key_from_instance(row)

    def show(self, row: Any, field: str, value: object) -> None:
        if isinstance(row, self._model):
            orm.attributes.set_committed_value(row, field, value)

    def watch(self, watcher: Watcher) -> Callable[[], None]:
        def before_insert(mapper: object, connection: object, item: object) -> None:
            if is_watched(item) and watcher.hears(connection):
                watcher.before_insert(item)

        def after_flush(session: orm.Session, context: object) -> None:
            new = [item for item in session.new if isinstance(item, self._model)]
            if items := list(filter(is_watched, new)):
                connection = session.connection({"mapper": self._mapper})
                if watcher.hears(connection):
                    watcher.after_insert(connection, items)

        def unwatch() -> None:
            event.remove(self._model, "before_insert", before_insert)
            event.remove(orm.Session, "after_flush", after_flush)

        event.listen(self._model, "before_insert", before_insert, propagate=True)
        event.listen(orm.Session, "after_flush", after_flush)
        return unwatch

    @cached_property
    def _references(self) -> list[Any]:
        return [
            each
            for each in self._mapper.relationships
            if each.direction is orm.MANYTOONE
            and len(each.local_remote_pairs) == 1
            and not each.viewonly
        ]

    @cached_property
    def _column_keys(self) -> dict[str, str]:
        return {each.key: each.columns[0].key for each in self._mapper.column_attrs}

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter] | None:
        """The constructor's named parameters; None if it is SQLAlchemy's own."""
        constructor = self._mapper.class_manager.original_init
        if constructor in (self._mapper.registry.constructor, object.__init__):
            return None
        return dict(list(inspect.signature(constructor).parameters.items())[1:])

    def _is_only_columns(self, session: orm.Session) -> bool:
        """Whether the model adds nothing to its table, so that making instances is wasted work."""
        mapper = self._mapper
        listeners = (
            *mapper.dispatch.before_insert,
            *mapper.dispatch.after_insert,
            *mapper.class_manager.dispatch.init,
            *session.dispatch.before_flush,
            *(
                each
                for each in session.dispatch.after_flush
                if getattr(each, "__module__", "") != __name__
            ),
        )
        is_heard = any(getattr(each, "__name__", "") != "_event_on_init" for each in listeners)
        is_special = mapper.inherits or mapper.validators or mapper.version_id_col is not None
        is_plain = self._parameters is None and mapper.polymorphic_on is None
        return is_plain and not (is_heard or is_special)

    def _filled_by_the_model(self) -> Iterator[str]:
        mapper = self._mapper
        for column in (mapper.polymorphic_on, mapper.version_id_col):
            if column is not None:
                with suppress(orm.exc.UnmappedColumnError):
                    yield mapper.get_property_by_column(column).key
        if self._parameters is not None:
            yield from (
                name
                for name, parameter in self._parameters.items()
                if parameter.default is not parameter.empty and parameter.default is not None
            )
            # A constructor of the application's own may set defaults that no signature shows.
            with suppress(Exception):
                blank = self._model(**dict.fromkeys(self._needed_parameters()))
                yield from (name for name, value in vars(blank).items() if value is not None)

    def _needed_parameters(self) -> list[str]:
        return [
            name
            for name, each in (self._parameters or {}).items()
            if each.default is each.empty
            and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        ]

    def _build(self, session: orm.Session, row: Values) -> Any:
        values, parameters = dict(row), self._parameters or {}
        for each in self._references:
            ((column, remote),) = each.local_remote_pairs
            key = values.get(self._mapper.get_property_by_column(column).key)
            if each.key in parameters and key is not None:
                query = sa.select(each.mapper).where(remote == key)
                values[each.key] = session.scalars(query).unique().one()
        takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        given = {name: values.pop(name) for name in list(values) if takes_all or name in parameters}
        item = self._model(**dict.fromkeys(self._needed_parameters()) | given)
        for name, value in values.items():
            setattr(item, name, value)
        return item


def _insert_all(session: orm.Session, table: sa.Table, rows: list[Values]) -> Sequence[Any]:
    if not table.primary_key:
        session.connection().execute(sa.insert(table), rows)
        return [()] * len(rows)
    # Rising keys need no help to be put in order, and with it SQLite gets a statement a row.
    counter = table.autoincrement_column
    rises = counter is not None and counter.key not in rows[0] and len(table.primary_key) == 1
    statement = sa.insert(table).returning(*table.primary_key, sort_by_parameter_order=not rises)
    keys = list(map(tuple, session.connection().execute(statement, rows)))
    return sorted(keys) if rises else keys


def _member(name: str, columns: Sequence[Any]) -> Member:
    """An attribute has several columns where a table inherits its key from another."""
    column = columns[0]
    is_decorated = isinstance(column.type, sa.TypeDecorator)
    stored = column.type.impl_instance if is_decorated else column.type
    is_filled = any(
        each.default is not None
        or each.server_default is not None
        or each is each.table.autoincrement_column
        for each in columns
    )
    return Member(
        name,
        _python_type(stored),
        bool(column.nullable),
        is_required=not (column.nullable or is_filled),
        is_writable=column.computed is None,
        length=None if isinstance(stored, sa.Enum) else getattr(stored, "length", None),
        is_naive=None if is_decorated else not getattr(stored, "timezone", True),
    )


def _python_type(stored: Any) -> Any:
    if isinstance(stored, sa.Enum) and stored.enum_class is None:
        return Literal[tuple(stored.enums)]
    if isinstance(stored, sa.ARRAY) and not stored.dimensions:
        return list[_python_type(stored.item_type)]  # type: ignore[misc]
    with suppress(NotImplementedError):
        if not isinstance(stored, sa.JSON) and stored.python_type is not object:
            return stored.python_type
    return Any


def _referred_value(mapper: Any, column: Any, value: Any) -> Any:
    if not hasattr(value, "_sa_instance_state"):
        return value
    if not isinstance(value, mapper.class_):
        raise InvalidInput(f"a {mapper.class_.__name__} is needed, not a {type(value).__name__}")
    key = key_if_model(value)
    if column.primary_key and len(mapper.primary_key) == 1:
        return key
    return getattr(value, mapper.get_property_by_column(column).key)
