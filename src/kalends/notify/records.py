"""What a hub reports."""

import json
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from kalends.instants import maybe_datetime, to_datetime
from kalends.notify.notification import Notification
from kalends.store.deliveries import DeliveryRow


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    SUPPRESSED = "suppressed"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Receipt:
    key: str
    """The notification's idempotency key, or the one made for it."""
    duplicate: bool
    """The key had been accepted before, so this send delivers nothing."""
    tenant: str


@dataclass(frozen=True, slots=True)
class Delivery:
    """One notification on its way to one recipient through one channel."""

    id: int
    key: str
    tenant: str
    recipient: str
    channel: str
    state: DeliveryState
    attempts: int
    cause: str | None
    """Why it is not delivered."""
    run_id: int | None
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, row: DeliveryRow) -> "Delivery":
        return cls(
            row.id,
            row.key,
            row.tenant,
            row.recipient,
            row.channel,
            DeliveryState(row.state),
            row.attempts,
            row.cause,
            row.run_id,
            to_datetime(row.accepted_at),
            maybe_datetime(row.finished_at),
        )


@dataclass(frozen=True, slots=True)
class InboxItem:
    id: int
    key: str
    tenant: str
    recipient: str
    scope: tuple[str, str] | None
    category: str
    title: str
    body: str
    html: str | None
    data: dict[str, Any]
    created_at: datetime
    read_at: datetime | None

    @property
    def read(self) -> bool:
        return self.read_at is not None

    @classmethod
    def of(cls, row: DeliveryRow) -> "InboxItem":
        note = notification_in(row)
        return cls(
            row.id,
            row.key,
            row.tenant,
            row.recipient,
            note.scope,
            note.category,
            note.title,
            note.body,
            note.html,
            dict(note.data),
            to_datetime(row.accepted_at),
            maybe_datetime(row.read_at),
        )


def notification_in(row: DeliveryRow) -> Notification:
    return Notification.from_json(json.loads(row.content) | {"recipients": [row.recipient]})
