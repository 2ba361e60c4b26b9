"""Checks on the arguments that many calls share."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import TypeVar

from kalends.errors import InvalidInput
from kalends.limits import check_count, check_key, check_tenant
from kalends.model.policies import check_choice

T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)

_LARGEST_ID = 2**63 - 1


def iterated(values: Iterable[T], call: str) -> Iterator[T]:
    try:
        return iter(values)
    except TypeError:
        raise InvalidInput(f"{call} takes a list or other iterable, not {values!r:.60}") from None


def member(kind: type[E], value: str | None, what: str) -> E | None:
    if value is None:
        return None
    check_choice(value, what, *(each.value for each in kind))
    return kind(value)


def maybe_key(value: str | None, what: str) -> str | None:
    return None if value is None else check_key(value, what, may_be_empty=True)


def maybe_tenant(tenant: str | None) -> str | None:
    return None if tenant is None else check_tenant(tenant)


def record_id(value: object, what: str) -> int:
    """An id, given as itself or as the record that has it."""
    return check_count(getattr(value, "id", value), what, least=0, most=_LARGEST_ID)  # type: ignore[arg-type]
