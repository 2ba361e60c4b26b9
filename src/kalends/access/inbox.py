"""`app.acting_as(user).inbox`."""

import builtins
from collections.abc import Iterable
from typing import Any

from kalends.access.permit import Person
from kalends.errors import Denied


class ActingInbox:
    """A person's own inbox, which is the default recipient, and nobody else's."""

    def __init__(self, person: Person) -> None:
        self._person = person

    def list(
        self,
        recipient: str | None = None,
        *,
        tenant: str = "",
        unread_only: bool = False,
        limit: int = 100,
        after: Any = None,
    ) -> builtins.list[Any]:
        hub, recipient, tenant = self._open("read", recipient, tenant)
        if hub is None:
            return []
        return [
            *hub.inbox(recipient, tenant=tenant, unread_only=unread_only, limit=limit, after=after)
        ]

    def unread_count(self, recipient: str | None = None, *, tenant: str = "") -> int:
        hub, recipient, tenant = self._open("read", recipient, tenant)
        return 0 if hub is None else int(hub.unread_count(recipient, tenant=tenant))

    def mark_read(
        self,
        recipient: str | None = None,
        ids: Iterable[int] | None = None,
        *,
        tenant: str = "",
        tx: object = None,
    ) -> int:
        hub, recipient, tenant = self._open("update", recipient, tenant)
        return 0 if hub is None else int(hub.mark_read(recipient, ids, tenant=tenant, tx=tx))

    def _open(self, action: str, recipient: str | None, tenant: str) -> tuple[Any, str, str]:
        """The hub, or None where there is nothing to see; then whose inbox, in which tenant."""
        permit = self._person.permit()
        meant = permit.locate("inbox", action, tenant=tenant)
        if meant is None:
            return None, "", tenant
        rules = [grant.rule for grant in permit.grants("inbox", action, tenant=meant)]
        own = [*filter(None, map(permit.recipient, rules))]
        recipient = next(iter(own), None) if recipient is None else recipient
        is_open = recipient in own or any(rule.opens_every_inbox for rule in rules)
        if recipient is None or not is_open:
            raise Denied(f"no rule lets you {action} the inbox of {recipient!r:.200}")
        return self._person.core.notifications, recipient, meant
