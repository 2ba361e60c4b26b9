"""A notification, and the versioned JSON in which it waits."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from kalends.calendars.arguments import read_flag
from kalends.errors import InvalidInput
from kalends.limits import PAYLOAD_BYTES, check_key
from kalends.model.targets import check_payload_shape, check_payload_size

FORMAT_VERSION = 1

_WHAT = "a notification's contents"


@dataclass(frozen=True, slots=True, kw_only=True)
class Notification:
    """One message for some recipients. It is checked when it is built."""

    title: str
    recipients: Sequence[str]
    body: str = ""
    html: str | None = None
    """For channels that can show it, beside `body`."""
    category: str = "general"
    """What preferences are matched against, such as "digest.morning"."""
    scope: tuple[str, str] | None = None
    """What it is about, as a kind and an id."""
    data: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """JSON values, for programs that read it."""
    channels: Sequence[str] | None = None
    """The names of the channels to use; all of the hub's by default."""
    urgent: bool = False
    """Whether it goes out during quiet hours."""
    idempotency_key: str | None = None

    def __post_init__(self) -> None:
        texts = (self.title, self.body, "" if self.html is None else self.html)
        for text in texts:
            if not isinstance(text, str):
                raise InvalidInput(f"title, body and html must be strings, not {text!r:.60}")
        check_key(self.category, "category")
        read_flag(self.urgent, "urgent")
        if self.idempotency_key is not None:
            check_key(self.idempotency_key, "idempotency_key")
        keep = object.__setattr__
        keep(self, "recipients", _names(self.recipients, "recipients"))
        keep(self, "data", _plain(self.data))
        if self.channels is not None:
            keep(self, "channels", _names(self.channels, "channels"))
        if self.scope is not None:
            keep(self, "scope", _scope(self.scope))
        check_payload_size(sum(map(len, texts)), _WHAT)  # Before the work of encoding them.
        try:
            check_payload_size(len(self._dump(_FIELDS)), _WHAT)
        except PydanticSerializationError as error:
            raise InvalidInput(f"{_WHAT} cannot be stored: {error}") from None

    def request_text(self) -> str:
        """The stored form of all of it."""
        return self._dump(_FIELDS).decode()

    def content_text(self) -> str:
        """The stored form of what its deliveries share. No recipient learns of the others."""
        return self._dump(_CONTENT).decode()

    def _dump(self, names: Iterable[str]) -> bytes:
        stored = {"version": FORMAT_VERSION, "title": self.title}
        for name in names:
            if value := getattr(self, name):
                stored[name] = value
        return to_json(stored)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Notification":
        """Read a stored form, such as the `arguments` of a scheduled notification's run."""
        if not isinstance(stored, Mapping):
            raise InvalidInput(f"a stored notification is a mapping, not a {type(stored).__name__}")
        given = dict(stored)
        if (version := given.pop("version", None)) != FORMAT_VERSION:
            raise InvalidInput(
                f"the notification has format version {version!r:.20}, and this Kalends knows "
                f"only {FORMAT_VERSION}: upgrade Kalends"
            )
        try:
            return cls(**given)
        except TypeError as error:
            raise InvalidInput(f"the stored fields are not a notification's: {error}") from None


_FIELDS = tuple(each.name for each in fields(Notification))
_CONTENT = tuple(n for n in _FIELDS if n not in ("recipients", "channels", "idempotency_key"))


def _names(given: Iterable[str], what: str) -> tuple[str, ...]:
    if not isinstance(given, Iterable):
        raise InvalidInput(f"{what} must be a list of strings, not {given!r:.60}")
    names: dict[str, None] = {}
    for name in [given] if isinstance(given, str) else given:
        names[check_key(name, f"one of the {what}")] = None
        if len(names) > PAYLOAD_BYTES // 4:  # Each takes four bytes or more.
            check_payload_size(4 * len(names), _WHAT)
    if not names:
        raise InvalidInput(f"{what} must not be empty")
    return tuple(names)


def _scope(given: object) -> tuple[str, str]:
    if not isinstance(given, (tuple, list)) or len(given) != 2:
        raise InvalidInput(f"scope must be a kind and an id, as in ('user', '7'): {given!r:.60}")
    return check_key(given[0], "a scope's kind"), check_key(given[1], "a scope's id")


def _plain(data: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that JSON gives back unchanged."""
    if data == {}:
        return {}
    if not isinstance(data, Mapping):
        raise InvalidInput(f"data must be a mapping, not {data!r:.60}")
    check_payload_shape({"data": dict(data)}, _WHAT)
    try:
        copy: dict[str, Any] = json.loads(json.dumps(dict(data), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"data must hold only JSON values: {error}") from None
    if copy != data:
        raise InvalidInput("data would not survive JSON: use lists, and strings as keys")
    return copy
