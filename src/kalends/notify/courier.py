"""Delivering through one channel: the handler of a run for each recipient."""

import hashlib
import json
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from kalends.errors import InvalidInput, StoreUnavailable
from kalends.instants import DAY, SECOND, Micros, to_datetime
from kalends.limits import check_count, storable
from kalends.notify.accepting import delivery_task
from kalends.notify.calling import finished, on_thread
from kalends.notify.channels import Channel, Message, name_of, needs_address
from kalends.notify.notification import Notification
from kalends.notify.preferences import objection, quiet_hours_of, rules_of
from kalends.notify.records import DeliveryState, notification_in
from kalends.notify.redacting import redact, secrets_in
from kalends.notify.shares import Shares
from kalends.operations.core import Core
from kalends.store import deliveries
from kalends.store.deliveries import DeliveryRow
from kalends.tasks.context import Context
from kalends.tasks.signals import Fail, Retry, Wait
from kalends.tasks.task import Task
from kalends.threads import sleep

_SEATS = 20
_SEATS_PER_RECIPIENT = 4
_STUCK_SECONDS = 600
_SECONDS_BETWEEN_WRITES = 0.5


class _Outcome(NamedTuple):
    state: DeliveryState
    cause: str | None = None
    signal: Exception | None = None
    """What to tell the worker, if the run is not to succeed."""
    tried: bool = True


class Courier:
    def __init__(
        self,
        core: Core,
        channel: Channel,
        addresses: Callable[[str, str], Mapping[str, Any] | None],
        retries: Sequence[Micros],
    ) -> None:
        self._core = core
        self._channel = channel
        self._name = name_of(channel)
        self._addresses = addresses
        self._retries = retries
        self.seats = check_count(getattr(channel, "seats", _SEATS), "seats", most=10_000)
        self._shares = Shares(min(_SEATS_PER_RECIPIENT, 1 + self.seats // 8))
        self.task: Task[..., Any] = Task(
            # Only an `async def` can be given both kinds of scope.
            self._deliver_in_scope if core.scope else self._deliver,
            delivery_task(self._name),
            queue=f"notify.{self._name}",
            attempts=len(retries) + 1,
            timeout=_STUCK_SECONDS,
        )

    async def _deliver_in_scope(self, ctx: Context, notification: int, recipient: str) -> None:
        await on_thread(self._deliver, ctx, notification, recipient)

    def _deliver(self, ctx: Context, notification: int, recipient: str) -> None:
        with self._shares.taken_by((ctx.tenant, recipient)):
            with self._core.db.session() as session:
                row = deliveries.find(session, ctx.tenant, notification, recipient, self._name)
            if row is None:
                raise Fail("the notification is past its retention, so there is nothing to send")
            if row.state == DeliveryState.DELIVERED:
                return
            note = notification_in(row)
            outcome = self._unwanted(ctx, row, note) or self._try(ctx, row, note)
        self._record(ctx, row, outcome)
        if outcome.signal:
            # Raised here, so that it carries no earlier exception, with what that may quote.
            raise outcome.signal

    def _unwanted(self, ctx: Context, row: DeliveryRow, note: Notification) -> _Outcome | None:
        """Asked at each attempt, since hours may have passed since acceptance."""
        who, now = (row.tenant, row.recipient), ctx.now
        with self._core.db.session() as session:
            rules = rules_of(session, [who]).get(who, ())
            quiet = None if note.urgent else quiet_hours_of(session, *who)
        if cause := objection(rules, note.category, self._name):
            return _Outcome(DeliveryState.SUPPRESSED, cause, tried=False)
        if quiet and (end := quiet.holds_until(now)):
            cause = f"postponed by quiet hours, until {end.isoformat()}"
            return _Outcome(DeliveryState.PENDING, cause, Wait(recheck=end - now), tried=False)
        return None

    def _try(self, ctx: Context, row: DeliveryRow, note: Notification) -> _Outcome:
        address = None
        try:
            if needs_address(self._channel) and not (address := self._address_of(row)):
                cause = f"the recipient has no address for {self._name}"
                return _Outcome(DeliveryState.SUPPRESSED, cause, tried=False)
            finished(self._channel.deliver(_message(ctx, row, note, address)))
        except Exception as error:
            return self._setback(ctx, error, _cause(error, address))
        return _Outcome(DeliveryState.DELIVERED)

    def _address_of(self, row: DeliveryRow) -> Any:
        found = self._addresses(row.recipient, row.tenant) or {}
        if not isinstance(found, Mapping):
            raise InvalidInput(
                "addresses= must return a mapping from channel name to address, "
                f"not a {type(found).__name__}"
            )
        return found.get(self._name)

    def _setback(self, ctx: Context, error: Exception, cause: str) -> _Outcome:
        if isinstance(error, Fail) or ctx.attempt > len(self._retries):
            return _Outcome(DeliveryState.FAILED, cause, Fail(cause))
        delay = self._retries[ctx.attempt - 1] * random.uniform(0.75, 1)
        if isinstance(error, Retry) and error.after:
            delay = max(delay, min(error.after, DAY))
        return _Outcome(DeliveryState.PENDING, cause, Retry(cause, after=delay / SECOND))

    def _record(self, ctx: Context, row: DeliveryRow, outcome: _Outcome) -> None:
        """Insists for as long as the lease lasts: an unrecorded delivery would be made again."""
        while True:
            try:
                with self._core.db.session() as session:
                    state, cause, _, tried = outcome
                    return deliveries.record(session, row.id, state.value, cause, tried=tried)
            except StoreUnavailable:
                if ctx.cancelled:
                    raise
                sleep(_SECONDS_BETWEEN_WRITES)


def _message(ctx: Context, row: DeliveryRow, note: Notification, address: Any) -> Message:
    name = json.dumps([row.tenant, row.key, row.accepted_at, row.recipient, row.channel])
    return Message(
        id=f"msg_{hashlib.sha256(name.encode()).hexdigest()[:32]}",
        key=row.key,
        tenant=row.tenant,
        recipient=row.recipient,
        address=address,
        notification=note,
        created_at=to_datetime(row.accepted_at),
        attempt=ctx.attempt,
    )


def _cause(error: Exception, address: Any) -> str:
    if isinstance(error, Retry | Fail):  # The channel chose these words.
        return storable(redact(str(error), str(address or "")))
    words = redact(str(error), *secrets_in(address or ""))
    return storable(f"{type(error).__name__}: {words}".removesuffix(": "))
