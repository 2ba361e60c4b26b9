"""What a table takes: checking values against it, and their way to JSON and back."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, date, datetime
from enum import EnumType
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_origin
from uuid import UUID

from kalends.calendars import find_zone
from kalends.db.borrowed import is_instance
from kalends.entities.placeholders import SLOT, Placeholder, may_have_placeholders, placeholder_in
from kalends.errors import InvalidInput, did_you_mean
from kalends.instants import to_datetime
from kalends.store.runs import Produced

if TYPE_CHECKING:
    from kalends.tasks.arguments import Codec

Values = dict[str, Any]

_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
_NAMED_LIKE_A_STATE = re.compile(r"(.*_)?(state|status|stage|phase|step)", re.IGNORECASE)


class Member(NamedTuple):
    """A name that a template may set: a column, or a reference that is kept in one."""

    attribute: str
    """The name under which a row is given the value."""
    type: Any = Any
    is_nullable: bool = True
    is_required: bool = False
    is_writable: bool = True
    length: int | None = None
    is_naive: bool | None = None
    """For a datetime, whether the column has no zone; None where either kind may do."""
    convert: Callable[[Any], Any] | None = None
    """Turns what else it accepts, such as the row that it refers to, into its type."""


class Shape:
    def __init__(self, name: str, members: Mapping[str, Member], key: Sequence[str]) -> None:
        self.name = name
        self.members = members
        self.key = tuple(key)
        """The members of the primary key."""
        self._required = {each.attribute for each in members.values() if each.is_required}
        self.likely_states = [
            name
            for name in sorted(self._required)
            if _NAMED_LIKE_A_STATE.fullmatch(name) and _can_hold_states(members[name])
        ]
        """The required columns that look as if a workflow will fill them."""
        # Those for which a stored value is not yet what the row is given.
        self._special = {
            name
            for name, each in members.items()
            if each.attribute != name or each.type is datetime
        }

    def dump(self, values: Values, filled: Collection[str] = ()) -> str:
        """Check a template's values. `filled` are columns that something else sets."""
        self._check_names(values, filled)
        fixed, varying = {}, {}
        for name, value in values.items():
            if placeholder := placeholder_in(value):
                self._check_placeholder(name, placeholder)
                varying[name] = placeholder.stored
            else:
                fixed[name] = self._converted(name, value)
        payload = self._codec.dump(fixed)
        for name, value in self._codec.load(payload).items():
            self._check_value(name, value)
        return _compact(json.loads(payload) | varying) if varying else payload

    def load(self, payload: str, slot: Produced | None) -> tuple[Values, list[str]]:
        """A row's values by attribute, and the members that the table no longer has."""
        values, lost = self._load_fixed(payload), list[str]()
        if values is None:
            stored = json.loads(payload)
            lost = sorted(stored.keys() - self._writable)
            kept = {name: value for name, value in stored.items() if name not in lost}
            varying = self._take_varying(kept, slot)
            values = self._codec.load(_compact(kept)) | varying
        for name in self._special.intersection(values):
            member, value = self.members[name], values.pop(name)
            if isinstance(value, datetime) and value.tzinfo:
                value = value.astimezone(UTC).replace(tzinfo=None if member.is_naive else UTC)
            values[member.attribute] = value
        return values, lost

    def key_text(self, key: Sequence[object]) -> str | None:
        """A primary key as JSON: its one value, or else a list. None if the table has no key."""
        if len(key) == 1 and type(key[0]) is int:
            return str(key[0])
        from pydantic_core import to_json

        return (
            to_json(key[0] if len(key) == 1 else key, bytes_mode="base64").decode() if key else None
        )

    def typed_key(self, key: object) -> Values:
        """The values of a primary key that is given as it is, or in its JSON form."""
        parts = key if isinstance(key, list | tuple) else [key]
        if len(parts) != len(self.key) or None in parts:
            raise InvalidInput(f"{key!r:.60} is neither a saved row of {self.name} nor its key")
        named = zip(self.key, parts, strict=True)
        given = {name: self._key_part(name, part) for name, part in named}
        typed = self._codec.load(self._codec.dump(given))
        return {name: _in_utc(typed[name]) for name in self.key}

    def row_key(self, key: object) -> str:
        """The one text for a primary key, in whatever form it is given."""
        return self.key_text(list(self.typed_key(key).values())) or ""

    def _key_part(self, name: str, part: object) -> object:
        is_digits = self.members[name].type is int and isinstance(part, str) and part.isdecimal()
        return int(str(part)) if is_digits else self._converted(name, part)

    def _load_fixed(self, payload: str) -> Values | None:
        """The quick way, for a template that has no placeholder and still fits."""
        try:
            values = None if may_have_placeholders(payload) else self._codec.load(payload)
        except InvalidInput:
            return None
        return values if values and values.keys() <= self._writable else None

    def _check_names(self, values: Values, filled: Collection[str]) -> None:
        named: dict[str, str] = {}
        for name in values:
            if name not in self.members:
                hint = did_you_mean(name, self._writable)
                raise InvalidInput(f"{self.name} has no member {name!r}{hint}")
            if name not in self._writable:
                raise InvalidInput(f"{self.name}.{name} is set by the database: leave it out")
            if (other := named.setdefault(self.members[name].attribute, name)) != name:
                raise InvalidInput(f"{other} and {name} are one column of {self.name}: give one")
        if missing := self._required.difference(named, filled):
            hint = ""
            if any(_can_hold_states(self.members[name]) for name in missing):
                hint = " (for a field that a workflow starts, register the workflow first)"
            raise InvalidInput(f"{self.name} needs a value for {', '.join(sorted(missing))}{hint}")

    def _check_placeholder(self, name: str, placeholder: Placeholder) -> None:
        fitting = (datetime, date, str, Any) if placeholder is SLOT else (str, int, UUID, Any)
        if self.members[name].type not in fitting:
            raise InvalidInput(f"{self.name}.{name} is not of a type that can hold {placeholder!r}")

    def _check_value(self, name: str, value: object) -> None:
        member, where = self.members[name], f"{self.name}.{name}"
        if isinstance(value, datetime) and member.is_naive is False and value.tzinfo is None:
            raise InvalidInput(f"{where}, {value}, is naive: give it a zone, such as tzinfo=UTC")
        if isinstance(value, str) and member.length and len(value) > member.length:
            raise InvalidInput(f"{where} holds {member.length} characters, not {len(value):,}")
        if isinstance(value, str) and "\x00" in value:
            raise InvalidInput(f"{where} holds a NUL character, which cannot be stored")

    def _converted(self, name: str, value: object) -> object:
        convert = self.members[name].convert
        return key_if_model(convert(value) if convert else value)

    def _take_varying(self, stored: Values, slot: Produced | None) -> Values:
        varying = {}
        for name, value in list(stored.items()):
            if placeholder := placeholder_in(value):
                if slot is None:
                    raise InvalidInput(f"{placeholder!r} has a value only in a schedule's template")
                varying[name] = _value_of(placeholder, self.members[name].type, slot)
                del stored[name]
        return varying

    @cached_property
    def _writable(self) -> set[str]:
        return {name for name, member in self.members.items() if member.is_writable}

    @cached_property
    def _codec(self) -> "Codec":
        from kalends.tasks.arguments import Codec

        annotations = {
            name: member.type | None if member.is_nullable else member.type
            for name, member in self.members.items()
        }
        return Codec(self.name, annotations, takes_others=False)


def key_if_model(value: Any) -> Any:
    """The primary key of an instance of a SQLAlchemy or Django model; any other value as it is."""
    if is_instance(value, "django.db.models", "Model"):
        key = None if value._state.adding else value.pk
    elif state := getattr(value, "_sa_instance_state", None):
        key = state.identity[0] if state.identity and len(state.identity) == 1 else state.identity
    else:
        return value
    if key is None:
        raise InvalidInput(f"this {type(value).__name__} is not saved yet: save or flush it first")
    return key


def _can_hold_states(member: Member) -> bool:
    kind = member.type
    return kind in (str, Any) or isinstance(kind, EnumType) or get_origin(kind) is Literal


def _in_utc(value: object) -> object:
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


def _value_of(placeholder: Placeholder, kind: Any, slot: Produced) -> object:
    if placeholder is not SLOT:
        return kind(slot.tenant) if kind in (int, UUID) else slot.tenant
    instant = to_datetime(slot.slot or 0)
    if kind is date:
        return instant.astimezone(find_zone(slot.zone or "UTC")).date()
    return instant if kind is datetime else instant.isoformat()
