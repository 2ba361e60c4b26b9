"""What a handler is told about its run."""

from datetime import datetime
from typing import Any, Protocol
from urllib.parse import quote

from kalends.calendars import find_zone
from kalends.instants import Micros, maybe_datetime, to_datetime
from kalends.model.claimed import Claimed
from kalends.model.runs import Origin


class Running(Protocol):
    """An attempt, as the worker holds it."""

    run: Claimed

    def now(self) -> Micros: ...

    def is_cancelled(self) -> bool: ...


class Context:
    """A handler gets one in any parameter annotated `Context`."""

    __slots__ = ("_run", "_running", "scope", "transaction")

    def __init__(self, running: Running) -> None:
        self._running = running
        self._run = running.run
        self.scope: Any = None
        """The value of `Scheduler(scope=...)`, entered for this attempt."""
        self.transaction: Any = None
        """What `tx` comes from. It is for Kalends' own use."""

    @property
    def tx(self) -> Any:
        """For a transactional task, the transaction that will also record its success."""
        return self.transaction and self.transaction.tx

    @property
    def run_id(self) -> int:
        return self._run.id

    @property
    def task(self) -> str:
        return self._run.task

    @property
    def tenant(self) -> str:
        return self._run.tenant

    @property
    def schedule_key(self) -> str | None:
        return self._run.schedule_key

    @property
    def slot(self) -> datetime | None:
        """The slot that this run is for, in UTC; None for a one-time run."""
        return maybe_datetime(self._run.slot)

    @property
    def zone(self) -> str:
        return self._run.zone or "UTC"

    @property
    def local_slot(self) -> datetime | None:
        slot = self.slot
        return slot and slot.astimezone(find_zone(self.zone))

    @property
    def previous_slot(self) -> datetime | None:
        """The slot of the run that the schedule produced before this one."""
        return maybe_datetime(self._run.previous_slot)

    @property
    def coalesced(self) -> int:
        """How many further slots this run stands for."""
        return self._run.coalesced or 0

    @property
    def waiting_since(self) -> datetime | None:
        """When the run first became `waiting`; None if it never has."""
        return maybe_datetime(self._run.waiting_since)

    @property
    def trace(self) -> str | None:
        """The trace context of the caller that added the run, if tracing is on."""
        return self._run.trace

    @property
    def attempt(self) -> int:
        """Counted from 1."""
        return self._run.attempts + 1

    @property
    def lost_leases(self) -> int:
        """How many workers in a row died or stalled while holding this run."""
        return self._run.lost

    @property
    def now(self) -> datetime:
        """The time by the database's clock, or the test clock."""
        return to_datetime(self._running.now())

    @property
    def cancelled(self) -> bool:
        """Whether to stop: on a timeout, an interrupt, a lost lease, or the worker's shutdown."""
        return self._running.is_cancelled()

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt, and different for every other piece of work."""
        run = self._run
        if run.slot is not None and run.origin in (None, Origin.BACKFILL):
            key = f"schedule:{run.schedule_key}:{to_datetime(run.slot).isoformat()}"
        else:
            key = f"run:{run.id}" if run.key is None else f"key:{run.key}"
        return f"{quote(run.tenant, safe='')}/{key}" if run.tenant else key

    def __repr__(self) -> str:
        return f"<Context of run {self.run_id}, {self.task}, attempt {self.attempt}>"
