"""Template values that differ from row to row."""

from enum import Enum

_MARK = "$kalends"


class Placeholder(Enum):
    SLOT = "slot"
    TENANT = "tenant"

    @property
    def stored(self) -> dict[str, str]:
        return {_MARK: self.value}

    def __repr__(self) -> str:
        return f"kalends.{self.name}"


SLOT = Placeholder.SLOT
"""Stands for each row's slot. A date column gets the slot's day in the schedule's zone."""
TENANT = Placeholder.TENANT
"""Stands for the schedule's tenant."""


def placeholder_in(value: object) -> Placeholder | None:
    """The placeholder that a value is, or is the stored form of."""
    if type(value) is dict and _MARK in value:
        return next((each for each in Placeholder if each.stored == value), None)
    return value if isinstance(value, Placeholder) else None


def may_have_placeholders(payload: str) -> bool:
    return _MARK in payload
