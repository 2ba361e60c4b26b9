"""Inserting a Django model's rows without instances, which are most of what bulk_create costs."""

from collections.abc import Sequence
from datetime import date
from itertools import chain
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from django.db import models
from django.db.models.signals import post_init, pre_init
from django.utils import timezone

from kalends.db.session import Row
from kalends.entities.shape import Values
from kalends.store import app_tables
from kalends.store.app_tables import TableName

_MOST_PARAMETERS = 10_000
_PLAIN_MODULES = {each.__module__ for each in (models.Field, models.ForeignKey, models.JSONField)}
_PLAIN_DEFAULTS = (dict, list, uuid4, date.today, timezone.now)


def is_only_values(model: Any) -> bool:
    """Whether it has a counter for a key, and no code of its own or of a field's to run."""
    meta = model._meta
    return (
        model.__init__ is models.Model.__init__
        and not (pre_init.has_listeners(model) or post_init.has_listeners(model))
        and meta.pk is meta.auto_field
        and all(map(_is_plain, meta.concrete_fields))
        and not all(map(_is_left_to_the_database, meta.concrete_fields))
    )


def insert_rows(model: Any, table: TableName, connection: Any, rows: Sequence[Values]) -> list[Row]:
    """Insert rows that all set the same fields, and return their keys."""
    columns = {
        field.column: _values_of(field, connection, rows)
        for field in model._meta.concrete_fields
        if field.attname in rows[0] or not _is_left_to_the_database(field)
    }
    values = list(zip(*columns.values(), strict=True))
    size = (connection.features.max_query_params or _MOST_PARAMETERS) // len(columns) or 1
    keys: list[Row] = []
    with connection.cursor() as cursor:
        for start in range(0, len(values), size):
            batch = values[start : start + size]
            sql = app_tables.insertion(table, list(columns), len(batch), model._meta.pk.column)
            cursor.execute(sql, list(chain.from_iterable(batch)))
            keys += cursor.fetchall()
    return keys


def is_stamped(field: Any) -> bool:
    return getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False)


def _values_of(field: Any, connection: Any, rows: Sequence[Values]) -> list[object]:
    """One column of the rows, as the driver takes it."""
    prepare = field.get_db_prep_save
    if is_stamped(field):
        return [prepare(field.pre_save(SimpleNamespace(), add=True), connection)] * len(rows)
    if field.attname in rows[0]:
        return [prepare(row[field.attname], connection) for row in rows]
    if field.has_default() and callable(field.default):
        return [prepare(field.get_default(), connection) for _ in rows]
    return [prepare(field.get_default(), connection)] * len(rows)


def _is_plain(field: Any) -> bool:
    """Whether its value, and its default, can be sent as a bare parameter."""
    default = field.default
    # The application's own function might give an expression, or a model's instance.
    is_known = not (field.has_default() and callable(default)) or default in _PLAIN_DEFAULTS
    is_sql = hasattr(field, "get_placeholder") or hasattr(default, "resolve_expression")
    return type(field).__module__ in _PLAIN_MODULES and is_known and not is_sql


def _is_left_to_the_database(field: Any) -> bool:
    is_counter = isinstance(field, models.AutoField)
    return is_counter or (field.has_db_default() and not (field.has_default() or is_stamped(field)))
