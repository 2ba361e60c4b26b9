"""Notifications: accepted once, then delivered to each recipient on each channel."""

from importlib import import_module
from typing import TYPE_CHECKING

from kalends.notify.channels import Channel, Inbox, Message
from kalends.notify.channels.smtp import Email
from kalends.notify.hub import Hub
from kalends.notify.notification import Notification
from kalends.notify.preferences import Preference, QuietHours
from kalends.notify.records import Delivery, DeliveryState, InboxItem, Receipt

if TYPE_CHECKING:
    from kalends.notify.channels.apprise import Apprise
    from kalends.notify.channels.webhook import Endpoint, Webhook

__all__ = [
    "Apprise",
    "Channel",
    "Delivery",
    "DeliveryState",
    "Email",
    "Endpoint",
    "Hub",
    "Inbox",
    "InboxItem",
    "Message",
    "Notification",
    "Preference",
    "QuietHours",
    "Receipt",
    "Webhook",
]

_IN_THE_EXTRA = {"Apprise": "apprise", "Endpoint": "webhook", "Webhook": "webhook"}


def __getattr__(name: str) -> object:
    if name not in _IN_THE_EXTRA:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.channels.{_IN_THE_EXTRA[name]}"), name)
