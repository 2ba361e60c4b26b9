"""A Django model."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property, partial, wraps
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import connections, models, router, transaction
from django.db.models.signals import post_save, pre_save
from django.utils import timezone

from kalends.db.borrowed import borrow
from kalends.db.borrowed_django import BorrowedDjango
from kalends.db.database import Database
from kalends.db.session import Row, Session
from kalends.entities.django_rows import insert_rows, is_only_values, is_stamped
from kalends.entities.django_transaction import Django, atomically
from kalends.entities.shape import Member, Shape, Values, key_if_model
from kalends.entities.table import Table, Watcher, insert_in_groups, is_watched, unwatched
from kalends.errors import InvalidInput
from kalends.store.app_tables import TableName
from kalends.worker.transactions import Unit

# A subclass comes before its base.
_TYPES: dict[Any, type] = {
    models.BooleanField: bool,
    models.IntegerField: int,
    models.FloatField: float,
    models.DecimalField: Decimal,
    models.CharField | models.TextField: str,
    models.DateTimeField: datetime,
    models.DateField: date,
    models.TimeField: time,
    models.DurationField: timedelta,
    models.UUIDField: UUID,
    models.BinaryField: bytes,
}

_watchers: dict[type, tuple[Watcher, ...]] = {}


class DjangoTable(Table):
    def __init__(self, model: Any) -> None:
        self._model = model
        # Django's own way to name a schema is db_table = '"schema"."table"'.
        schema, _, name = model._meta.db_table.strip('"').rpartition('"."')
        self.name = TableName(name, schema or None)
        self.library = Django(partial(router.db_for_write, model))

    def shape(self, session: Session) -> Shape:
        return self._shape

    def declared_shape(self) -> Shape:
        return self._shape

    def transaction(self, db: Database, tx: object) -> AbstractContextManager[Session]:
        link = borrow(connections[router.db_for_write(self._model)] if tx is None else tx)
        if not isinstance(link, BorrowedDjango):
            raise InvalidInput(f"for the Django model {self._shape.name}, tx= must be Django's")
        return atomically(db, link.connection)

    def insert(self, unit: Unit, rows: Sequence[Values]) -> list[Row]:
        rows = rows if settings.USE_TZ else list(map(_in_local_time, rows))
        is_only_columns = self._is_only_columns()
        if is_only_columns and is_only_values(self._model):
            return insert_in_groups(rows, partial(insert_rows, self._model, self.name, unit.tx))
        items = [self._model(**row) for row in rows]
        if is_only_columns:
            self._model._base_manager.using(unit.tx.alias).bulk_create(items)
        else:
            with unwatched(items):
                for item in items:
                    item.save(force_insert=True, using=unit.tx.alias)
        return [tuple(getattr(item, name) for name in self._shape.key) for item in items]

    def lock(self, unit: Unit, key: Values) -> Any:
        rows = self._model._base_manager.using(unit.tx.alias).filter(**key)
        item = rows.select_for_update(no_key=unit.tx.features.has_select_for_no_key_update).first()
        if item is not None:
            item._state.kalends_saved = {}
            _note_saved(item)
        return item

    def save(self, unit: Unit, item: Any) -> None:
        if item.pk is None:  # It was deleted, and saving would bring it back.
            return
        # save() writes every field, which would undo what was written with a query meanwhile.
        saved = item._state.kalends_saved
        unchanged = [name for name, value in saved.items() if getattr(item, name) == value]
        if len(unchanged) < len(saved):
            item.refresh_from_db(unit.tx.alias, unchanged)
            item.save(using=unit.tx.alias)

    def key_of(self, row: Any, shape: Shape) -> object:
        return key_if_model(row) if isinstance(row, self._model) else super().key_of(row, shape)

    def show(self, row: Any, field: str, value: object) -> None:
        if isinstance(row, self._model):
            setattr(row, field, value)

    def watch(self, watcher: Watcher) -> Callable[[], None]:
        model = self._model
        if model not in _watchers:
            model.save_base = _watched_save(model)
        _watchers[model] = (*_watchers.get(model, ()), watcher)

        def unwatch() -> None:
            _watchers[model] = tuple(each for each in _watchers[model] if each is not watcher)
            if not _watchers[model]:
                model.save_base = model.save_base.__wrapped__
                del _watchers[model]

        return unwatch

    @cached_property
    def _shape(self) -> Shape:
        meta = self._model._meta
        members = {}
        for field in meta.concrete_fields:
            members[field.name] = members[field.attname] = _member(field)
        return Shape(self._model.__name__, members, [field.attname for field in meta.pk_fields])

    def _is_only_columns(self) -> bool:
        """Whether saving does nothing that bulk_create leaves out."""
        model = self._model
        is_heard = pre_save.has_listeners(model) or post_save.has_listeners(model)
        is_special = model._meta.parents or model._meta.order_with_respect_to
        return model.save is models.Model.save and not (is_heard or is_special)


def _watched_save(model: Any) -> Callable[..., None]:
    """Not a signal: Django sends post_save only after a lone save() has committed."""
    save_base = model.save_base

    @wraps(save_base)
    def save(item: Any, *args: Any, **options: Any) -> None:
        alias = options.get("using") or router.db_for_write(type(item), instance=item)
        if not is_watched(item) or not _is_new(model, item, alias):
            save_base(item, *args, **options)
            _note_saved(item, options.get("update_fields"))
            return
        watchers = [each for each in _watchers.get(model, ()) if each.hears(connections[alias])]
        for watcher in watchers:
            watcher.before_insert(item)
        with transaction.atomic(alias):
            save_base(item, *args, **options)
            for watcher in watchers:
                watcher.after_insert(connections[alias], [item])

    return save


def _is_new(model: Any, item: Any, alias: str) -> bool:
    if item.pk is None:
        return True
    return item._state.adding and not model._base_manager.using(alias).filter(pk=item.pk).exists()


def _note_saved(instance: Any, update_fields: Any = None) -> None:
    """Remember what a body has saved by itself, so that an F() is not applied a second time."""
    if (saved := getattr(instance._state, "kalends_saved", None)) is not None:
        for field in instance._meta.concrete_fields:
            if not update_fields or {field.name, field.attname} & update_fields:
                value = getattr(instance, field.attname)
                saved[field.attname] = deepcopy(value) if isinstance(value, dict | list) else value


def _member(field: Any) -> Member:
    stored = field
    while stored.is_relation:
        stored = stored.target_field
    is_filled = (
        field.has_default()
        or field.has_db_default()
        or field.generated
        or field.auto_created
        or isinstance(field, models.AutoField)
        or is_stamped(field)
        or (field.blank and field.empty_strings_allowed)
    )
    return Member(
        field.attname,
        next((kind for base, kind in _TYPES.items() if isinstance(stored, base)), Any),
        field.null,
        is_required=not (field.null or is_filled),
        is_writable=not field.generated,
        length=stored.max_length if isinstance(stored, models.CharField) else None,
        is_naive=False if settings.USE_TZ else None,
        convert=partial(_referred_value, field) if field.is_relation else None,
    )


def _referred_value(field: Any, value: Any) -> Any:
    if not isinstance(value, models.Model):
        return value
    if not isinstance(value, field.related_model._meta.concrete_model):
        wanted = field.related_model.__name__
        raise InvalidInput(f"{field.name} must be a {wanted}, not a {type(value).__name__}")
    key_if_model(value)
    return getattr(value, field.target_field.attname)


def _in_local_time(row: Values) -> Values:
    """Without USE_TZ, Django keeps times naive, in the project's zone."""
    return {
        name: timezone.make_naive(value) if isinstance(value, datetime) and value.tzinfo else value
        for name, value in row.items()
    }
