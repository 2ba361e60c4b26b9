"""Runs: asking for one, and what is known of one."""

import json
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, TypeAlias

from kalends.instants import Micros, to_datetime
from kalends.model.local_time import LocalTime
from kalends.model.targets import Bindable, Target

When: TypeAlias = datetime | timedelta | LocalTime


class State(StrEnum):
    SCHEDULED = "scheduled"
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


ENDED = frozenset({State.SUCCEEDED, State.FAILED, State.CANCELLED, State.EXPIRED})


class Origin(StrEnum):
    """What made a run that neither a caller's `add` nor a due slot did."""

    TRIGGER = "trigger"
    BACKFILL = "backfill"
    STEP = "step"


@dataclass(slots=True)
class NewRun:
    """One run for `add_many`; the fields are the arguments of `add`."""

    target: Target | Bindable
    _: KW_ONLY
    at: When | None = None
    key: str | None = None
    expires: When | None = None
    replace: bool = False
    tenant: str = ""


@dataclass(frozen=True, slots=True)
class AttemptError:
    """Why one attempt failed."""

    attempt: int
    at: datetime
    type: str
    message: str
    traceback: str

    def __str__(self) -> str:
        return self.traceback or f"{self.type}: {self.message}"

    @staticmethod
    def line(attempt: int, at: Micros, type: str, message: str, traceback: str = "") -> str:
        """The stored form."""
        return json.dumps([attempt, at, type, message, traceback]) + "\n"

    @classmethod
    def from_lines(cls, text: str) -> "list[AttemptError]":
        stored = map(json.loads, text.splitlines())
        return [cls(attempt, to_datetime(at), *rest) for attempt, at, *rest in stored]


@dataclass(slots=True)
class Run:
    """A run as it was when it was read."""

    id: int
    key: str | None
    tenant: str
    task: str
    arguments: dict[str, Any]
    state: State
    created_at: datetime
    due_at: datetime
    expires_at: datetime | None
    local: LocalTime | None
    errors: list[AttemptError]
    attempts: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None
    schedule_key: str | None = None
    slot: datetime | None = None
    stuck: bool = False
    """Its handler is past its timeout and has not returned."""
