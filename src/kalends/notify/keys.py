"""The key under which a notification is accepted."""

import hashlib
import uuid

from kalends.limits import KEY_CHARACTERS
from kalends.notify.notification import Notification
from kalends.tasks.context import Context


def immediate_key(notification: Notification) -> str:
    return notification.idempotency_key or str(uuid.uuid4())


def scheduled_key(notification: Notification, ctx: Context, *, across_tenants: bool) -> str:
    """Its own key, else its run's. A schedule's runs share a notification, so there both."""
    own = notification.idempotency_key
    if own and ctx.schedule_key is None:
        return own
    key = ctx.idempotency_key
    if not across_tenants:
        key = (key.partition("/")[2] if ctx.tenant else key).removeprefix("key:")
    if own:
        key = f"{own}:{key}"
    return key if len(key) <= KEY_CHARACTERS else hashlib.sha256(key.encode()).hexdigest()
