"""What Kalends reads from an application's user object."""

from collections.abc import Mapping
from uuid import UUID

from kalends.limits import KEY_CHARACTERS, storable


def is_somebody(user: object) -> bool:
    """A missing header or session tends to arrive as "" or {}, which is nobody."""
    return bool(user) and bool(_field(user, "is_authenticated", True))


def id_of(user: object) -> str | None:
    """The recipient whose inbox is this person's own."""
    return _first(user, "id", "pk")


def name_of(user: object) -> str:
    """What a change is recorded under. Never the `repr`, which may hold a secret."""
    name = _first(user, "username", "email", "name", "id", "pk")
    if name is None:
        has_words = type(user).__str__ is not object.__str__
        name = str(user) if has_words else type(user).__name__
    return storable(name, KEY_CHARACTERS)


def _first(user: object, *fields: str) -> str | None:
    if isinstance(user, str | int | UUID):
        return str(user)
    for field in fields:
        value = _field(user, field)
        if isinstance(value, str | int | UUID) and value != "":
            return str(value)
    return None


def _field(user: object, name: str, default: object = None) -> object:
    return user.get(name, default) if isinstance(user, Mapping) else getattr(user, name, default)
