"""What a channel is, and what it is given."""

import re
import ssl
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from kalends.errors import InvalidInput
from kalends.notify.notification import Notification


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """One attempt to bring a notification to one recipient."""

    id: str
    """The same on every attempt, and on no other delivery: a receiver can drop repeats by it."""
    key: str
    tenant: str
    recipient: str
    address: Any = field(repr=False)
    notification: Notification
    """Its `recipients` hold only this one."""
    created_at: datetime
    attempt: int


class Channel(Protocol):
    """It may also have `name`, `needs_address`, `seats` and `close()`."""

    def deliver(self, message: Message, /) -> Awaitable[None] | None:
        """Return once it is delivered. `Fail` ends the delivery; any other exception retries it.

        Several threads call this at once.
        """


class Inbox:
    """Keeps notifications in the database, for `hub.inbox`. Acceptance itself delivers them."""

    name = "inbox"


def name_of(channel: object) -> str:
    return getattr(channel, "name", None) or type(channel).__name__.lower()


def needs_address(channel: Channel) -> bool:
    return getattr(channel, "needs_address", True)


def check_tls(tls: ssl.SSLContext | None) -> ssl.SSLContext | None:
    if tls is not None and not isinstance(tls, ssl.SSLContext):
        raise InvalidInput(
            f"tls must be an ssl.SSLContext, not {tls!r:.60}: the URL says whether TLS is used"
        )
    return tls


def by_name(channels: Iterable[Channel | Inbox]) -> dict[str, Channel | Inbox]:
    """Check a hub's channels."""
    if not isinstance(channels, Iterable) or not (listed := list(channels)):
        raise InvalidInput("channels must be a list of at least one, such as [Inbox()]")
    named: dict[str, Channel | Inbox] = {}
    for channel in listed:
        if isinstance(channel, type):
            raise InvalidInput(f"pass a channel, {channel.__name__}(...), and not its class")
        name, is_inbox = name_of(channel), isinstance(channel, Inbox)
        if not is_inbox and not callable(getattr(channel, "deliver", None)):
            raise InvalidInput(f"a {type(channel).__name__} has no deliver(), so is not a channel")
        if not isinstance(name, str) or not re.fullmatch(r"[\w-]{1,64}", name):
            raise InvalidInput(f"a channel's name is up to 64 letters, digits, - and _: {name!r}")
        if is_inbox != (name == Inbox.name):
            raise InvalidInput(f"Inbox, and no other channel, is named {Inbox.name!r}")
        if name in named:
            raise InvalidInput(f"two channels are named {name!r}: give one a name= of its own")
        named[name] = channel
    return named
