"""What Kalends reports of a schedule."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from operator import attrgetter
from typing import Any

from kalends.model.runs import Run
from kalends.model.schedule import Schedule


class Status(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    HALTED = "halted"
    BLOCKED = "blocked"
    ORPHANED = "orphaned"
    FAILED = "failed"
    RETIRED = "retired"


class Outcome(StrEnum):
    PRODUCED = "produced"
    SKIPPED = "skipped"
    DEFERRED = "deferred"
    UNKNOWN_TARGET = "unknown_target"
    HALTED = "halted"
    FAILED = "failed"
    RETIRED = "retired"


DEALT_WITH = (Outcome.PRODUCED, Outcome.SKIPPED, Outcome.UNKNOWN_TARGET)


class Reason(StrEnum):
    OVERLAP = "overlap"
    EXCLUDED = "excluded"
    LATE = "late"
    TOO_OLD = "too_old"
    OVERFLOW = "overflow"
    PAUSED = "paused"
    DISCARDED = "discarded"


class Verdict(StrEnum):
    PRODUCED = "produced"
    COALESCED = "coalesced"
    SKIPPED = "skipped"
    DEFERRED = "deferred"
    NOT_A_SLOT = "not_a_slot"
    NOT_YET = "not_yet"
    PRUNED = "pruned"
    NEVER_LOOKED = "never_looked"


@dataclass(frozen=True, slots=True)
class ScheduleInfo:
    id: int
    key: str
    tenant: str
    definition: Schedule | None
    """None only if the stored form cannot be read."""
    status: Status
    next_at: datetime | None
    """The next slot to be dealt with: a past one during a replay, None if paused or retired."""
    last_at: datetime | None
    """The latest slot that produced work."""
    runs_created: int
    note: str | None
    created_at: datetime
    declared: bool


@dataclass(frozen=True, slots=True)
class Occurrence:
    """An entry in the log."""

    id: int
    schedule_key: str
    tenant: str
    due_at: datetime
    through: datetime
    """The end of the stretch whose slots this entry stands for."""
    at: datetime
    outcome: Outcome
    reason: Reason | None
    run_id: int | None
    row: Any
    """The primary key of the row that a template made."""
    coalesced: int
    exact: bool
    manual: bool
    note: str | None


@dataclass(frozen=True, slots=True)
class Change:
    """Who changed a schedule, when, and how."""

    id: int
    at: datetime
    who: str
    action: str
    what: str


@dataclass(frozen=True, slots=True)
class Rearmed:
    """The result of `resume`, `reschedule` and `reevaluate`."""

    next_at: datetime | None
    discarded: int
    exact: bool


@dataclass(frozen=True, slots=True)
class Slot:
    """A coming slot."""

    at: datetime
    excluded: bool = False
    reason: str | None = None
    deferred_to: datetime | None = None


def standing_for(entries: Iterable[Occurrence]) -> Occurrence | None:
    """Of the entries whose stretch takes in one slot, the one that says what became of it.

    A stretch can have holes. It passes over slots that were dealt with before it was written, and
    over deferred ones, which then begin a stretch of their own.
    """
    written = sorted(entries, key=attrgetter("id"))
    final = [each for each in written if each.outcome in DEALT_WITH]
    deferral = next((each for each in written if each.outcome is Outcome.DEFERRED), None)
    if not final:
        return deferral
    return max(final, key=attrgetter("due_at")) if deferral else final[0]


@dataclass(frozen=True, slots=True)
class Explanation:
    """What happened at an instant."""

    verdict: Verdict
    sentence: str
    occurrence: Occurrence | None = None
    run: Run | None = None

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True, slots=True)
class WorkerInfo:
    id: int
    host: str
    pid: int
    queues: tuple[str, ...]
    started_at: datetime
    seen_at: datetime
    progress_at: datetime
    """When it last looked for work successfully."""
    live: bool
    running: int
    stuck: int
