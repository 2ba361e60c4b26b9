"""Events, for `app.on(EventType, callback)`. Each is raised after its cause has committed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from kalends.model.records import Outcome, Reason
from kalends.model.runs import State


class Event:
    """The base of every event. Listening to it hears them all."""


@dataclass(frozen=True)
class AttemptEnded(Event):
    """The base of the events about a run that a worker had claimed."""

    run_id: int
    task: str
    queue: str
    tenant: str
    schedule_key: str | None
    attempt: int
    state: State
    lateness: timedelta
    duration: timedelta
    error: BaseException | None


class RunSucceeded(AttemptEnded):
    pass


class RunRetrying(AttemptEnded):
    """The attempt failed, and another will follow."""


class RunFailed(AttemptEnded):
    """The last attempt failed, or the run crashed too many workers."""


class RunExpired(AttemptEnded):
    pass


class RunInterrupted(AttemptEnded):
    pass


class LeaseLost(AttemptEnded):
    """The run was no longer this worker's, so the attempt's result was not recorded."""


@dataclass(frozen=True)
class ScheduleEvent(Event):
    """The base of the events about a schedule."""

    schedule_key: str
    tenant: str


@dataclass(frozen=True)
class SlotLogged(ScheduleEvent):
    """A worker wrote an entry in the log."""

    due_at: datetime
    outcome: Outcome
    reason: Reason | None
    coalesced: int


@dataclass(frozen=True)
class ScheduleNotice(ScheduleEvent):
    """The base of the events that an operator should hear of."""

    note: str


@dataclass(frozen=True)
class ProviderFailed(ScheduleNotice):
    provider: str
    failures: int
    retry_at: datetime
    error: BaseException


class RepeatedOverlap(ScheduleNotice):
    """Three slots in a row were skipped because earlier work had not ended."""


class ScheduleHalted(ScheduleNotice):
    pass


class ScheduleFailed(ScheduleNotice):
    pass


class ScheduleRetired(ScheduleNotice):
    pass
