"""What Kalends reads from an application's user object."""

from collections.abc import Mapping
from uuid import UUID

from kalends.limits import KEY_CHARACTERS, storable


def is_somebody(user: object) -> bool:
    return user is not None and getattr(user, "is_authenticated", True) is not False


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
        value = user.get(field) if isinstance(user, Mapping) else getattr(user, field, None)
        if isinstance(value, str | int | UUID) and value != "":
            return str(value)
    return None
