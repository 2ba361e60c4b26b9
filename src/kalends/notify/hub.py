"""The Hub: where an application sends, schedules and tracks notifications."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from kalends.app.scheduler import Scheduler
from kalends.db.session import Session
from kalends.errors import Conflict, InvalidInput, NotFound, did_you_mean
from kalends.instants import duration
from kalends.limits import check_count, check_key, check_tenant
from kalends.model.runs import NewRun, Run, When
from kalends.model.targets import Target
from kalends.notify import accepting, pruning
from kalends.notify.accepting import HAND_OVER_TASK, Offer
from kalends.notify.calling import in_tenant, on_thread
from kalends.notify.channels import Channel, Inbox, by_name, needs_address
from kalends.notify.courier import Courier
from kalends.notify.grouping import Groups
from kalends.notify.keys import immediate_key, scheduled_key
from kalends.notify.notification import Notification
from kalends.notify.preferences import Preferences, person
from kalends.notify.records import Delivery, DeliveryState, InboxItem, Receipt
from kalends.operations.choices import maybe_tenant, member, record_id
from kalends.operations.runs import RunName
from kalends.store import deliveries, notifications
from kalends.tasks.context import Context
from kalends.tasks.signals import Wait
from kalends.tasks.task import Task

if TYPE_CHECKING:
    from kalends.notify.aio import AsyncHub

RETRIES = (
    timedelta(seconds=5),
    *(timedelta(minutes=minutes) for minutes in (1, 5, 30)),
    *(timedelta(hours=hours) for hours in (1, 2, 5, 10, 20)),
)

_QUEUE = "notify"
_HAND_OVERS_AT_ONCE = 2_000
"""Two full claims, so that one is being prepared while the other is being committed."""
_RECHECK_HELD_KEY = timedelta(seconds=2)
_PAGE = 100


class Hub:
    def __init__(
        self,
        app: Scheduler,
        channels: Iterable[Channel | Inbox] | None = None,
        *,
        addresses: Callable[..., Any] | None = None,
        accept: Callable[..., Any] | None = None,
        attempts: int = 5,
        retries: Iterable[timedelta | float] = RETRIES,
        retention: timedelta | None = timedelta(days=90),
    ) -> None:
        """`attempts` bounds a scheduled hand-over; `retries` are the pauses of each delivery."""
        if not isinstance(app, Scheduler):
            raise InvalidInput(f"a Hub takes the Scheduler first, not a {type(app).__name__}")
        self._runs, self._core = app.runs, app.core
        if app.core.notifications is not None:
            raise Conflict("this app already has a Hub: use that one")
        if accept is not None and (channels or addresses is not None):
            raise InvalidInput("accept= delivers by itself: leave out channels= and addresses=")
        self._own_accept = None if accept is None else in_tenant(accept, "accept")
        self._channels = {}
        if accept is None:
            self._channels = by_name([Inbox()] if channels is None else channels)
        self._groups = Groups(self._accept_group)
        self.preferences = Preferences(app.core, self._check_channel)
        kept = None if retention is None else duration(retention, "retention", least=0)
        couriers = self._couriers(addresses, retries)

        hand_over = self._hand_over if accept is None else self._hand_over_to_own
        app.core.add_task(Task(hand_over, HAND_OVER_TASK, queue=_QUEUE, attempts=attempts))
        if accept is None:
            app.core.seats[_QUEUE] = _HAND_OVERS_AT_ONCE
        for courier in couriers:
            app.core.add_task(courier.task)
            app.core.seats[courier.task.queue] = courier.seats
        app.core.on_close += [c.close for c in self._channels.values() if hasattr(c, "close")]
        app.core.chores.append(partial(pruning.prune, retention=kept))
        app.core.notifications = self

    @cached_property
    def aio(self) -> "AsyncHub":
        from kalends.notify.aio import AsyncHub

        return AsyncHub(self)

    def send(self, notification: Notification, *, tenant: str = "", tx: object = None) -> Receipt:
        """Accept it now. Inboxes have it on return; workers see to the other channels."""
        return self.send_many([notification], tenant=tenant, tx=tx)[0]

    def send_many(
        self, notifications: Iterable[Notification], *, tenant: str = "", tx: object = None
    ) -> list[Receipt]:
        """The same for many, in one transaction."""
        check_tenant(tenant)
        if not isinstance(notifications, Iterable):
            raise InvalidInput(f"send_many takes a list, not a {type(notifications).__name__}")
        offers = [Offer(tenant, immediate_key(self._checked(each)), each) for each in notifications]
        if self._own_accept is None:
            with self._core.db.transaction(tx) as session:
                return self._accept(session, offers)
        keyed = [replace(note, idempotency_key=key) for _, key, note in offers]
        if tx is None and not (self._core.db.ambient and self._core.db.ambient()):
            for note in keyed:
                self._own_accept(note, tenant)
        else:  # A call cannot be rolled back, so a run makes it after the commit.
            self._runs.add_many([NewRun(self.target(note), tenant=tenant) for note in keyed], tx=tx)
        return [Receipt(offer.key, duplicate=False, tenant=tenant) for offer in offers]

    def target(self, notification: Notification) -> Target:
        """For a `Schedule`, which then sends the notification once for each slot."""
        return Target(HAND_OVER_TASK, self._checked(notification).request_text())

    def schedule(
        self,
        notification: Notification,
        at: When | None = None,
        *,
        key: str | None = None,
        expires: When | None = None,
        replace: bool = False,
        tenant: str = "",
        tx: object = None,
    ) -> Run:
        """Store a run that sends the notification when due. The options are `app.runs.add`'s."""
        target = self.target(notification)
        return self._runs.add(
            target, at=at, key=key, expires=expires, replace=replace, tenant=tenant, tx=tx
        )

    def get(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        """A scheduled notification's run. `Notification.from_json` reads its `arguments`."""
        found = self._runs.get(run, tenant=tenant, tx=tx)
        if found.task != HAND_OVER_TASK:
            raise NotFound(f"run {found.id} is for {found.task}, and not a scheduled notification")
        return found

    def cancel(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        return self._runs.cancel(self.get(run, tenant=tenant, tx=tx), tx=tx)

    def reschedule(
        self,
        run: RunName,
        at: When | None,
        *,
        expires: When | None = None,
        tenant: str | None = None,
        tx: object = None,
    ) -> Run:
        found = self.get(run, tenant=tenant, tx=tx)
        return self._runs.reschedule(found, at, expires=expires, tx=tx)

    def deliveries(
        self,
        key: str | Receipt | None = None,
        *,
        tenant: str | None = None,
        state: str | None = None,
        limit: int | None = None,
        after: int | Delivery | None = None,
    ) -> list[Delivery]:
        """Newest first: all of one notification's or, with no key, a page of everyone's."""
        if isinstance(key, Receipt):
            tenant = key.tenant if tenant is None else tenant
            key = key.key
        if key is None and limit is None:
            limit = _PAGE
        tenant, wanted = maybe_tenant(tenant), member(DeliveryState, state, "state")
        with self._core.db.session() as session:
            id = None
            if key is not None:  # Ids start at 1, so an unknown key matches nothing.
                id = notifications.id_of(session, tenant or "", check_key(key)) or 0
            rows = deliveries.page(
                session, id, tenant, wanted and wanted.value, **_paging(limit, after)
            )
        return list(map(Delivery.of, rows))

    def inbox(
        self,
        recipient: str,
        *,
        tenant: str = "",
        unread_only: bool = False,
        limit: int | None = None,
        after: int | InboxItem | None = None,
    ) -> list[InboxItem]:
        """Newest first. To page, give a `limit`, and the last of the page before as `after`."""
        who = person(tenant, recipient)
        with self._core.db.session() as session:
            rows = deliveries.inbox(session, *who, unread_only=unread_only, **_paging(limit, after))
        return list(map(InboxItem.of, rows))

    def unread_count(self, recipient: str, *, tenant: str = "") -> int:
        with self._core.db.session() as session:
            return deliveries.count_unread(session, *person(tenant, recipient))

    def mark_read(
        self,
        recipient: str,
        ids: Iterable[int | InboxItem] | int | InboxItem | None = None,
        *,
        tenant: str = "",
        tx: object = None,
    ) -> int:
        """Mark some of the recipient's items, or else all, and return how many were unread."""
        listed = ids if isinstance(ids, Iterable) else [ids]
        chosen = None if ids is None else [record_id(each, "an item's id") for each in listed]
        with self._core.db.session(tx) as session:
            return deliveries.mark_read(session, *person(tenant, recipient), chosen)

    def _accept(self, session: Session, offers: Sequence[Offer]) -> list[Receipt]:
        trace = self._core.current_trace() if self._core.current_trace else None
        return accepting.accept(session, offers, list(self._channels), trace)

    def _accept_group(self, offers: Sequence[Offer]) -> None:
        """Waiting for one key would hold up the whole group, and all who send its other keys."""
        with self._core.db.transaction() as session, notifications.without_waiting(session):
            self._accept(session, offers)

    async def _hand_over(self, ctx: Context, **stored: Any) -> None:
        note = Notification.from_json(stored)
        key = scheduled_key(note, ctx, across_tenants=False)
        try:
            await self._groups.join(Offer(ctx.tenant, key, note))
        except notifications.KeyIsHeld:
            raise Wait(recheck=_RECHECK_HELD_KEY) from None

    async def _hand_over_to_own(self, ctx: Context, **stored: Any) -> None:
        assert self._own_accept
        note = Notification.from_json(stored)
        key = scheduled_key(note, ctx, across_tenants=True)
        await on_thread(self._own_accept, replace(note, idempotency_key=key), ctx.tenant)

    def _couriers(
        self, addresses: Callable[..., Any] | None, retries: Iterable[timedelta | float]
    ) -> list[Courier]:
        if not isinstance(retries, Iterable):
            raise InvalidInput(f"retries must be a list of pauses, not {retries!r:.60}")
        pauses = [duration(pause, "each of the retries", least=0) for pause in retries]
        look_up = in_tenant((lambda _: None) if addresses is None else addresses, "addresses")
        outward = {name: c for name, c in self._channels.items() if not isinstance(c, Inbox)}
        for name, channel in outward.items():
            if addresses is None and needs_address(channel):
                raise InvalidInput(f"the channel {name!r} needs addresses: pass addresses=")
        return [Courier(self._core, channel, look_up, pauses) for channel in outward.values()]

    def _checked(self, notification: Notification) -> Notification:
        if not isinstance(notification, Notification):
            raise InvalidInput(f"expected a Notification, not {notification!r:.60}")
        for name in notification.channels or ():
            self._check_channel(name)
        return notification

    def _check_channel(self, name: str) -> None:
        if self._own_accept is None and name not in self._channels:
            hint = did_you_mean(name, self._channels) or f": it has {', '.join(self._channels)}"
            raise InvalidInput(f"the hub has no channel {name!r}{hint}")


def _paging(limit: int | None, after: object) -> dict[str, Any]:
    after_id = None if after is None else record_id(after, "after")
    return {"limit": None if limit is None else check_count(limit, "limit"), "after": after_id}
