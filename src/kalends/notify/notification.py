"""A notification, and the versioned JSON in which it waits."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from kalends.calendars.arguments import read_flag
from kalends.errors import InvalidInput
from kalends.limits import PAYLOAD_BYTES, check_key
from kalends.model.targets import check_payload_shape, check_payload_size

FORMAT_VERSION = 1

_WHAT = "a notification's contents"
_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode


@dataclass(frozen=True, kw_only=True)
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
        for name in ("title", "body") if self.html is None else ("title", "body", "html"):
            if not isinstance(text := getattr(self, name), str):
                raise InvalidInput(f"{name} must be a string, not {text!r:.60}")
        check_key(self.category, "category")
        read_flag(self.urgent, "urgent")
        if self.idempotency_key is not None:
            check_key(self.idempotency_key, "idempotency_key")
        vars(self).update(
            recipients=_names(self.recipients, "recipients"),
            channels=None if self.channels is None else _names(self.channels, "channels"),
            scope=None if self.scope is None else _scope(self.scope),
            data=_plain(self.data),
        )
        self.to_text()

    def to_text(self, *, without: Iterable[str] = ()) -> str:
        """The stored form, which leaves out defaults."""
        stored = {"version": FORMAT_VERSION}
        stored |= {name: value for name, value in vars(self).items() if value or name == "title"}
        for name in without:
            stored.pop(name, None)
        check_payload_size(len(self.title) + len(self.body) + len(self.html or ""), _WHAT)
        text = _encode(stored)
        try:
            check_payload_size(len(text.encode()), _WHAT)
        except UnicodeEncodeError as error:
            found = error.object[error.start]
            raise InvalidInput(f"{_WHAT} hold {found!r}, which cannot be stored") from None
        return text

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Notification":
        """Read a stored form, such as the `arguments` of a scheduled notification's run."""
        given = dict(stored)
        if (version := given.pop("version", None)) != FORMAT_VERSION:
            raise InvalidInput(
                f"the notification has format version {version!r:.20}, and this Kalends knows "
                f"only {FORMAT_VERSION}: upgrade Kalends"
            )
        for name in given.keys() - _FIELDS:
            raise InvalidInput(f"a notification has no field {name!r:.60}")
        for name in {"title", "recipients"} - given.keys():
            raise InvalidInput(f"a notification needs the field {name!r}")
        return cls(**given)


_FIELDS = frozenset(each.name for each in fields(Notification))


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
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InvalidInput(f"scope must be a kind and an id, as in ('user', '7'): {given!r:.60}")
    return check_key(given[0], "a scope's kind"), check_key(given[1], "a scope's id")


def _plain(data: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that JSON gives back unchanged."""
    if not isinstance(data, Mapping):
        raise InvalidInput(f"data must be a mapping, not {data!r:.60}")
    if not data:
        return {}
    check_payload_shape({"data": dict(data)}, _WHAT)
    try:
        copy: dict[str, Any] = json.loads(_encode(dict(data)))
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"data must hold only JSON values: {error}") from None
    if copy != data:
        raise InvalidInput("data would not survive JSON: use lists, and strings as keys")
    return copy
